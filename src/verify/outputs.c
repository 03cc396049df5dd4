#include "verify/outputs.h"

#include "base/names.h"
#include "verify/buffers.h"
#include "verify/copies.h"

#include <inttypes.h>
#include <stdlib.h>

/* Of the typical update: far above what reordering a sum changes. */
#define LEAST_MOVE 0.1

/* A largest value that is this many times the RMS of the rest marks "no value", as FLT_MAX does.
 * Rounding noise beside a real peak is never so small. */
#define SENTINEL_GAP 1e12

/* A declared buffer, one field of its structs, or a range of undeclared memory. */
typedef struct output {
    gt_scan scan;
    const gt_saved_buffer *saved; /* NULL for a range */
    size_t field;
    gt_range *range;
    uint64_t unwritten;    /* elements that the baseline leaves alone */
    bool resembles_poison; /* some that it writes have the poison's value */
    bool often_cancels;    /* see has_many_cancelled */
    bool often_leans;      /* the baseline's own runs do */
} output;

struct gt_outputs {
    gt_snapshots *snapshots;
    output *items;
    size_t count;
    gt_scanner scanner; /* a slot for each */
    gt_inspection latest;
    bool is_bitwise, is_informative;
};

/* ---- Listing ---- */

static gt_tolerance tolerance_of(gridtune_type type, double given, bool is_bitwise)
{
    static const double defaults[] = {[GRIDTUNE_F16] = 4e-3,
                                      [GRIDTUNE_BF16] = 3e-2,
                                      [GRIDTUNE_F32] = 1e-4,
                                      [GRIDTUNE_F64] = 1e-10};
    if (is_bitwise || !gt_type_is_float(type))
        return (gt_tolerance){0};
    return (gt_tolerance){.relative = given > 0 ? given : defaults[type], .is_strict = given == 0};
}

static void add_field(gt_outputs *outputs, const gt_saved_buffer *saved, size_t index)
{
    const gridtune_buffer *buffer = &saved->buffer;
    gridtune_field field = gt_buffer_field(buffer, index);
    gt_values_view view = {.actual = (char *)saved->region.data + field.offset,
                           .reference = saved->reference + field.offset,
                           .before = buffer->role == GRIDTUNE_INOUT ? saved->snapshot + field.offset
                                                                    : NULL,
                           .type = field.type,
                           .count = buffer->count * saved->region.rows * field.count,
                           .lanes = field.count,
                           .stride = gt_buffer_element_size(buffer),
                           .row_bytes = saved->region.row_bytes,
                           .pitch = saved->region.pitch,
                           .poisoned = buffer->role == GRIDTUNE_OUT};
    outputs->items[outputs->count++] = (output){
        .scan = {.view = view,
                 .tolerance = tolerance_of(field.type, field.tolerance, outputs->is_bitwise)},
        .saved = saved,
        .field = index};
}

/* Its snapshot is its reference, unless the baseline turns out to write it. */
static void add_range(gt_outputs *outputs, gt_range *range)
{
    gt_values_view view =
        gt_view_of_bytes(range->start, range->bytes, range->holds_declared ? 1 : 4);
    view.reference = view.before = range->snapshot;
    gt_holes holes =
        range->holds_declared ? outputs->snapshots->undeclared.watch.holes : (gt_holes){0};
    outputs->items[outputs->count++] =
        (output){.scan = {.view = view, .is_untyped = true, .holes = holes}, .range = range};
}

