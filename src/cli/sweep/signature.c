/* Checks arguments against a kernel's parameters: their C++ types if those are plain, and their
 * sizes and kinds in the PTX in any case. */
#include "cli/sweep/argument.h"

#include "base/names.h"
#include "base/text.h"

#include <string.h>

#define invalid(...) gt_fail(GRIDTUNE_ERROR_INVALID, __VA_ARGS__)

typedef struct declared {
    const char *text;   /* "float const*"; NULL if the symbol does not tell */
    gridtune_type type; /* of the value or the pointee; 0 unless it is plain arithmetic */
    unsigned lanes;     /* 4 for a pointer to float4, whose `type` is that of a lane; else 1 */
    bool pointer, constant;
    bool holds_pointer; /* a struct with one inside */
} declared;

static bool cut_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    if (length < tail || strcmp(text + length - tail, suffix) != 0)
        return false;
    text[length - tail] = '\0';
    return true;
}

static gridtune_type type_named(const char *name, size_t length)
{
    static const struct {
        const char *name;
        gridtune_type type;
    } plain[] = {{"bool", GRIDTUNE_U8},
                 {"char", GRIDTUNE_I8},
                 {"signed char", GRIDTUNE_I8},
                 {"unsigned char", GRIDTUNE_U8},
                 {"short", GRIDTUNE_I16},
                 {"unsigned short", GRIDTUNE_U16},
                 {"int", GRIDTUNE_I32},
                 {"unsigned int", GRIDTUNE_U32},
                 {"long", GRIDTUNE_I64},
                 {"unsigned long", GRIDTUNE_U64},
                 {"long long", GRIDTUNE_I64},
                 {"unsigned long long", GRIDTUNE_U64},
                 {"float", GRIDTUNE_F32},
                 {"double", GRIDTUNE_F64},
                 {"__half", GRIDTUNE_F16},
                 {"__nv_bfloat16", GRIDTUNE_BF16},
                 /* These only start the names of vectors, such as uint4. */
                 {"uchar", GRIDTUNE_U8},
                 {"ushort", GRIDTUNE_U16},
                 {"uint", GRIDTUNE_U32},
                 {"ulong", GRIDTUNE_U64},
                 {"longlong", GRIDTUNE_I64},
                 {"ulonglong", GRIDTUNE_U64}};
    for (size_t i = 0; i < GT_COUNT(plain); i++)
        if (strlen(plain[i].name) == length && strncmp(name, plain[i].name, length) == 0)
            return plain[i].type;
    return 0;
}

static declared read_type(gt_heap *heap, const char *text, size_t length)
{
    declared found = {.text = gt_must_copy(heap, text, length), .lanes = 1};
    char *core = gt_must_copy(heap, text, length);
    cut_suffix(core, " restrict");
    found.pointer = cut_suffix(core, "*");
    cut_suffix(core, " volatile");
    found.constant = cut_suffix(core, " const");
    length = strlen(core);
    found.type = type_named(core, length);
    if (found.pointer && length && core[length - 1] >= '2' && core[length - 1] <= '4') {
        found.type = type_named(core, length - 1);
        found.lanes = found.type ? (unsigned)(core[length - 1] - '0') : 1;
    }
    return found;
}

/* Whether the code makes a global address of a register that this line of PTX names. */
static bool becomes_address(gt_heap *heap, const char *code, const char *line, const char *end)
{
    for (const char *at = line; (at = memchr(at, '%', (size_t)(end - at))); at++) {
        const char *use = gt_must_format(heap, ", %.*s;", (int)strcspn(at, ",} \t\n"), at);
        for (const char *cvta = code; (cvta = strstr(cvta, "cvta.to.global")); cvta++)
            if (memmem(cvta, strcspn(cvta, "\n"), use, strlen(use)))
                return true;
    }
    return false;
}

/* A signature does not show a struct's members, but the kernel's code shows how it uses them. It
 * only words a hint, so it may miss one. */
static bool holds_pointer(gt_heap *heap, const gt_ptx_entry *entry, size_t index)
{
    if (!entry->body || entry->parameters[index].kind != GT_PARAMETER_BYTES)
        return false;
    const char *next = strstr(entry->body, "\n}");
    const char *code = next ? gt_must_copy(heap, entry->body, (size_t)(next - entry->body)) : "";
    const char *name = gt_must_format(heap, "[%s_param_%zu", entry->symbol, index);
    for (const char *at = code; (at = strstr(at, name)); at++) {
        const char *line = memrchr(code, '\n', (size_t)(at - code));
        if (line && strchr("+]", at[strlen(name)]) && becomes_address(heap, code, line, at))
            return true;
    }
    return false;
}

/* One for each parameter. All are unknown unless the signature lists just that many. */
static const declared *read_types(gt_heap *heap, const gt_ptx_entry *entry)
{
    declared *types = gt_must_array(heap, entry->parameter_count + 1, sizeof *types);
    const char *list = entry->signature + strlen(entry->name), *start = list + 1;
    size_t count = 0, depth = 0;
    for (const char *at = list; *at && count <= entry->parameter_count; at++) {
        depth += strchr("(<[", *at) != NULL;
        if (depth == 1 && (*at == ',' || *at == ')')) {
            types[count++] = read_type(heap, start, (size_t)(at - start));
            start = at + 1 + (at[1] == ' ');
        }
        depth -= strchr(")>]", *at) != NULL;
    }
    if (count != entry->parameter_count)
        memset(types, 0, entry->parameter_count * sizeof *types);
    for (size_t i = 0; i < entry->parameter_count; i++)
        types[i].holds_pointer =
            types[i].text && !types[i].pointer && !types[i].type && holds_pointer(heap, entry, i);
    return types;
}

