/* Takes the baseline's output as the reference, and compares candidates with it. */
#include "trial/session_parts.h"

#include "base/names.h"

#include <inttypes.h>
#include <stdlib.h>

/* Of the typical update: far above what reordering a sum changes. */
#define LEAST_MOVE 0.1

/* A largest value that is this many times the RMS of the rest marks "no value", as FLT_MAX does.
 * Rounding noise beside a real peak is never so small. */
#define SENTINEL_GAP 1e12

/* A difference from the reference, in words; empty if there is none. */
typedef struct difference {
    char text[GT_REASON_SIZE];
} difference;

static double tolerance_of(const gridtune_buffer *buffer)
{
    if (buffer->tolerance > 0)
        return buffer->tolerance;
    if (buffer->type == GRIDTUNE_F16)
        return 4e-3;
    if (buffer->type == GRIDTUNE_BF16)
        return 3e-2;
    return buffer->type == GRIDTUNE_F32 ? 1e-4 : 1e-10;
}

static gt_comparison comparison_of(const gt_session *session, const gt_guarded *guarded,
                                   unsigned char poison)
{
    const gridtune_buffer *buffer = &guarded->buffer;
    bool must_move =
        buffer->role == GRIDTUNE_INOUT && gt_type_is_float(buffer->type) && buffer->tolerance == 0;
    return (gt_comparison){.actual = guarded->region.data,
                           .reference = guarded->reference.region.data,
                           .count = guarded->buffer.count,
                           .rows = guarded->region.rows,
                           .pitch = guarded->region.pitch,
                           .type = guarded->buffer.type,
                           .bitwise = session->options.space->flags & GRIDTUNE_BITWISE,
                           .tolerance = tolerance_of(&guarded->buffer),
                           .rms = guarded->rms,
                           .poisoned = guarded->buffer.role == GRIDTUNE_OUT,
                           .poison = poison,
                           .scale = 1,
                           .ceiling = INFINITY,
                           .before = must_move ? guarded->snapshot.region.data : NULL,
                           .least_move = LEAST_MOVE * guarded->rms_of_update};
}

static gridtune_status compare(gt_session *session, const gt_comparison *comparison,
                               gt_tally *tally)
{
    return gt_cuda(
        gt_gpu_compare(comparison, session->guard.tally.region.data, tally, session->call->stream),
        "compare a buffer");
}

static gridtune_status copy_to_host(gt_session *session, void *host, const gt_region *from)
{
    gt_region to = {host, from->row_bytes, from->rows, from->row_bytes};
    GT_TRY(gt_cuda(gt_gpu_copy(&to, from, session->call->stream), "read a buffer"));
    return gt_session_wait(session, NULL);
}

static gridtune_status run_poisoned(gt_session *session, gt_trial *trial, unsigned char poison)
{
    session->guard.has_written = true;
    for (size_t i = 0; i < session->guard.count; i++)
        if (session->guard.buffers[i].buffer.role == GRIDTUNE_OUT)
            GT_TRY(gt_cuda(
                gt_gpu_fill(&session->guard.buffers[i].region, poison, session->call->stream),
                "poison a buffer"));
    gt_session_begin_range(session, "verification", trial);
    gridtune_status status = gt_stopwatch_run_plainly(session, trial);
    gt_gpu_range_end();
    return status;
}

static void write_element(gridtune_type type, const void *element, gt_text *text)
{
    unsigned size = gt_type_size(type), unused_bits = 64 - 8 * size;
    uint64_t bits = gt_load_bits(element, size);
    if (gt_type_is_float(type))
        gt_text_add(text, type == GRIDTUNE_F64 ? "%.17g" : "%.9g", gt_float_value(type, bits));
    else if (type == GRIDTUNE_I8 || type == GRIDTUNE_I16 || type == GRIDTUNE_I32 ||
             type == GRIDTUNE_I64)
        gt_text_add(text, "%" PRId64, (int64_t)(bits << unused_bits) >> unused_bits);
    else
        gt_text_add(text, "%" PRIu64, bits);
}

