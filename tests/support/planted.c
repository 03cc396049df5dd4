#include "support/planted.h"

#include "base/random.h"

#include <math.h>
#include <stdio.h>

enum { MAX_FIELDS = 12, TERMS = 24 };

typedef struct recipe {
    uint64_t random;
    bool is_double;
    unsigned fields;
    double size[MAX_FIELDS];
    bool cancels[MAX_FIELDS];
    bool sizes_vary; /* from element to element too */
    double masked_share, mask;
    double update; /* as a share of the value; 0 for none */
} recipe;

static double power_between(uint64_t *random, double least, double most)
{
    return pow(10, least + (most - least) * gt_random_unit(random));
}

static recipe recipe_of(uint64_t seed)
{
    static const double shares[] = {0, 0, 0.001, 0.5, 0.9}, masks[] = {-1e9, -1e4, 1e30, -INFINITY};
    recipe r = {.random = seed};
    r.is_double = gt_random_below(&r.random, 4) == 0;
    r.fields = gt_random_below(&r.random, 2) ? 1 : 2 + gt_random_below(&r.random, MAX_FIELDS - 1);
    r.sizes_vary = gt_random_below(&r.random, 6) == 0;
    for (unsigned i = 0; i < r.fields; i++) {
        r.size[i] = power_between(&r.random, -6, 12);
        r.cancels[i] = !r.sizes_vary && gt_random_below(&r.random, 2);
    }
    r.masked_share = shares[gt_random_below(&r.random, 5)];
    r.mask = masks[gt_random_below(&r.random, 4)];
    r.update = gt_random_below(&r.random, 3) == 0 ? power_between(&r.random, -2.5, -1) : 0;
    return r;
}

static double rounded(const recipe *r, double value)
{
    return r->is_double ? value : (float)value;
}

static void put(const recipe *r, planted_values *values, size_t index, double value)
{
    if (r->is_double)
        values->f64[index] = value;
    else
        values->f32[index] = (float)value;
}

static double get(const recipe *r, const planted_values *values, size_t index)
{
    return r->is_double ? values->f64[index] : values->f32[index];
}

/* Returns the size of the sum, or 0 if the element is masked or mostly cancels. An error of ten
 * times the tolerance in such a sum could come from reordering it. */
static double make_element(recipe *r, size_t index, unsigned field, planted_case *made)
{
    double size = r->sizes_vary ? power_between(&r->random, -6, 12) : r->size[field];
    double before = r->update ? rounded(r, size * (1 + gt_random_unit(&r->random))) : 0;
    double terms[TERMS], forward = 0, backward = 0, scale = size * (r->update ? r->update : 1);
    for (int i = 0; i < TERMS; i++) {
        double unit = gt_random_unit(&r->random);
        terms[i] = rounded(r, scale * (r->cancels[field] ? unit - 0.5 : unit / 8));
    }
    for (int i = 0; i < TERMS; i++) {
        forward = rounded(r, forward + terms[i]);
        backward = rounded(r, backward + terms[TERMS - 1 - i]);
    }
    bool is_masked = gt_random_unit(&r->random) < r->masked_share;
    put(r, &made->before, index, before);
    put(r, &made->right, index, is_masked ? r->mask : before + forward);
    put(r, &made->reordered, index, is_masked ? r->mask : before + backward);
    return is_masked || fabs(forward) < scale / 2 ? 0 : fabs(forward);
}

void plant_error(uint64_t seed, planted_case *made)
{
    recipe r = recipe_of(seed);
    made->type = r.is_double ? GRIDTUNE_F64 : GRIDTUNE_F32;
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
    made->sizes_vary = r.sizes_vary;
    bool is_reordered = !r.sizes_vary && gt_random_below(&r.random, 2);
    made->wrong = is_reordered ? made->reordered : made->right;
    double times = seed % 2 ? 10 : power_between(&r.random, 1, 4);
    double error = times * (r.is_double ? 1e-10 : 1e-4) * chosen_size;
    put(&r, &made->wrong, chosen, get(&r, &made->right, chosen) + error);
    snprintf(made->description, sizeof made->description,
             "seed %d: %u fields, %g masked as %g, update %g, sizes vary %d, reordered %d, element "
             "%zu is %g and off by %g",
             (int)seed, r.fields, r.masked_share, r.mask, r.update, r.sizes_vary, is_reordered,
             chosen, get(&r, &made->right, chosen), error);
}
