#include "cli/sweep/argument.h"

#include "base/names.h"
#include "base/random.h"
#include "cli/shared/size.h"
#include "space/expression.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define invalid(...) gt_fail(GRIDTUNE_ERROR_INVALID, __VA_ARGS__)

static const struct {
    size_t size;
    long double least, most;
} types[] = {
    [GRIDTUNE_I8] = {1, INT8_MIN, INT8_MAX},    [GRIDTUNE_U8] = {1, 0, UINT8_MAX},
    [GRIDTUNE_I16] = {2, INT16_MIN, INT16_MAX}, [GRIDTUNE_U16] = {2, 0, UINT16_MAX},
    [GRIDTUNE_I32] = {4, INT32_MIN, INT32_MAX}, [GRIDTUNE_U32] = {4, 0, UINT32_MAX},
    [GRIDTUNE_I64] = {8, INT64_MIN, INT64_MAX}, [GRIDTUNE_U64] = {8, 0, UINT64_MAX},
    [GRIDTUNE_F16] = {2, -65504, 65504},        [GRIDTUNE_BF16] = {2, -0x1.fep127, 0x1.fep127},
    [GRIDTUNE_F32] = {4, -FLT_MAX, FLT_MAX},    [GRIDTUNE_F64] = {8, -DBL_MAX, DBL_MAX},
};

size_t cli_type_size(gridtune_type type)
{
    return types[type].size;
}

static bool is_integer(gridtune_type type)
{
    return type <= GRIDTUNE_U64;
}

/* The nearest 16-bit float. A mantissa that rounds up carries into the exponent, as it should. */
static uint64_t half_bits(double value, int mantissa_bits, int bias)
{
    int exponent = value == 0 || ilogb(value) < 1 - bias ? 1 - bias : ilogb(value);
    uint64_t mantissa = (uint64_t)nearbyint(ldexp(fabs(value), mantissa_bits - exponent));
    return (signbit(value) ? 0x8000 : 0) + ((uint64_t)(exponent + bias - 1) << mantissa_bits) +
           mantissa;
}

/* The value is in the type's range. CUDA's hosts are little-endian. */
static void store(gridtune_type type, long double value, void *element)
{
    union {
        uint64_t bits;
        float single;
        double wide;
    } stored;
    if (type == GRIDTUNE_F32)
        stored.single = (float)value;
    else if (type == GRIDTUNE_F64)
        stored.wide = (double)value;
    else if (type == GRIDTUNE_F16)
        stored.bits = half_bits((double)value, 10, 15);
    else if (type == GRIDTUNE_BF16)
        stored.bits = half_bits((double)value, 7, 127);
    else
        stored.bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    memcpy(element, &stored, types[type].size);
}

void cli_argument_randomize(const cli_argument *argument, uint64_t *state, void *elements,
                            size_t count)
{
    bool whole = is_integer(argument->type);
    long double span = (long double)argument->high - argument->low + whole;
    for (size_t i = 0; i < count; i++) {
        long double offset = span * gt_random_unit(state);
        store(argument->type, argument->low + (whole ? (uint64_t)offset : offset),
              (char *)elements + i * types[argument->type].size);
    }
}

static gridtune_status read_value(const char *text, gt_bindings scope, gridtune_type type,
                                  long double *value)
{
    GT_TRY(gt_evaluate(text, scope, is_integer(type), value));
    if (*value < types[type].least || *value > types[type].most)
        return invalid("%Lg does not fit in %s", *value, gt_name_of(&gt_type_names, type));
    return GRIDTUNE_OK;
}

static gridtune_status read_range(char *text, gt_bindings scope, cli_argument *argument)
{
    const char *first = strsep(&text, ",");
    long double low, high;
    if (!text)
        return invalid("a range is random=LOW,HIGH");
    GT_TRY(read_value(first, scope, argument->type, &low));
    GT_TRY(read_value(text, scope, argument->type, &high));
    if (low > high || (is_integer(argument->type) && fmaxl(-low, high) > CLI_MAX_ITEMS))
        return invalid("a range runs upwards, and for integers stays within 2^52");
    argument->low = (double)low;
    argument->high = (double)high;
    return GRIDTUNE_OK;
}