static gridtune_status describe_mismatch(gt_session *session, const gt_comparison *comparison,
                                         const gt_tally *tally, gt_text *text)
{
    uint64_t index = ~tally->first_mismatch_inverted;
    size_t size = gt_type_size(comparison->type);
    const char *elements[] = {(const char *)comparison->actual +
                                  index / comparison->count * comparison->pitch +
                                  index % comparison->count * size,
                              (const char *)comparison->reference + index * size};
    gt_text_add(text, "differs in %llu of %" PRIu64 " elements; element %" PRIu64,
                tally->mismatches, comparison->count * comparison->rows, index);
    for (int i = 0; i < 2; i++) {
        union {
            uint64_t u64;
            uint32_t u32;
            uint16_t u16;
        } element = {0};
        GT_TRY(copy_to_host(session, &element, &(gt_region){(void *)elements[i], size, 1, size}));
        gt_text_add(text, i ? ", not " : " is ");
        uint64_t poison = gt_poison_bits(i ? GT_POISON : comparison->poison, (unsigned)size);
        if (comparison->poisoned && gt_load_bits(&element, (unsigned)size) == poison)
            gt_text_add(text, "unwritten");
        else
            write_element(comparison->type, &element, text);
    }
    return GRIDTUNE_OK;
}

/* So that what neither run wrote looks the same to the user's callback. */
static void align_poisons(const gt_comparison *comparison, char *actual, const char *reference)
{
    unsigned size = gt_type_size(comparison->type);
    for (uint64_t i = 0; i < comparison->count * comparison->rows; i++)
        if (gt_load_bits(actual + i * size, size) == gt_poison_bits(comparison->poison, size) &&
            gt_load_bits(reference + i * size, size) == gt_poison_bits(GT_POISON, size))
            memset(actual + i * size, GT_POISON, size);
}

static gridtune_status ask_callback(gt_session *session, const gt_guarded *guarded,
                                    const gt_comparison *comparison, bool *accepted)
{
    size_t bytes = guarded->region.row_bytes * guarded->region.rows;
    char *actual = malloc(bytes), *reference = malloc(bytes);
    gridtune_status status =
        actual && reference ? copy_to_host(session, actual, &guarded->region) : gt_no_memory();
    if (status == GRIDTUNE_OK)
        status = copy_to_host(session, reference, &guarded->reference.region);
    if (status == GRIDTUNE_OK) {
        if (comparison->poisoned && comparison->poison != GT_POISON)
            align_poisons(comparison, actual, reference);
        *accepted = guarded->buffer.compare(session->call->user, actual, reference,
                                            comparison->count * comparison->rows);
    }
    free(actual);
    free(reference);
    return status;
}

static gt_text start_difference(const gt_guarded *guarded, difference *found)
{
    gt_text text = gt_text_in(found->text, sizeof found->text);
    gt_text_add(&text, "buffer %zu (%s) ", guarded->index,
                gt_name_of(&gt_role_names, guarded->buffer.role));
    return text;
}

static gridtune_status check_values(gt_session *session, const gt_guarded *guarded,
                                    unsigned char poison, gt_tally *tally, difference *found)
{
    gt_comparison comparison = comparison_of(session, guarded, poison);
    GT_TRY(compare(session, &comparison, tally));
    bool accepted = tally->mismatches == 0;
    if (guarded->buffer.compare)
        GT_TRY(ask_callback(session, guarded, &comparison, &accepted));
    if (accepted)
        return GRIDTUNE_OK;
    gt_text text = start_difference(guarded, found);
    if (!guarded->buffer.compare)
        return describe_mismatch(session, &comparison, tally, &text);
    gt_text_add(&text, "is refused by its compare callback");
    return GRIDTUNE_OK;
}

static gridtune_status check_output(gt_session *session, unsigned char poison, difference *found)
{
    found->text[0] = '\0';
    for (size_t i = 0; i < session->guard.count && !found->text[0]; i++) {
        const gt_guarded *guarded = &session->guard.buffers[i];
        gt_tally tally;
        GT_TRY(check_values(session, guarded, poison, &tally, found));
        bool count_tells = poison != GT_POISON || !guarded->resembles_poison;
        if (!found->text[0] && !guarded->buffer.compare && count_tells &&
            tally.untouched != guarded->unwritten) {
            gt_text text = start_difference(guarded, found);
            gt_text_add(&text, "has %llu elements unwritten, not %" PRIu64, tally.untouched,
                        guarded->unwritten);
        }
    }
    return GRIDTUNE_OK;
}

