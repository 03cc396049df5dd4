/* One pass over memory that counts what it finds. The kernel gridtune_scan runs gt_scan_run, and so
 * can the host, as a single thread. */
#ifndef GT_VERIFY_SCAN_H
#define GT_VERIFY_SCAN_H

#include "verify/tolerance.h"

#define GT_SCAN_BLOCK 256

/* A thread takes this many bytes of values at a time. */
#define GT_SCAN_CHUNK 16

typedef enum gt_scan_kind {
    GT_SCAN_WATCH,   /* finds where each of several stretches differs from its copy */
    GT_SCAN_SURVEY,  /* describes `actual`; a mismatch is a change from `before` */
    GT_SCAN_COMPARE, /* a candidate's output with the reference */
    GT_SCAN_REPEAT   /* the baseline's, to learn how much it varies */
} gt_scan_kind;

/* Of the floats that pass, those that differ by enough to show a direction. */
typedef struct gt_lean {
    unsigned long long count;
    unsigned long long higher, further; /* than the reference; from where the element started */
    unsigned long long beyond_last_place;
    unsigned long long kinds; /* a bit for the hash of each pair of values */
} gt_lean;

/* Starts as zeros. */
typedef struct gt_counts {
    unsigned long long mismatches;
    unsigned long long first_inverted, last; /* their indices; a maximum finds both */
    unsigned long long extra, missing;       /* those that only one of the two runs wrote */
    unsigned long long untouched;            /* poison in both */
    unsigned long long rounded;              /* floats that differ, and pass */
    unsigned long long cancelled;            /* those of them that are far off by their own size */
    double noise; /* REPEAT: the largest difference that cancellation does not explain */
    unsigned long long among_other_sizes; /* REPEAT: elements that cancel where sizes vary */
    gt_lean lean;

    /* SURVEY. All but the first leave out the poison. */
    unsigned long long poison_left;
    unsigned long long informative; /* neither zero nor NaN */
    unsigned long long finite;
    double sum_of_squares, sum_of_squared_updates, largest;
} gt_counts;

typedef struct gt_rows_of_bytes {
    const char *start;
    size_t row_bytes, pitch, extent;
} gt_rows_of_bytes;

/* Bytes that a scan leaves out. The list is on the device. */
typedef struct gt_holes {
    const gt_rows_of_bytes *items;
    size_t count;
} gt_holes;

typedef struct gt_stretch {
    const char *actual, *copy; /* aligned alike */
    size_t bytes;
    unsigned long long first_inverted, end; /* of the bytes that differ; they start as zeros */
} gt_stretch;

typedef struct gt_scan {
    gt_scan_kind kind;
    gt_values_view view;
    gt_tolerance tolerance;
    gt_counts *counts;

    double scale;   /* SURVEY: applied before squaring, against overflow */
    double ceiling; /* SURVEY: values from here up are left out of the sums */

    /* The view's integers stand for memory of an unknown type. `spread`, which may be NULL, has for
     * each 32-bit word the distance by which the baseline's runs differ; REPEAT raises it. */
    bool is_untyped;
    uint16_t *spread;

    gt_holes holes;        /* only in a view of bytes */
    gt_stretch *stretches; /* WATCH */
    size_t stretch_count;
} gt_scan;

GT_ANYWHERE void gt_count_mismatch(gt_counts *counts, uint64_t index)
{
    counts->mismatches++;
    counts->first_inverted = ~index > counts->first_inverted ? ~index : counts->first_inverted;
    counts->last = index > counts->last ? index : counts->last;
}

GT_ANYWHERE bool gt_is_in_a_hole(gt_holes holes, const char *address)
{
    for (size_t i = 0; i < holes.count; i++) {
        size_t offset = (uintptr_t)address - (uintptr_t)holes.items[i].start;
        if (offset < holes.items[i].extent &&
            offset % holes.items[i].pitch < holes.items[i].row_bytes)
            return true;
    }
    return false;
}

