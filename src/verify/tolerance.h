/* Decides whether an element that differs from the reference differs only by rounding.
 * docs/verification.md outlines the rules. Both the device and the host can run this. */
#ifndef GT_VERIFY_TOLERANCE_H
#define GT_VERIFY_TOLERANCE_H

#include "verify/elements.h"

/* Values of one type, in a buffer and in dense copies of it. They lie in structs of `stride` bytes,
 * `lanes` in each; a plain array has one lane. */
typedef struct gt_values_view {
    const char *actual;
    const char *reference;
    const char *before; /* NULL unless the launch starts from what the buffer holds */
    gridtune_type type;
    uint64_t count, lanes;
    size_t stride, row_bytes, pitch;
    bool poisoned;        /* an OUT buffer, in which the reference may still hold GT_POISON */
    unsigned char poison; /* what `actual` was filled with */
} gt_values_view;

typedef struct gt_tolerance {
    double relative;          /* 0 demands identical bits */
    double rms;               /* of the reference */
    bool is_strict;           /* the user gave no tolerance, so the fields below apply too */
    double noise;             /* by which the baseline's own runs differ; so much always passes */
    bool cancels_at_any_size; /* the baseline's own runs show GT_CANCELLED_AMONG_OTHER_SIZES */

    /* An update can be as small as rounding, so an element that the reference moves by more than
     * this must not stay as it was. */
    double least_move;
} gt_tolerance;

/* Of the tolerance. Less may lean one way honestly: a reordered sum that scales every element, or
 * a reciprocal in place of a division. In halves, every difference is more. */
#define GT_LEAST_LEAN 0.125

enum {
    GT_MAX_PERIOD = 64,  /* the longest struct, in values, that a plain array may hide */
    GT_NEIGHBOURS = 256, /* that are consulted for each period */
    GT_FEWEST_NEIGHBOURS = 8,
    GT_ONE_SIZE_EXPONENTS = 7, /* values within this many powers of two are of one size */
    GT_NOISE_MARGIN = 16,      /* one rounding error may be this many times another */
};

GT_ANYWHERE size_t gt_dense_offset(const gt_values_view *view, uint64_t index)
{
    if (view->lanes == 1)
        return index * view->stride;
    return index / view->lanes * view->stride + index % view->lanes * gt_type_size(view->type);
}

GT_ANYWHERE const char *gt_actual_address(const gt_values_view *view, uint64_t index)
{
    size_t offset = gt_dense_offset(view, index), gap = view->pitch - view->row_bytes;
    return view->actual + offset + (gap ? offset / view->row_bytes * gap : 0);
}

GT_ANYWHERE uint64_t gt_actual_bits(const gt_values_view *view, uint64_t index)
{
    return gt_load_bits(gt_actual_address(view, index), gt_type_size(view->type));
}

/* `copy` is the view's reference or its `before`. */
GT_ANYWHERE uint64_t gt_copied_bits(const gt_values_view *view, const char *copy, uint64_t index)
{
    return gt_load_bits(copy + gt_dense_offset(view, index), gt_type_size(view->type));
}

GT_ANYWHERE bool gt_is_poison(const gt_values_view *view, uint64_t bits, unsigned char poison)
{
    return view->poisoned && bits == gt_poison_bits(poison, gt_type_size(view->type));
}

GT_ANYWHERE double gt_epsilon(gridtune_type type)
{
    if (type == GRIDTUNE_F16 || type == GRIDTUNE_BF16)
        return type == GRIDTUNE_F16 ? 0x1p-10 : 0x1p-7;
    return type == GRIDTUNE_F32 ? 0x1p-23 : 0x1p-52;
}

/* The reference's value, and what the launch started from: 0 unless the buffer is INOUT. */
typedef struct gt_element_values {
    double value, before;
} gt_element_values;

GT_ANYWHERE gt_element_values gt_values_at(const gt_values_view *view, uint64_t index)
{
    uint64_t before = view->before ? gt_copied_bits(view, view->before, index) : 0;
    gt_element_values values = {
        gt_float_value(view->type, gt_copied_bits(view, view->reference, index)),
        gt_float_value(view->type, before)};
    return values;
}

/* One unit in the last place, roughly, of the values that the element held. */
GT_ANYWHERE double gt_last_place(gridtune_type type, gt_element_values element)
{
    return gt_epsilon(type) *
           fmax(fabs(element.value), isfinite(element.before) ? fabs(element.before) : 0);
}