static gridtune_status verify_under(gt_session *session, gt_trial *trial, unsigned char poison)
{
    if (trial->outcome == GT_TRIAL_MEASURED)
        GT_TRY(run_poisoned(session, trial, poison));
    if (trial->outcome != GT_TRIAL_MEASURED)
        return GRIDTUNE_OK;
    difference found;
    GT_TRY(check_output(session, poison, &found));
    if (found.text[0])
        gt_session_reject(session, trial, GT_TRIAL_WRONG, found.text);
    return GRIDTUNE_OK;
}

/* Twice, as one poison may be the right value of an element, and a race may be right by luck. */
gridtune_status gt_session_verify(gt_session *session, gt_trial *trial)
{
    if (session->guard.count == 0)
        return GRIDTUNE_OK;
    GT_TRY(verify_under(session, trial, GT_POISON));
    session->cuts_grids = true;
    gridtune_status status = verify_under(session, trial, GT_HIGH_POISON);
    session->cuts_grids = false;
    return status;
}

static gridtune_status run_baseline(gt_session *session, unsigned char poison)
{
    gt_trial baseline = gt_trial_of(session->options.space, &session->options.space->baseline);
    gridtune_status status = run_poisoned(session, &baseline, poison);
    if (status == GRIDTUNE_ERROR_DEVICE_FAULT)
        return gt_fail(status, "the baseline %s", gridtune_last_error());
    if (status == GRIDTUNE_OK && baseline.outcome != GT_TRIAL_MEASURED)
        return gt_fail(baseline.outcome == GT_TRIAL_ILLEGAL ? GRIDTUNE_ERROR_ILLEGAL
                                                            : GRIDTUNE_ERROR_CUDA,
                       "the baseline cannot launch: %s", baseline.reason ? baseline.reason : "");
    return status;
}

/* Tallies the baseline's output against its input, leaving out values from `ceiling` up. */
static gridtune_status measure_output(gt_session *session, gt_guarded *guarded, double ceiling,
                                      gt_tally *tally)
{
    gt_comparison with_input = comparison_of(session, guarded, GT_POISON);
    with_input.reference = guarded->snapshot.region.data;
    with_input.bitwise = true;
    with_input.ceiling = ceiling;
    GT_TRY(compare(session, &with_input, tally));
    if (tally->largest > 1e100 || (tally->largest > 0 && tally->largest < 1e-100)) {
        with_input.scale = 1 / fmax(tally->largest, 1e-300);
        GT_TRY(compare(session, &with_input, tally));
    }
    double count = fmax((double)tally->finite, 1);
    guarded->rms = sqrt(tally->sum_of_squares / count) / with_input.scale;
    guarded->rms_of_update = sqrt(tally->sum_of_squared_differences / count) / with_input.scale;
    return GRIDTUNE_OK;
}

/* One sentinel in the RMS would let any value pass. */
static gridtune_status leave_out_sentinels(gt_session *session, gt_guarded *guarded, double largest)
{
    double gap = guarded->buffer.type == GRIDTUNE_F64 ? SENTINEL_GAP * SENTINEL_GAP : SENTINEL_GAP;
    if (largest < SENTINEL_GAP)
        return GRIDTUNE_OK;
    gt_guarded without = *guarded;
    gt_tally tally;
    GT_TRY(measure_output(session, &without, largest, &tally));
    if (tally.largest > 0 && largest / gap > without.rms)
        *guarded = without;
    return GRIDTUNE_OK;
}

/* Keeps what the baseline has just written, and sets `informative` if it can tell candidates
 * apart. For now `unwritten` counts everything that holds the poison. */
static gridtune_status keep_reference(gt_session *session, gt_guarded *guarded, bool *informative)
{
    GT_TRY(gt_cuda(gt_gpu_copy(&guarded->reference.region, &guarded->region, session->call->stream),
                   "copy a buffer"));
    gt_tally tally;
    GT_TRY(measure_output(session, guarded, INFINITY, &tally));
    guarded->unwritten = tally.poison_left;
    if (tally.informative > 0 && (guarded->buffer.role != GRIDTUNE_INOUT || tally.mismatches > 0))
        *informative = true;
    return leave_out_sentinels(session, guarded, tally.largest);
}