gridtune_status gt_outputs_reserve(gt_snapshots *snapshots)
{
    for (size_t i = 0; i < snapshots->count; i++) {
        gt_saved_buffer *saved = &snapshots->buffers[i];
        GT_TRY(gt_snapshots_allocate(snapshots, saved->region.row_bytes * saved->region.rows,
                                     &saved->reference));
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_outputs_open(gt_snapshots *snapshots, gt_outputs **opened)
{
    size_t most = 0;
    for (size_t i = 0; i < snapshots->count; i++)
        most += gt_buffer_field_count(&snapshots->buffers[i].buffer);
    gt_ranges found = snapshots->undeclared.owned;
    gt_outputs *outputs = gt_heap_array(&snapshots->heap, 1, sizeof *outputs);
    output *items = gt_heap_array(&snapshots->heap, most + found.count, sizeof *items);
    if (!outputs || !items)
        return gt_no_memory();
    *outputs = (gt_outputs){.snapshots = snapshots,
                            .items = items,
                            .is_bitwise = snapshots->options->space->flags & GRIDTUNE_BITWISE};
    for (size_t i = 0; i < snapshots->count; i++)
        for (size_t field = 0; field < gt_buffer_field_count(&snapshots->buffers[i].buffer);
             field++)
            add_field(outputs, &snapshots->buffers[i], field);
    for (size_t i = 0; i < found.count; i++)
        add_range(outputs, &found.items[i]);
    *opened = outputs;
    return gt_scanner_open(&outputs->scanner, outputs->count, snapshots->workspace,
                           &snapshots->heap, snapshots->call.stream);
}

static gt_scan scan_of(const gt_outputs *outputs, size_t index)
{
    gt_scan scan = outputs->items[index].scan;
    scan.kind = outputs->latest.kind;
    scan.view.poison = outputs->latest.poison;
    scan.scale = 1;
    scan.ceiling = INFINITY;
    return scan;
}

gridtune_status gt_outputs_inspect(gt_outputs *outputs, gt_inspection inspection)
{
    outputs->latest = inspection;
    GT_TRY(gt_scanner_clear(&outputs->scanner, 0, outputs->count));
    for (size_t i = 0; i < outputs->count; i++)
        GT_TRY(gt_scanner_scan(&outputs->scanner, i, scan_of(outputs, i)));
    return gt_scanner_fetch(&outputs->scanner);
}

/* ---- Keeping the reference ---- */

/* Works from the survey in the output's slot, which left out the values from `ceiling` up. */
static gridtune_status work_out_rms(gt_outputs *outputs, size_t index, double ceiling,
                                    gt_tolerance *tolerance)
{
    const gt_counts *counts = &outputs->scanner.counts[index];
    gt_scan scan = scan_of(outputs, index);
    if (counts->largest > 1e100 || (counts->largest > 0 && counts->largest < 1e-100)) {
        scan.scale = 1 / fmax(counts->largest, 1e-300);
        scan.ceiling = ceiling;
        GT_TRY(gt_scanner_scan_now(&outputs->scanner, index, scan));
    }
    double count = fmax((double)counts->finite, 1);
    tolerance->rms = sqrt(counts->sum_of_squares / count) / scan.scale;
    tolerance->least_move = LEAST_MOVE * sqrt(counts->sum_of_squared_updates / count) / scan.scale;
    return GRIDTUNE_OK;
}

/* A sentinel is left out: in the RMS, it would let any value pass an explicit tolerance. */
static gridtune_status settle_tolerance(gt_outputs *outputs, size_t index)
{
    const gt_counts *counts = &outputs->scanner.counts[index];
    gt_tolerance *tolerance = &outputs->items[index].scan.tolerance;
    GT_TRY(work_out_rms(outputs, index, INFINITY, tolerance));
    if (counts->largest < SENTINEL_GAP)
        return GRIDTUNE_OK;

    gt_scan scan = scan_of(outputs, index);
    scan.ceiling = counts->largest;
    GT_TRY(gt_scanner_scan_now(&outputs->scanner, index, scan));
    gt_tolerance without = *tolerance;
    GT_TRY(work_out_rms(outputs, index, scan.ceiling, &without));
    double gap = scan.view.type == GRIDTUNE_F64 ? SENTINEL_GAP * SENTINEL_GAP : SENTINEL_GAP;
    if (counts->largest > 0 && scan.ceiling / gap > without.rms)
        *tolerance = without;
    return GRIDTUNE_OK;
}

static gridtune_status keep_range(gt_snapshots *snapshots, output *kept, const gt_counts *survey)
{
    gt_range *range = kept->range;
    range->written_bytes = 0;
    if (survey->mismatches == 0)
        return GRIDTUNE_OK;
    size_t size = kept->scan.view.stride;
    range->written_offset = ~survey->first_inverted * size;
    range->written_bytes = (survey->last + 1) * size - range->written_offset;
    /* With this flag alone, only what is declared need agree. */
    unsigned flags = snapshots->options->space->flags;
    if ((flags & (GRIDTUNE_UNCHECKED | GRIDTUNE_FIND_BUFFERS)) == GRIDTUNE_UNCHECKED) {
        kept->scan.view.count = 0;
        return GRIDTUNE_OK;
    }
    char *reference;
    GT_TRY(gt_snapshots_allocate(snapshots, range->bytes, &reference));
    kept->scan.view.reference = reference;
    return gt_copy_bytes(reference, range->start, range->bytes, snapshots->call.stream,
                         "copy memory");
}

gridtune_status gt_outputs_keep(gt_outputs *outputs)
{
    gt_snapshots *snapshots = outputs->snapshots;
    for (size_t i = 0; i < snapshots->count; i++) {
        const gt_saved_buffer *saved = &snapshots->buffers[i];
        GT_TRY(gt_copy_region(gt_dense_like(saved->reference, &saved->region), saved->region,
                              snapshots->call.stream, "copy a buffer"));
    }
    for (size_t i = 0; i < outputs->count; i++) {
        output *kept = &outputs->items[i];
        const gt_counts *survey = &outputs->scanner.counts[i];
        /* For now this also counts what was written with the poison's value. */
        kept->unwritten = survey->poison_left;
        outputs->is_informative |= survey->informative > 0 && survey->mismatches > 0;
        if (kept->range)
            GT_TRY(keep_range(snapshots, kept, survey));
        else if (kept->scan.tolerance.relative > 0)
            GT_TRY(settle_tolerance(outputs, i));
    }
    return GRIDTUNE_OK;
}

bool gt_outputs_are_informative(const gt_outputs *outputs)
{
    return outputs->is_informative;
}

/* ---- Describing a difference ---- */

static gt_text start_difference(const output *differing, gt_difference *difference)
{
    const gt_saved_buffer *saved = differing->saved;
    gt_text text = gt_text_in(difference->text, sizeof difference->text);
    if (saved->buffer.element_size && !saved->buffer.compare)
        gt_text_add(&text, "field %zu of ", differing->field);
    gt_text_add(&text, "buffer %zu (%s) ", saved->index,
                gt_name_of(&gt_role_names, saved->buffer.role));
    return text;
}

static gridtune_status write_element(const gt_outputs *outputs, const gt_values_view *view,
                                     const char *address, unsigned char poison, gt_text *text)
{
    gridtune_type type = view->type;
    unsigned size = gt_type_size(type), unused_bits = 64 - 8 * size;
    uint64_t bits = 0; /* CUDA's hosts are little-endian */
    GT_TRY(gt_read_region(&bits, gt_dense_region(address, size), outputs->snapshots->call.stream,
                          "read a buffer"));
    if (gt_is_poison(view, bits, poison))
        gt_text_add(text, "unwritten");
    else if (gt_type_is_float(type))
        gt_text_add(text, type == GRIDTUNE_F64 ? "%.17g" : "%.9g", gt_float_value(type, bits));
    else if (type == GRIDTUNE_I8 || type == GRIDTUNE_I16 || type == GRIDTUNE_I32 ||
             type == GRIDTUNE_I64)
        gt_text_add(text, "%" PRId64, (int64_t)(bits << unused_bits) >> unused_bits);
    else
        gt_text_add(text, "%" PRIu64, bits);
    return GRIDTUNE_OK;
}

static gridtune_status describe_values(const gt_outputs *outputs, size_t index,
                                       gt_difference *difference)
{
    const gt_counts *counts = &outputs->scanner.counts[index];
    const gt_values_view *view = &outputs->items[index].scan.view;
    uint64_t first = ~counts->first_inverted;
    gt_text text = start_difference(&outputs->items[index], difference);
    gt_text_add(&text, "differs in %llu of %" PRIu64 " elements" GT_BEFORE_VALUES "%" PRIu64 " is ",
                counts->mismatches, view->count, first);
    GT_TRY(write_element(outputs, view, gt_actual_address(view, first), outputs->latest.poison,
                         &text));
    gt_text_add(&text, ", not ");
    return write_element(outputs, view, view->reference + gt_dense_offset(view, first), GT_POISON,
                         &text);
}

static void describe_range(const output *differing, const gt_counts *counts,
                           gt_difference *difference)
{
    size_t size = differing->scan.view.stride;
    gt_text text = gt_text_in(difference->text, sizeof difference->text);
    gt_text_add(&text,
                counts->extra == counts->mismatches
                    ? "%llu bytes that the reference run left alone are written, first at "
                    : "%llu bytes differ, first at ",
                counts->mismatches * size);
    gt_range_write_place(differing->range, ~counts->first_inverted * size, &text);
}

/* ---- Judging ---- */

/* So that what neither run wrote looks the same to the user's callback. */
static void align_poisons(const gt_saved_buffer *saved, unsigned char poison, char *actual,
                          const char *reference, size_t bytes)
{
    unsigned size = saved->buffer.element_size ? 1 : gt_type_size(saved->buffer.type);
    for (size_t at = 0; at < bytes; at += size)
        if (gt_load_bits(actual + at, size) == gt_poison_bits(poison, size) &&
            gt_load_bits(reference + at, size) == gt_poison_bits(GT_POISON, size))
            memset(actual + at, GT_POISON, size);
}

static gridtune_status ask_callback(const gt_outputs *outputs, const output *asked,
                                    gt_difference *difference)
{
    const gt_saved_buffer *saved = asked->saved;
    const gridtune_call *call = &outputs->snapshots->call;
    size_t bytes = saved->region.row_bytes * saved->region.rows;
    char *actual = malloc(bytes), *reference = malloc(bytes);
    gridtune_status status =
        actual && reference ? gt_read_region(actual, saved->region, call->stream, "read a buffer")
                            : gt_no_memory();
    if (status == GRIDTUNE_OK)
        status = gt_read_region(reference, gt_dense_region(saved->reference, bytes), call->stream,
                                "read a buffer");
    if (status == GRIDTUNE_OK && asked->scan.view.poisoned)
        align_poisons(saved, outputs->latest.poison, actual, reference, bytes);
    if (status == GRIDTUNE_OK && !saved->buffer.compare(call->user, actual, reference,
                                                        saved->buffer.count * saved->region.rows)) {
        gt_text text = start_difference(asked, difference);
        gt_text_add(&text, "is refused by its compare callback");
    }
    free(actual);
    free(reference);
    return status;
}

/* Most ranges never vary, so the spread is allocated when one first does. */
static gridtune_status learn_spread(gt_outputs *outputs, size_t index)
{
    gt_scan *scan = &outputs->items[index].scan;
    if (scan->spread || outputs->is_bitwise || scan->view.type != GRIDTUNE_U32 ||
        outputs->scanner.counts[index].mismatches == 0)
        return GRIDTUNE_OK;
    char *memory;
    size_t bytes = scan->view.count * sizeof *scan->spread;
    GT_TRY(gt_snapshots_allocate(outputs->snapshots, bytes, &memory));
    gt_region spread = gt_dense_region(memory, bytes);
    GT_TRY(gt_cuda(gt_gpu_fill(&spread, 0, outputs->snapshots->call.stream), "clear memory"));
    scan->spread = spread.data;
    return gt_scanner_scan_now(&outputs->scanner, index, scan_of(outputs, index));
}

/* Few sums cancel by chance. If many seem to, they more likely share an error with larger values
 * that hide it, as those under an added mask do. */
static bool has_many_cancelled(const gt_counts *counts)
{
    return counts->cancelled > 8 + counts->rounded / 16;
}

static bool is_one_sided(unsigned long long on_one_side, unsigned long long count)
{
    return on_one_side <= count / 8 || count - on_one_side <= count / 8;
}

/* Rounding errs both ways, but a term that is left out moves every sum the same way. Equal sums are
 * rounded alike, so the values must be of many kinds, unless they are halves that are off by more
 * than one rounding. A few halves may all be tipped over by one sum that scales them. */
static bool leans(const output *judged, const gt_lean *lean)
{
    enum { FEWEST = 32, FEWEST_KINDS = 16 };
    const gt_values_view *view = &judged->scan.view;
    bool is_far = lean->beyond_last_place >= FEWEST;
    bool is_common = lean->count >= FEWEST && lean->count >= (view->count - judged->unwritten) / 8;
    bool is_varied = __builtin_popcountll(lean->kinds) >= FEWEST_KINDS;
    return (is_one_sided(lean->higher, lean->count) || is_one_sided(lean->further, lean->count)) &&
           (is_varied ? is_far || is_common : is_far && gt_type_size(view->type) == 2);
}

/* What a second run of the baseline shows: how much it varies, and under another poison, which
 * elements are really unwritten. */
static gridtune_status learn_from_repeat(gt_outputs *outputs, size_t index)
{
    output *repeated = &outputs->items[index];
    const gt_counts *counts = &outputs->scanner.counts[index];
    if (repeated->range)
        return learn_spread(outputs, index);
    gt_tolerance *tolerance = &repeated->scan.tolerance;
    tolerance->noise = fmax(tolerance->noise, GT_NOISE_MARGIN * counts->noise);
    tolerance->cancels_at_any_size |= counts->among_other_sizes > 0;
    repeated->often_cancels |= has_many_cancelled(counts);
    repeated->often_leans |= leans(repeated, &counts->lean);
    if (outputs->latest.poison == GT_FAINT_POISON) {
        repeated->resembles_poison |= counts->untouched < repeated->unwritten;
        repeated->unwritten = counts->untouched;
        outputs->is_informative |= repeated->resembles_poison;
    }
    return GRIDTUNE_OK;
}

static gridtune_status judge(gt_outputs *outputs, size_t index, gt_difference *difference)
{
    const output *judged = &outputs->items[index];
    const gt_counts *counts = &outputs->scanner.counts[index];
    if (outputs->latest.kind == GT_SCAN_REPEAT)
        GT_TRY(learn_from_repeat(outputs, index));
    if (judged->saved && judged->saved->buffer.compare)
        return judged->field == 0 ? ask_callback(outputs, judged, difference) : GRIDTUNE_OK;

    if (counts->mismatches > 0) {
        difference->writes = (counts->extra > counts->missing) - (counts->extra < counts->missing);
        if (judged->saved)
            return describe_values(outputs, index, difference);
        describe_range(judged, counts, difference);
        return GRIDTUNE_OK;
    }
    if (judged->saved && !judged->often_leans && leans(judged, &counts->lean)) {
        gt_text text = start_difference(judged, difference);
        gt_text_add(&text, "has %llu elements whose errors lean one way, as rounding does not",
                    counts->lean.count);
    }
    if (judged->saved && !judged->often_cancels && has_many_cancelled(counts)) {
        gt_text text = start_difference(judged, difference);
        gt_text_add(&text, "has %llu small elements that differ by as much as large ones",
                    counts->cancelled);
    }
    bool count_tells = outputs->latest.poison != GT_POISON || !judged->resembles_poison;
    if (judged->saved && count_tells && counts->untouched != judged->unwritten) {
        difference->writes = counts->untouched < judged->unwritten ? 1 : -1;
        gt_text text = start_difference(judged, difference);
        gt_text_add(&text, "has %llu elements unwritten, not %" PRIu64, counts->untouched,
                    judged->unwritten);
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_outputs_judge(gt_outputs *outputs, gt_difference *difference)
{
    *difference = (gt_difference){0};
    for (size_t i = 0; i < outputs->count && !difference->text[0]; i++)
        GT_TRY(judge(outputs, i, difference));
    return GRIDTUNE_OK;
}