/* The error that an element may have, judged by itself: a share of its value or, if that is less, a
 * share of its update and the rounding of the result. */
GT_ANYWHERE double gt_own_allowance(gridtune_type type, double relative, gt_element_values element)
{
    return 2 * fmin(relative * fabs(element.value),
                    relative * fabs(element.value - element.before) + gt_last_place(type, element));
}

/* The rounding error that a neighbour's makes plausible for an element. Where the neighbour's comes
 * from storing a result much larger than its update, it says nothing of smaller results. */
GT_ANYWHERE double gt_noise_implied(gridtune_type type, double relative, gt_element_values element,
                                    gt_element_values neighbour, double its_error)
{
    if (!(its_error <= gt_own_allowance(type, relative, neighbour)))
        return 0;
    if (its_error > 2 * relative * fabs(neighbour.value - neighbour.before))
        its_error *= fmin(1.0, gt_last_place(type, element) / gt_last_place(type, neighbour));
    return GT_NOISE_MARGIN * its_error;
}

/* The neighbours that lie a multiple of `period` away, nearest first. Set the first two fields. */
typedef struct gt_neighbour_walk {
    uint64_t index, period;
    unsigned steps;
    uint64_t other; /* the present neighbour's index */
    gt_element_values values;

    /* A value that repeats counts once, so no number of masked elements can excuse anything. */
    bool is_repeat;
    uint64_t previous[2], repeated;
} gt_neighbour_walk;

/* Skips what is zero, unwritten or not finite. False after the last. */
GT_ANYWHERE bool gt_next_neighbour(const gt_values_view *view, gt_neighbour_walk *walk)
{
    while (walk->steps < GT_NEIGHBOURS) {
        uint64_t distance = (walk->steps / 2 + 1) * walk->period;
        walk->other = walk->steps++ % 2 ? walk->index - distance : walk->index + distance;
        if (walk->other >= view->count)
            continue;
        uint64_t bits = gt_copied_bits(view, view->reference, walk->other);
        walk->values = gt_values_at(view, walk->other);
        if (walk->values.value == 0 || !isfinite(walk->values.value) ||
            gt_is_poison(view, bits, GT_POISON))
            continue;
        walk->is_repeat =
            bits == walk->previous[0] || bits == walk->previous[1] || bits == walk->repeated;
        if (walk->is_repeat) {
            walk->repeated = bits;
        } else {
            walk->previous[1] = walk->previous[0];
            walk->previous[0] = bits;
        }
        return true;
    }
    return false;
}

/* Whether one of the neighbours has a rounding error of this order, or the error is negligible
 * beside nearly all of them. */
GT_ANYWHERE bool gt_neighbours_excuse(const gt_values_view *view, double relative,
                                      gt_neighbour_walk walk, double error)
{
    gt_element_values element = gt_values_at(view, walk.index);
    unsigned distinct = 0, too_small = 0;
    while (gt_next_neighbour(view, &walk)) {
        double its_error =
            fabs(gt_float_value(view->type, gt_actual_bits(view, walk.other)) - walk.values.value);
        if (error <= gt_noise_implied(view->type, relative, element, walk.values, its_error))
            return true;
        if (walk.is_repeat)
            continue;
        distinct++;
        too_small += error > gt_own_allowance(view->type, relative, walk.values) / 32;
    }
    /* A field that is all zeros was never rounded. */
    unsigned needed = walk.period == 1 ? GT_FEWEST_NEIGHBOURS : element.value == 0;
    return distinct >= needed && too_small <= distinct / 16;
}

/* Whether three in four of the neighbours are of one size, and as many are large enough for the
 * error. Where sizes vary widely, a small element need not have cancelled, and a large neighbour's
 * rounding says nothing of its own. */
GT_ANYWHERE bool gt_neighbours_share_a_size(const gt_values_view *view, double relative,
                                            gt_neighbour_walk walk, double error)
{
    enum { EXPONENTS = 128 }; /* a double's wrap around, which at worst joins two small groups */
    uint16_t by_exponent[EXPONENTS] = {0};
    unsigned distinct = 0, large_enough = 0, most_alike = 0;
    while (gt_next_neighbour(view, &walk)) {
        if (walk.is_repeat)
            continue;
        distinct++;
        large_enough += error <= 2 * relative * fabs(walk.values.value);
        double allowance = gt_own_allowance(view->type, relative, walk.values);
        by_exponent[(unsigned)ilogb(allowance) % EXPONENTS]++;
    }
    for (unsigned first = 0; first < EXPONENTS; first++) {
        unsigned alike = 0;
        for (unsigned i = 0; i < GT_ONE_SIZE_EXPONENTS; i++)
            alike += by_exponent[(first + i) % EXPONENTS];
        most_alike = alike > most_alike ? alike : most_alike;
    }
    return (walk.period == 1 || distinct >= GT_FEWEST_NEIGHBOURS) &&
           4 * most_alike >= 3 * distinct && 4 * large_enough >= 3 * distinct;
}