static bool has_out(const gt_session *session)
{
    for (size_t i = 0; i < session->guard.count; i++)
        if (session->guard.buffers[i].buffer.role == GRIDTUNE_OUT)
            return true;
    return false;
}

/* The baseline has given two answers. Under the first poison again, it shows what they depend on.
 */
static gridtune_status diagnose(gt_session *session, const difference *under_other_poison)
{
    GT_TRY(run_baseline(session, GT_POISON));
    difference found = {""};
    gt_tally tally;
    for (size_t i = 0; i < session->guard.count && !found.text[0]; i++)
        GT_TRY(check_values(session, &session->guard.buffers[i], GT_POISON, &tally, &found));
    if (!found.text[0] && has_out(session))
        return gt_fail(GRIDTUNE_ERROR_UNDECLARED,
                       "the output depends on what an OUT buffer held before the launch: %s; "
                       "declare it INOUT or ZEROED",
                       under_other_poison->text);
    return gt_fail(GRIDTUNE_ERROR_UNDECLARED,
                   "the baseline disagrees with itself: %s; declare every buffer that it writes, "
                   "as INOUT if it reads it too, or if the order of its sums or outputs varies, %s",
                   found.text[0] ? found.text : under_other_poison->text,
                   session->options.space->flags & GRIDTUNE_BITWISE
                       ? "remove GRIDTUNE_BITWISE"
                       : "give the buffer a tolerance or a compare callback");
}

static gridtune_status confirm_reference(gt_session *session, bool *informative)
{
    GT_TRY(run_baseline(session, GT_FAINT_POISON));
    for (size_t i = 0; i < session->guard.count; i++) {
        gt_guarded *guarded = &session->guard.buffers[i];
        difference found = {""};
        gt_tally tally;
        GT_TRY(check_values(session, guarded, GT_FAINT_POISON, &tally, &found));
        if (found.text[0])
            return diagnose(session, &found);
        guarded->resembles_poison = tally.untouched < guarded->unwritten;
        guarded->unwritten = tally.untouched;
        *informative = *informative || guarded->resembles_poison;
    }
    if (!has_out(session))
        return GRIDTUNE_OK;
    difference found;
    GT_TRY(run_baseline(session, GT_HIGH_POISON));
    GT_TRY(check_output(session, GT_HIGH_POISON, &found));
    return found.text[0] ? diagnose(session, &found) : GRIDTUNE_OK;
}

gridtune_status gt_session_take_reference(gt_session *session, bool *verifiable)
{
    *verifiable = !(session->options.space->flags & GRIDTUNE_UNCHECKED);
    GT_TRY(gt_guard_allocate(&(gt_region){NULL, sizeof(gt_tally), 1, sizeof(gt_tally)},
                             &session->guard.tally));
    for (size_t i = 0; i < session->guard.count; i++)
        GT_TRY(gt_guard_allocate(&session->guard.buffers[i].region,
                                 &session->guard.buffers[i].reference));
    if (*verifiable && session->guard.count == 0)
        return gt_fail(GRIDTUNE_ERROR_UNDECLARED,
                       "every declared buffer is empty or SCRATCH, so nothing can be verified; "
                       "declare what the kernel writes, or set GRIDTUNE_UNCHECKED");

    bool informative = false;
    GT_TRY(run_baseline(session, GT_POISON));
    for (size_t i = 0; i < session->guard.count; i++)
        GT_TRY(keep_reference(session, &session->guard.buffers[i], &informative));
    GT_TRY(confirm_reference(session, &informative));
    if (*verifiable && !informative)
        return gt_fail(GRIDTUNE_ERROR_UNINFORMATIVE,
                       "the baseline leaves its buffers unchanged, all zero or all NaN, so a wrong "
                       "candidate would pass; the baseline stays. Tune once the inputs hold real "
                       "data, or set GRIDTUNE_UNCHECKED");
    return GRIDTUNE_OK;
}