GT_ANYWHERE void gt_scan_survey(const gt_scan *scan, uint64_t index, gt_counts *counts)
{
    const gt_values_view *view = &scan->view;
    uint64_t bits = gt_actual_bits(view, index);
    uint64_t before = view->before ? gt_copied_bits(view, view->before, index) : 0;
    if (gt_is_poison(view, bits, view->poison)) {
        counts->poison_left++;
        return;
    }
    if (bits != before)
        gt_count_mismatch(counts, index);
    if (!gt_type_is_float(view->type)) {
        counts->informative +=
            scan->is_untyped ? bits != before && !gt_is_blank_word((uint32_t)bits) : bits != 0;
        return;
    }
    double value = gt_float_value(view->type, bits), magnitude = fabs(value);
    counts->informative += magnitude > 0;
    if (!(magnitude < scan->ceiling))
        return;
    double update = (value - gt_float_value(view->type, before)) * scan->scale;
    counts->finite++;
    counts->sum_of_squares += (value * scan->scale) * (value * scan->scale);
    counts->sum_of_squared_updates += isfinite(update) ? update * update : 0;
    counts->largest = fmax(counts->largest, magnitude);
}

/* A word may vary only in the last bits of what may be a float, or the lower half of a double. A
 * candidate's may differ only where the baseline's did. */
GT_ANYWHERE bool gt_accepts_word(const gt_scan *scan, uint64_t index)
{
    const uint32_t *actual = (const uint32_t *)scan->view.actual;
    const uint32_t *reference = (const uint32_t *)scan->view.reference;
    uint32_t distance = gt_word_distance(actual[index], reference[index]);
    if (!scan->spread || distance > GT_MAX_WORD_DISTANCE)
        return false;
    if (scan->kind == GT_SCAN_COMPARE)
        return distance <= (uint32_t)GT_NOISE_MARGIN * scan->spread[index];
    if (distance > scan->spread[index])
        scan->spread[index] = (uint16_t)distance;
    bool may_be_lower_half = (uintptr_t)&actual[index] % 8 == 0 && index + 1 < scan->view.count;
    return gt_looks_like_float(reference[index]) ||
           (may_be_lower_half && gt_looks_like_float(reference[index + 1]));
}

GT_ANYWHERE void gt_count_lean(const gt_scan *scan, uint64_t index, double error, gt_lean *lean)
{
    const gt_values_view *view = &scan->view;
    gt_element_values element = gt_values_at(view, index);
    if (!(error > GT_LEAST_LEAN * scan->tolerance.relative * fabs(element.value)))
        return;
    uint64_t bits = gt_actual_bits(view, index);
    bool is_higher = gt_float_value(view->type, bits) > element.value;
    uint64_t pair = bits * 0xd6e8feb86659fd93u + gt_copied_bits(view, view->reference, index);
    lean->count++;
    lean->higher += is_higher;
    lean->further += is_higher == (element.value > element.before);
    lean->beyond_last_place += error > gt_last_place(view->type, element);
    lean->kinds |= 1ull << ((pair ^ pair >> 32) * 0x9e3779b97f4a7c15u >> 58);
}

GT_ANYWHERE bool gt_accepts_value(const gt_scan *scan, uint64_t index, gt_counts *counts)
{
    double error = 0;
    gt_closeness closeness = gt_closeness_of(&scan->view, &scan->tolerance, index, &error);
    counts->rounded += closeness != GT_FAR;
    if (closeness != GT_FAR && scan->tolerance.is_strict)
        gt_count_lean(scan, index, error, &counts->lean);
    if (closeness != GT_CLOSE_IF_CANCELLED)
        return closeness == GT_CLOSE;
    double last_place = gt_last_place(scan->view.type, gt_values_at(&scan->view, index));
    counts->cancelled += error > 2 * GT_NOISE_MARGIN * last_place;
    /* Consulting the neighbours is slow, so it is skipped once it cannot change the verdict. */
    bool is_repeat = scan->kind == GT_SCAN_REPEAT;
    if (is_repeat ? error <= counts->noise : counts->mismatches > 0)
        return is_repeat;
    gt_cancellation found = gt_cancellation_of(&scan->view, scan->tolerance.relative, index, error);
    if (!is_repeat)
        return found == GT_CANCELLED ||
               (found != GT_NOT_CANCELLED && scan->tolerance.cancels_at_any_size);
    counts->among_other_sizes += found == GT_CANCELLED_AMONG_OTHER_SIZES;
    counts->noise = found == GT_NOT_CANCELLED ? error : counts->noise;
    return true;
}