static bool is_float(gridtune_type type)
{
    return type > GRIDTUNE_U64;
}

/* An --arg that suits the parameter, with capitals for what the signature does not tell. */
static const char *sample_for(gt_heap *heap, const declared *type, const gt_parameter *parameter)
{
    const char *name = type->type ? gt_name_of(&gt_type_names, type->type) : "TYPE";
    if (type->pointer)
        return gt_must_format(heap, "%s:%sn:%s", name,
                              type->lanes > 1 ? gt_must_format(heap, "%u*", type->lanes) : "",
                              type->constant ? "in" : "inout");
    if (type->type)
        return gt_must_format(heap, "%s=VALUE", name);
    if (parameter->kind == GT_PARAMETER_BYTES)
        return "struct=FILE";
    return gt_must_format(heap, "%c%zu=VALUE", parameter->kind == GT_PARAMETER_FLOAT ? 'f' : 'i',
                          8 * parameter->size);
}

static bool suits_ptx(const cli_argument *argument, const gt_parameter *parameter)
{
    if (argument->size != parameter->size)
        return false;
    return !argument->type || parameter->kind == GT_PARAMETER_BYTES ||
           (argument->value && is_float(argument->type)) == (parameter->kind == GT_PARAMETER_FLOAT);
}

/* Signedness may differ: the bits, and so their comparison, are the same. */
static bool is_alike(gridtune_type given, gridtune_type wanted)
{
    return is_float(given) || is_float(wanted) ? given == wanted
                                               : cli_type_size(given) == cli_type_size(wanted);
}

/* A vector often only moves other data, as a uint4 does eight halves, and the bits of a 16-bit
 * float are often given as an integer. So any type suits those, but for the other 16-bit float. */
static bool suits_elements(gridtune_type given, const declared *type)
{
    bool is_half = type->type == GRIDTUNE_F16 || type->type == GRIDTUNE_BF16;
    if (is_half && (given == GRIDTUNE_F16 || given == GRIDTUNE_BF16))
        return given == type->type;
    return type->lanes > 1 || is_alike(given, is_half ? GRIDTUNE_U16 : type->type);
}

static bool suits_type(const cli_argument *argument, const declared *type)
{
    if (!type->type)
        return true;
    if (argument->value && type->pointer)
        return memcmp(argument->value, &(void *){NULL}, sizeof(void *)) == 0;
    if (!argument->type)
        return true;
    return !argument->value == type->pointer && suits_elements(argument->type, type) &&
           !(type->constant && argument->role);
}

/* No list of --arg can suit such a kernel, so none is suggested. */
static gridtune_status refuse_struct(const gt_ptx_entry *entry, const declared *types, size_t index)
{
    return invalid("parameter %zu of %.1000s is %.200s, a struct that holds pointers, and --arg "
                   "cannot describe their buffers. Tune a capture of the program's own launch "
                   "instead, with gtune::launch or 'gridtune run'",
                   index + 1, entry->signature, types[index].text);
}

static gridtune_status refuse_count(gt_heap *heap, size_t count, const gt_ptx_entry *entry,
                                    const declared *types)
{
    char flags[GT_MESSAGE_SIZE / 2];
    gt_text sample = gt_text_in(flags, sizeof flags);
    gt_text_add(&sample, "%s", entry->parameter_count ? ". Give one for each, such as\n " : "");
    for (size_t i = 0; i < entry->parameter_count; i++)
        gt_text_add(&sample, " --arg %s", sample_for(heap, &types[i], &entry->parameters[i]));
    return invalid("%.1000s has %zu parameters, but --arg is given %zu times%s", entry->signature,
                   entry->parameter_count, count, flags);
}

gridtune_status cli_arguments_check(gt_heap *heap, const cli_argument *arguments, size_t count,
                                    const gt_ptx_entry *entry)
{
    static const char *const kinds[] = {"a value", "an integer", "a floating-point number"};
    const declared *types = read_types(heap, entry);
    for (size_t i = 0; i < entry->parameter_count; i++) {
        /* Its bytes may still be given, with pointers that are null and never followed. */
        bool is_given = count == entry->parameter_count && !arguments[i].type;
        if (types[i].holds_pointer && !is_given)
            return refuse_struct(entry, types, i);
    }
    if (count != entry->parameter_count)
        return refuse_count(heap, count, entry, types);
    for (size_t i = 0; i < count; i++) {
        const gt_parameter *parameter = &entry->parameters[i];
        if (suits_ptx(&arguments[i], parameter) && suits_type(&arguments[i], &types[i]))
            continue;
        bool may_point = !types[i].text && parameter->size == sizeof(void *) &&
                         parameter->kind != GT_PARAMETER_FLOAT;
        const char *what =
            types[i].type ? types[i].text
                          : gt_must_format(heap, "%s of %zu bytes",
                                           types[i].text ? types[i].text : kinds[parameter->kind],
                                           parameter->size);
        return invalid("--arg '%.200s' does not suit parameter %zu of %.1000s, which is %.200s; "
                       "give one like --arg %s%s",
                       arguments[i].text, i + 1, entry->signature, what,
                       sample_for(heap, &types[i], parameter),
                       may_point ? ", or TYPE:LENGTH:ROLE if it is a pointer" : "");
    }
    return GRIDTUNE_OK;
}