typedef enum gt_cancellation {
    GT_NOT_CANCELLED,
    GT_CANCELLED_AMONG_OTHER_SIZES, /* or wrong, and hidden by a larger neighbour */
    GT_CANCELLED
} gt_cancellation;

/* A sum that cancels keeps the rounding error of its terms, and its neighbours show how large that
 * is. A plain array may really hold structs, and only at their length do the neighbours all belong
 * to the element's own field. So they must excuse it at every period, and share a size at one. */
GT_ANYWHERE gt_cancellation gt_cancellation_of(const gt_values_view *view, double relative,
                                               uint64_t index, double error)
{
    gt_neighbour_walk walk;
    memset(&walk, 0, sizeof walk);
    walk.index = index;
    bool has_size = false;
    for (walk.period = 1; walk.period <= GT_MAX_PERIOD; walk.period++) {
        /* Too few neighbours would miss the field by chance, more so in a long struct. */
        if (walk.period > 1 && walk.period * (walk.period <= 16 ? 16 : GT_NEIGHBOURS) > view->count)
            break;
        if (!gt_neighbours_excuse(view, relative, walk, error))
            return GT_NOT_CANCELLED;
        has_size = has_size || gt_neighbours_share_a_size(view, relative, walk, error);
    }
    return has_size ? GT_CANCELLED : GT_CANCELLED_AMONG_OTHER_SIZES;
}

typedef enum gt_closeness {
    GT_CLOSE,
    GT_CLOSE_IF_CANCELLED, /* see gt_cancellation_of */
    GT_FAR
} gt_closeness;

/* For an element whose bits differ. */
GT_ANYWHERE gt_closeness gt_closeness_of(const gt_values_view *view, const gt_tolerance *tolerance,
                                         uint64_t index, double *error)
{
    if (tolerance->relative == 0)
        return GT_FAR;
    uint64_t bits = gt_actual_bits(view, index);
    double actual = gt_float_value(view->type, bits);
    double reference = gt_float_value(view->type, gt_copied_bits(view, view->reference, index));
    if (!isfinite(actual) || !isfinite(reference))
        return isnan(actual) && isnan(reference) ? GT_CLOSE : GT_FAR;

    *error = fabs(actual - reference);
    double rms = gt_is_poison(view, bits, view->poison) ? 0 : tolerance->rms;
    if (*error > tolerance->relative * fabs(reference) + tolerance->relative * rms)
        return GT_FAR;
    if (!tolerance->is_strict)
        return GT_CLOSE;
    if (view->before && *error > tolerance->least_move &&
        bits == gt_copied_bits(view, view->before, index))
        return GT_FAR;
    double allowance = gt_own_allowance(view->type, tolerance->relative, gt_values_at(view, index));
    return *error <= fmax(allowance, tolerance->noise) ? GT_CLOSE : GT_CLOSE_IF_CANCELLED;
}

/* ---- Memory of an unknown type, as 32-bit words ---- */

/* In units of the last place: about the default tolerance of a float. */
#define GT_MAX_WORD_DISTANCE 1024u

GT_ANYWHERE uint32_t gt_word_distance(uint32_t a, uint32_t b)
{
    return a - b < b - a ? a - b : b - a;
}

/* Between 2^-95 and 2^96 as a float, as the upper half of a double is too. No count or index is. */
GT_ANYWHERE bool gt_looks_like_float(uint32_t word)
{
    unsigned exponent = word >> 23 & 255;
    return exponent >= 32 && exponent < 224;
}

/* Zero, or a NaN that arithmetic makes. The other NaNs are also small negative integers. */
GT_ANYWHERE bool gt_is_blank_word(uint32_t word)
{
    return word << 1 == 0 || (word > 0x7f800000 && word < 0x80000000) || word == 0xffc00000 ||
           word == 0xfff80000 || word == 0xffffffff;
}

#endif