GT_ANYWHERE void gt_scan_compare(const gt_scan *scan, uint64_t index, gt_counts *counts)
{
    const gt_values_view *view = &scan->view;
    uint64_t actual = gt_actual_bits(view, index);
    uint64_t reference = gt_copied_bits(view, view->reference, index);
    bool is_unwritten = gt_is_poison(view, actual, view->poison);
    bool was_unwritten = gt_is_poison(view, reference, GT_POISON);
    if (is_unwritten && was_unwritten) {
        counts->untouched++;
        return;
    }
    if (actual == reference ||
        (scan->is_untyped ? gt_accepts_word(scan, index) : gt_accepts_value(scan, index, counts)))
        return;
    gt_count_mismatch(counts, index);
    if (!view->poisoned) {
        uint64_t before = view->before ? gt_copied_bits(view, view->before, index) : 0;
        is_unwritten = actual == before;
        was_unwritten = reference == before;
    }
    counts->extra += was_unwritten;
    counts->missing += is_unwritten;
}

typedef struct __attribute__((aligned(GT_SCAN_CHUNK), may_alias)) gt_chunk {
    uint64_t low, high;
} gt_chunk;

/* Whether whole chunks of the buffer and of the reference can be loaded at once. */
GT_ANYWHERE bool gt_compares_chunks(const gt_scan *scan)
{
    const gt_values_view *view = &scan->view;
    return (scan->kind == GT_SCAN_COMPARE || scan->kind == GT_SCAN_REPEAT) &&
           view->stride == view->lanes * gt_type_size(view->type) &&
           view->pitch == view->row_bytes &&
           ((uintptr_t)view->actual | (uintptr_t)view->reference) % GT_SCAN_CHUNK == 0;
}

/* Nearly every chunk has the reference's bits and no poison, and so nothing to count. */
GT_ANYWHERE bool gt_chunk_matches(const gt_values_view *view, uint64_t chunk)
{
    gt_chunk actual = ((const gt_chunk *)view->actual)[chunk];
    gt_chunk reference = ((const gt_chunk *)view->reference)[chunk];
    if (actual.low != reference.low || actual.high != reference.high)
        return false;
    unsigned bits = 8 * gt_type_size(view->type);
    uint64_t poison = gt_poison_bits(GT_POISON, 8), mask = UINT64_MAX >> (64 - bits);
    for (unsigned shift = 0; view->poisoned && shift < 64; shift += bits)
        if (!((actual.low ^ poison) >> shift & mask) || !((actual.high ^ poison) >> shift & mask))
            return false;
    return true;
}

