/* Decides whether an element that differs from the reference differs only by rounding.
 * docs/spaces.md states the rules. Both the device and the host can run this. */
#ifndef GT_GPU_TOLERANCE_H
#define GT_GPU_TOLERANCE_H

#include "gpu/compare.h"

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
    double relative; /* 0 demands identical bits */
    double rms;      /* of the reference */
    bool is_strict;  /* the user gave no tolerance, so the fields below apply too */
    double noise;    /* by which the baseline's own runs differ; so much always passes */

    /* An update can be as small as rounding, so an element that the reference moves by more than
     * this must not stay as it was. */
    double least_move;
} gt_tolerance;

enum {
    GT_MAX_PERIOD = 64,   /* the longest struct, in values, that a plain array may hide */
    GT_NEIGHBOURS = 256,  /* that are consulted for each period */
    GT_NOISE_MARGIN = 16, /* one rounding error may be this many times another */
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

/* Looks at the neighbours that lie a multiple of `period` away. They excuse an error if one of them
 * has a rounding error of that order, or if it is negligible beside nearly all of them. A value
 * that repeats counts once, so no number of masked elements can excuse anything. */
GT_ANYWHERE bool gt_neighbours_excuse(const gt_values_view *view, double relative, uint64_t index,
                                      uint64_t period, double error)
{
    gt_element_values element = gt_values_at(view, index);
    unsigned distinct = 0, too_small = 0;
    uint64_t previous[2] = {0, 0};
    for (unsigned i = 0; i < GT_NEIGHBOURS; i++) {
        uint64_t distance = (i / 2 + 1) * period;
        uint64_t other = i % 2 ? index - distance : index + distance;
        if (other >= view->count)
            continue;
        uint64_t bits = gt_copied_bits(view, view->reference, other);
        gt_element_values neighbour = gt_values_at(view, other);
        if (neighbour.value == 0 || !isfinite(neighbour.value) ||
            gt_is_poison(view, bits, GT_POISON))
            continue;
        double its_error =
            fabs(gt_float_value(view->type, gt_actual_bits(view, other)) - neighbour.value);
        if (error <= gt_noise_implied(view->type, relative, element, neighbour, its_error))
            return true;
        if (bits == previous[0] || bits == previous[1])
            continue;
        previous[1] = previous[0];
        previous[0] = bits;
        distinct++;
        too_small += error > gt_own_allowance(view->type, relative, neighbour) / 32;
    }
    /* A field that is all zeros was never rounded. */
    unsigned needed = period == 1 ? 8 : element.value == 0;
    return distinct >= needed && too_small <= distinct / 16;
}

/* A sum that cancels keeps the rounding error of its terms, and its neighbours show how large that
 * is. A plain array may really hold structs, so they must excuse it at every period: at the true
 * one they all belong to the element's own field. */
GT_ANYWHERE bool gt_is_cancellation(const gt_values_view *view, double relative, uint64_t index,
                                    double error)
{
    for (uint64_t period = 1; period <= GT_MAX_PERIOD; period++) {
        /* Too few neighbours would miss the field by chance, more so in a long struct. */
        if (period > 1 && period * (period <= 16 ? 16 : GT_NEIGHBOURS) > view->count)
            break;
        if (!gt_neighbours_excuse(view, relative, index, period, error))
            return false;
    }
    return true;
}

typedef enum gt_closeness {
    GT_CLOSE,
    GT_CLOSE_IF_CANCELLED, /* see gt_is_cancellation */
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