static gridtune_status check_file(const cli_argument *argument)
{
    struct stat info;
    if (stat(argument->path, &info) != 0 || access(argument->path, R_OK) != 0)
        return invalid("cannot read %s: %s", argument->path, strerror(errno));
    uint64_t bytes = argument->count * types[argument->type].size;
    if (!S_ISREG(info.st_mode) || (uint64_t)info.st_size != bytes)
        return invalid("%s must be a file of %" PRIu64 " bytes, and has %lld", argument->path,
                       bytes, (long long)info.st_size);
    return GRIDTUNE_OK;
}

static gridtune_status read_option(char *value, gt_bindings scope, cli_argument *argument)
{
    const char *name = strsep(&value, "=");
    if (!strcmp(name, "zeros") && !value) {
        argument->fill = CLI_FILL_ZEROS;
    } else if (!strcmp(name, "random")) {
        argument->fill = CLI_FILL_RANDOM;
        return value ? read_range(value, scope, argument) : GRIDTUNE_OK;
    } else if (!strcmp(name, "file") && value) {
        argument->fill = CLI_FILL_FILE;
        argument->path = value;
        return check_file(argument);
    } else if (!strcmp(name, "tolerance") && value) {
        long double tolerance;
        GT_TRY(read_value(value, scope, GRIDTUNE_F64, &tolerance));
        argument->tolerance = (double)tolerance;
        if (!(argument->tolerance > 0) || is_integer(argument->type))
            return invalid("a tolerance is above 0, and for floating-point types only");
    } else {
        return invalid("'%s' is none of zeros, random, random=LOW,HIGH, file=PATH and tolerance=T",
                       name);
    }
    return GRIDTUNE_OK;
}

static gridtune_status read_buffer(char *rest, gt_bindings scope, cli_argument *argument)
{
    static const char *const roles[] = {"in", "out", "inout", "zeroed", "scratch"};
    GT_TRY(gt_evaluate_count(strsep(&rest, ":"), scope, 1, CLI_MAX_ITEMS, &argument->count));
    int role;
    GT_TRY(gt_name_parse(&(gt_names)GT_NAMES(roles), "the role", rest ? strsep(&rest, ":") : "",
                         &role));
    argument->role = (gridtune_role)role;
    argument->size = sizeof(void *);
    argument->fill = !role || role == GRIDTUNE_INOUT ? CLI_FILL_RANDOM : CLI_FILL_ZEROS;
    argument->high = is_integer(argument->type) ? 99 : 1;
    while (rest) {
        /* A path may hold colons. */
        const char *separators = strncmp(rest, "file=", strlen("file=")) == 0 ? "" : ":";
        GT_TRY(read_option(strsep(&rest, separators), scope, argument));
    }
    return GRIDTUNE_OK;
}

static gridtune_status read_argument(gt_heap *heap, char *text, gt_bindings scope,
                                     cli_argument *argument)
{
    char separator = text[strcspn(text, ":=")];
    const char *name = strsep(&text, ":=");
    if (!separator)
        return invalid("a scalar is TYPE=VALUE, as in i32=n, and a buffer is TYPE:LENGTH:ROLE, as "
                       "in f32:n:out");
    if (separator == '=' && strcmp(name, "struct") == 0) {
        char *bytes;
        GT_TRY(gt_read_file(heap, text, &bytes, &argument->size));
        argument->value = bytes;
        argument->path = text;
        return GRIDTUNE_OK;
    }
    int type;
    GT_TRY(gt_name_parse(&gt_type_names, "the type", name, &type));
    argument->type = (gridtune_type)type;
    if (separator == ':')
        return read_buffer(text, scope, argument);
    long double value;
    GT_TRY(read_value(text, scope, argument->type, &value));
    argument->size = types[type].size;
    argument->value = gt_must_array(heap, argument->size, 1);
    store(argument->type, value, argument->value);
    return GRIDTUNE_OK;
}

gridtune_status cli_argument_parse(gt_heap *heap, const char *text, const uint64_t extent[3],
                                   cli_argument *argument)
{
    const gt_variable sizes[] = {{"n", (long double)extent[0] * extent[1] * extent[2]},
                                 {"x", extent[0]},
                                 {"y", extent[1]},
                                 {"z", extent[2]}};
    *argument = (cli_argument){.text = text};
    if (read_argument(heap, gt_must_copy(heap, text, strlen(text)),
                      (gt_bindings){sizes, GT_COUNT(sizes)}, argument) != GRIDTUNE_OK)
        return invalid("--arg '%.200s': %s", text, gridtune_last_error());
    return GRIDTUNE_OK;
}