/* Every thread of a warp must call these together. */
#ifdef __CUDA_ARCH__
template <class T> static __device__ void gt_add_to(T *total, T value)
{
    if (!__any_sync(~0u, value != 0))
        return;
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_down_sync(~0u, value, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(total, value);
}

static __device__ void gt_raise_to(unsigned long long *total, unsigned long long value)
{
    if (!__any_sync(~0u, value != 0))
        return;
    for (int distance = 16; distance > 0; distance /= 2)
        value = max(value, __shfl_down_sync(~0u, value, distance));
    if (threadIdx.x % 32 == 0)
        atomicMax(total, value);
}

static __device__ void gt_include_in(unsigned long long *total, unsigned long long bits)
{
    if (bits & ~*total)
        atomicOr(total, bits);
}

/* Doubles that are not negative order as their bits do. */
static __device__ void gt_raise_to(double *total, double value)
{
    gt_raise_to((unsigned long long *)total, __double_as_longlong(value));
}
#else
#define gt_add_to(total, value) (*(total) += (value))
#define gt_include_in(total, bits) (*(total) |= (bits))
#define gt_raise_to(total, value) (*(total) = (value) > *(total) ? (value) : *(total))
#endif

GT_ANYWHERE void gt_add_counts(gt_counts *total, const gt_counts *own)
{
    gt_add_to(&total->mismatches, own->mismatches);
    gt_raise_to(&total->first_inverted, own->first_inverted);
    gt_raise_to(&total->last, own->last);
    gt_add_to(&total->extra, own->extra);
    gt_add_to(&total->missing, own->missing);
    gt_add_to(&total->untouched, own->untouched);
    gt_add_to(&total->rounded, own->rounded);
    gt_add_to(&total->cancelled, own->cancelled);
    gt_raise_to(&total->noise, own->noise);
    gt_add_to(&total->among_other_sizes, own->among_other_sizes);
    gt_add_to(&total->lean.count, own->lean.count);
    gt_add_to(&total->lean.higher, own->lean.higher);
    gt_add_to(&total->lean.further, own->lean.further);
    gt_add_to(&total->lean.beyond_last_place, own->lean.beyond_last_place);
    gt_include_in(&total->lean.kinds, own->lean.kinds);
    gt_add_to(&total->poison_left, own->poison_left);
    gt_add_to(&total->informative, own->informative);
    gt_add_to(&total->finite, own->finite);
    gt_add_to(&total->sum_of_squares, own->sum_of_squares);
    gt_add_to(&total->sum_of_squared_updates, own->sum_of_squared_updates);
    gt_raise_to(&total->largest, own->largest);
}

GT_ANYWHERE void gt_scan_stretch(gt_stretch *stretch, gt_holes holes, uint64_t thread,
                                 uint64_t threads)
{
    const char *actual = stretch->actual, *copy = stretch->copy;
    uint64_t bytes = stretch->bytes, skew = (uintptr_t)actual % GT_SCAN_CHUNK;
    unsigned long long first_inverted = 0, end = 0;
    for (uint64_t at = thread * GT_SCAN_CHUNK; at < bytes + skew; at += threads * GT_SCAN_CHUNK) {
        uint64_t from = at < skew ? 0 : at - skew, to = at - skew + GT_SCAN_CHUNK;
        if (at >= skew && to <= bytes) {
            gt_chunk one = *(const gt_chunk *)(actual + from),
                     other = *(const gt_chunk *)(copy + from);
            if (one.low == other.low && one.high == other.high)
                continue;
        }
        for (uint64_t i = from; i < to && i < bytes; i++) {
            if (actual[i] == copy[i] || gt_is_in_a_hole(holes, actual + i))
                continue;
            first_inverted = end ? first_inverted : ~i;
            end = i + 1;
        }
    }
    gt_raise_to(&stretch->first_inverted, first_inverted);
    gt_raise_to(&stretch->end, end);
}

/* Adds one thread's share of the scan to `total`. */
GT_ANYWHERE void gt_scan_run(const gt_scan *scan, uint64_t thread, uint64_t threads,
                             gt_counts *total)
{
    for (size_t i = 0; i < scan->stretch_count; i++)
        gt_scan_stretch(&scan->stretches[i], scan->holes, thread, threads);
    if (scan->kind == GT_SCAN_WATCH)
        return;
    uint64_t count = scan->view.count, width = GT_SCAN_CHUNK / gt_type_size(scan->view.type);
    bool compares_chunks = gt_compares_chunks(scan);
    gt_counts own;
    memset(&own, 0, sizeof own);
    for (uint64_t chunk = thread; chunk * width < count; chunk += threads) {
        uint64_t end = (chunk + 1) * width;
        if (compares_chunks && end <= count && gt_chunk_matches(&scan->view, chunk))
            continue;
        for (uint64_t index = chunk * width; index < end && index < count; index++) {
            if (gt_is_in_a_hole(scan->holes, scan->view.actual + index))
                continue;
            if (scan->kind == GT_SCAN_SURVEY)
                gt_scan_survey(scan, index, &own);
            else
                gt_scan_compare(scan, index, &own);
        }
    }
    gt_add_counts(total, &own);
}

#endif
