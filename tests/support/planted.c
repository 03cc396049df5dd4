#include "support/planted.h"

#include "base/random.h"
#include "verify/elements.h"

#include <math.h>
#include <stdio.h>

enum { MAX_FIELDS = 12, TERMS = 24 };

typedef struct recipe {
    uint64_t random;
    gridtune_type type;
    unsigned fields;
    double size[MAX_FIELDS];
    bool cancels[MAX_FIELDS];
    double variety; /* of sizes within a field: 0 for none, and 1 for as much as between fields */
    double masked_share, mask;
    double update; /* as a share of the value; 0 for none */
} recipe;

static double power_between(uint64_t *random, double least, double most)
{
    return pow(10, least + (most - least) * gt_random_unit(random));
}

static bool is_half(const recipe *r)
{
    return gt_type_size(r->type) == 2;
}

static double any_size(recipe *r)
{
    bool is_narrow = r->type == GRIDTUNE_F16;
    return power_between(&r->random, is_narrow ? -3 : -6, is_narrow ? 3 : 12);
}

static recipe recipe_of(uint64_t seed)
{
    static const double shares[] = {0, 0, 0.001, 0.5, 0.9}, masks[] = {-1e9, -1e4, 1e30, -INFINITY};
    recipe r = {.random = seed};
    static const gridtune_type types[] = {GRIDTUNE_F16, GRIDTUNE_BF16, GRIDTUNE_F32,
                                          GRIDTUNE_F32, GRIDTUNE_F32,  GRIDTUNE_F64};
    r.type = types[gt_random_below(&r.random, sizeof types / sizeof *types)];
    r.fields = gt_random_below(&r.random, 2) ? 1 : 2 + gt_random_below(&r.random, MAX_FIELDS - 1);
    if (gt_random_below(&r.random, 3) == 0)
        r.variety = fmin(1, power_between(&r.random, -1.5, 0.5));
    for (unsigned i = 0; i < r.fields; i++) {
        r.size[i] = any_size(&r);
        r.cancels[i] = !r.variety && gt_random_below(&r.random, 2);
    }
    r.masked_share = shares[gt_random_below(&r.random, 5)];
    r.mask = masks[gt_random_below(&r.random, 4)];
    r.update = gt_random_below(&r.random, 3) == 0 ? power_between(&r.random, -2.5, -1) : 0;
    return r;
}

/* To the nearest, of a value that is not NaN. */
static uint16_t half_bits(const recipe *r, double value)
{
    int fraction = r->type == GRIDTUNE_F16 ? 10 : 7, least = r->type == GRIDTUNE_F16 ? -14 : -126;
    double exponent = fmin(fmax(logb(value), least), 1 - least);
    double bits =
        rint(ldexp(fabs(value), fraction - (int)exponent)) + ldexp(exponent - least, fraction);
    double infinity = 0x8000 - (1 << fraction);
    return (uint16_t)(fmin(bits, infinity) + (value < 0 ? 0x8000 : 0));
}

/* As kernels do, halves are summed as floats. */
static double summed(const recipe *r, double value)
{
    return r->type == GRIDTUNE_F64 ? value : (float)value;
}

static double rounded(const recipe *r, double value)
{
    return is_half(r) ? gt_float_value(r->type, half_bits(r, value)) : summed(r, value);
}

static void put(const recipe *r, planted_values *values, size_t index, double value)
{
    if (is_half(r))
        values->f16[index] = half_bits(r, value);
    else if (r->type == GRIDTUNE_F32)
        values->f32[index] = (float)value;
    else
        values->f64[index] = value;
}

static double get(const recipe *r, const planted_values *values, size_t index)
{
    unsigned size = gt_type_size(r->type);
    return gt_float_value(r->type, gt_load_bits((const char *)values + index * size, size));
}

/* Returns the size of the sum, or 0 if the element is masked or mostly cancels. An error of ten
 * times the tolerance in such a sum could come from reordering it. */
static double make_element(recipe *r, size_t index, unsigned field, planted_case *made)
{
    double size = r->size[field] * pow(any_size(r) / r->size[field], r->variety);
    double before = r->update ? rounded(r, size * (1 + gt_random_unit(&r->random))) : 0;
    double terms[TERMS], forward = 0, backward = 0, scale = size * (r->update ? r->update : 1);
    for (int i = 0; i < TERMS; i++) {
        double unit = gt_random_unit(&r->random);
        terms[i] = rounded(r, scale * (r->cancels[field] ? unit - 0.5 : unit / 8));
    }
    for (int i = 0; i < TERMS; i++) {
        forward = summed(r, forward + terms[i]);
        backward = summed(r, backward + terms[TERMS - 1 - i]);
        /* The other order is split in two, and so stores a partial sum. */
        backward = i == TERMS / 2 ? rounded(r, backward) : backward;
    }
    bool is_masked = gt_random_unit(&r->random) < r->masked_share;
    put(r, &made->before, index, before);
    put(r, &made->right, index, is_masked ? r->mask : before + forward);
    put(r, &made->reordered, index, is_masked ? r->mask : before + backward);
    if (is_masked || fabs(forward) < scale / 2)
        return 0;
    /* In a half, ten times the tolerance of a small update is lost in the last place. */
    return fabs(is_half(r) ? before + forward : forward);
}

void plant_error(uint64_t seed, planted_case *made)
{
    recipe r = recipe_of(seed);
    made->type = r.type;
    made->role = r.update ? GRIDTUNE_INOUT : GRIDTUNE_OUT;
    size_t chosen = 0;
    double chosen_size = 0;
    for (uint32_t i = 0, field = 0, eligible = 0; i < PLANTED_COUNT; i++) {
        double size = make_element(&r, i, field, made);
        field = field + 1 < r.fields ? field + 1 : 0;
        if (size > 0 && gt_random_below(&r.random, ++eligible) == 0) {
            chosen = i;
            chosen_size = size;
        }
    }
    made->is_ambiguous = is_half(&r) && (r.masked_share >= 0.5 || r.update);
    bool is_reordered = gt_random_below(&r.random, 2);
    made->wrong = is_reordered ? made->reordered : made->right;
    double times = seed % 2 ? 10 : power_between(&r.random, 1, 4);
    static const double tolerances[] = {[GRIDTUNE_F16] = 4e-3,
                                        [GRIDTUNE_BF16] = 3e-2,
                                        [GRIDTUNE_F32] = 1e-4,
                                        [GRIDTUNE_F64] = 1e-10};
    double error = times * tolerances[r.type] * chosen_size;
    put(&r, &made->wrong, chosen, get(&r, &made->right, chosen) + error);
    snprintf(made->description, sizeof made->description,
             "seed %d: type %d, %u fields, %g masked as %g, update %g, variety %.2g, reordered %d, "
             "element "
             "%zu is %g and off by %g",
             (int)seed, r.type, r.fields, r.masked_share, r.mask, r.update, r.variety, is_reordered,
             chosen, get(&r, &made->right, chosen), error);
}
