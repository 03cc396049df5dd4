/* gridtune_measure: times configurations that the program names. */
#include "base/input.h"
#include "base/random.h"
#include "base/stats.h"
#include "handle/lookup.h"
#include "trial/device_lock.h"
#include "trial/session.h"

enum { MAX_SAMPLES = 100000000 };

typedef struct measuring {
    gt_heap heap;
    size_t count;
    unsigned samples;
    gt_trial *trials;
    double *times_ms; /* a row for each trial */
} measuring;

static gridtune_status describe(gridtune_kernel *kernel, const gridtune_call *call,
                                gridtune_timing *timing, gt_trial *trial)
{
    gt_shape shape;
    GT_TRY(gt_check_sized(timing, "GRIDTUNE_TIMING_INIT"));
    GT_TRY(gt_kernel_shape(kernel, &timing->config, &shape));
    *trial = gt_trial_of(&kernel->space, &shape.config);
    gridtune_plan plan = {.struct_size = sizeof plan, .origin = GRIDTUNE_ORIGIN_TRIAL};
    timing->status = gt_plan_exactly(kernel, &shape, call, &plan);
    timing->registers = shape.variant->limits.registers;
    timing->local_bytes = shape.variant->limits.local_bytes;
    timing->occupancy = timing->time_ms = timing->spread = 0;
    if (timing->status == GRIDTUNE_OK)
        timing->occupancy = gt_plan_occupancy(&kernel->space, &shape, &plan);
    else
        trial->outcome = GT_TRIAL_ILLEGAL;
    return GRIDTUNE_OK;
}

static gridtune_status run_rounds(measuring *state, gt_session *session, uint64_t seed)
{
    uint32_t *order = gt_heap_array(&state->heap, state->count, sizeof *order);
    gt_trial **round = gt_heap_array(&state->heap, state->count, sizeof(gt_trial *));
    double *round_ms = gt_heap_array(&state->heap, state->count, sizeof *round_ms);
    if (!order || !round || !round_ms)
        return gt_no_memory();
    for (uint32_t i = 0; i < state->count; i++)
        order[i] = i;
    for (unsigned sample = 0; sample < state->samples; sample++) {
        gt_shuffle(&seed, order, state->count);
        for (size_t i = 0; i < state->count; i++)
            round[i] = &state->trials[order[i]];
        GT_TRY(gt_session_sample(session, round, state->count, round_ms));
        for (size_t i = 0; i < state->count; i++)
            state->times_ms[(size_t)order[i] * state->samples + sample] = round_ms[i];
    }
    return GRIDTUNE_OK;
}

static void report(const measuring *state, size_t index, gridtune_timing *timing)
{
    if (state->trials[index].outcome != GT_TRIAL_MEASURED) {
        timing->status = GRIDTUNE_ERROR_ILLEGAL;
        return;
    }
    double *row = &state->times_ms[index * state->samples];
    if (timing->samples_ms)
        memcpy(timing->samples_ms, row, state->samples * sizeof *row);
    gt_summary summary = gt_summarize(row, state->samples);
    timing->time_ms = summary.median;
    timing->spread = summary.spread;
}

static gridtune_status measure(measuring *state, gridtune_kernel *kernel, const gridtune_call *call,
                               gridtune_timing *timings)
{
    state->trials = gt_heap_array(&state->heap, state->count, sizeof *state->trials);
    state->times_ms = gt_heap_array(&state->heap, state->count * state->samples, sizeof(double));
    if (!state->trials || !state->times_ms)
        return gt_no_memory();
    for (size_t i = 0; i < state->count; i++)
        GT_TRY(describe(kernel, call, gt_element(timings, i), &state->trials[i]));
    if (state->samples == 0 || state->count == 0)
        return GRIDTUNE_OK;

    GT_TRY(gt_device_lock(kernel->device->ordinal));
    gt_session *session;
    gridtune_status status = gt_session_open(&kernel->trial_options, call, &session);
    if (status == GRIDTUNE_OK)
        status =
            gt_session_close(session, run_rounds(state, session, kernel->tuner->settings.seed));
    gt_device_unlock(kernel->device->ordinal);
    for (size_t i = 0; status == GRIDTUNE_OK && i < state->count; i++)
        report(state, i, gt_element(timings, i));
    return gt_about(kernel->identity.kernel, status);
}

gridtune_status gridtune_measure(gridtune_kernel *kernel, const gridtune_call *call,
                                 gridtune_timing *timings, size_t count, unsigned samples)
{
    GT_TRY(gt_check_call(kernel, call));
    if (count)
        GT_TRY(gt_check_given(timings));
    if (gt_call_is_empty(call))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "an empty extent has nothing to measure");
    if (count > MAX_SAMPLES / (samples ? samples : 1))
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "one call takes at most %d samples in all",
                       MAX_SAMPLES);
    measuring state = {.count = count, .samples = samples};
    gridtune_status status = measure(&state, kernel, call, timings);
    gt_heap_free(&state.heap);
    return status;
}
