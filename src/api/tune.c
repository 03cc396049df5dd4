/* gridtune_tune. */
#include "engine/ranks/tune.h"

#include "base/clock.h"
#include "derive/handle.h"
#include "derive/live.h"
#include "engine/record.h"
#include "engine/trials.h"
#include "handle/lookup.h"
#include "trial/device_lock.h"

static gridtune_status make_request(gt_request *request, gridtune_kernel *kernel,
                                    const gridtune_call *call, const gridtune_tune_options *options)
{
    GT_TRY(gt_check_call(kernel, call));
    if (options) {
        GT_TRY(gt_check_sized(options, "GRIDTUNE_TUNE_OPTIONS_INIT"));
        GT_TRY(gt_check_effort(options->effort, options->budget_ms));
        if (options->result)
            GT_TRY(gt_check_sized(options->result, "GRIDTUNE_RESULT_INIT"));
        gt_copy_in(&request->options, options);
    }
    if (kernel->builds && request->options.team)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "a kernel from source cannot be tuned by a team");
    request->kernel = kernel;
    request->call = call;
    const gt_settings *settings = &kernel->tuner->settings;
    if (settings->effort_is_forced || !request->options.effort)
        request->options.effort = settings->effort;
    if (settings->budget_is_forced || request->options.budget_ms == 0)
        request->options.budget_ms = settings->budget_ms;
    if (!gt_call_is_empty(call))
        request->key = gt_key_of(call->extent, call->keys);
    return kernel->checks_device ? gt_check_device(kernel->device->ordinal) : GRIDTUNE_OK;
}

static bool has_nothing_to_tune(const gt_request *request)
{
    return gt_call_is_empty(request->call) || request->kernel->pin ||
           request->kernel->tuner->settings.mode == GRIDTUNE_MODE_OFF;
}

/* Says what is served, or in strict mode fails as a launch would. */
static gridtune_status skip(const gt_request *request, gt_answer *answer)
{
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    GT_TRY(gridtune_lookup(request->kernel, request->call, &plan));
    *answer = (gt_answer){.outcome = GRIDTUNE_OUTCOME_SKIPPED, .finding = {.config = *plan.config}};
    return GRIDTUNE_OK;
}

/* From the launch that is now served. Gives the time of the derived variant that replaces it, or 0.
 * Ranks only load what is stored, as their workers would time on one GPU at once. */
static double derive(const gt_request *request)
{
    gridtune_kernel *kernel = request->kernel;
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    gt_launch launch;
    gt_derived_entry *entry = gt_lookup(kernel, request->call, &plan) == GRIDTUNE_OK
                                  ? gt_derived_entry_for(kernel, request->call, &plan, &launch)
                                  : NULL;
    if (entry && !request->options.team && gt_derive_may_be_due(entry) &&
        gt_device_lock(kernel->device->ordinal) == GRIDTUNE_OK) {
        gt_derive_live(entry, &launch, kernel->space.flags & GT_TRIAL_FLAGS, &request->options);
        gt_device_unlock(kernel->device->ordinal);
    }
    const gt_derived_winner *winner = entry ? entry->winner : NULL;
    bool has_code = winner && (winner->variants[GT_SPECIALISED] || winner->variants[GT_GENERAL]);
    return has_code ? winner->record.winners->time_ms : 0;
}

static void report(const gt_request *request, const gt_answer *answer, double derived_ms)
{
    gridtune_result result = {.outcome = answer->outcome,
                              .elapsed_ms = gt_now_ms() - request->started_ms,
                              .tried = answer->tried,
                              .rejected = answer->rejected,
                              .launches = answer->launches,
                              .derived_ms = derived_ms,
                              .compiled = request->compiled};
    gt_result_describe(&result, &answer->finding);
    gt_copy_out(request->options.result, &result);
}

gridtune_status gridtune_tune(gridtune_kernel *kernel, const gridtune_call *call,
                              const gridtune_tune_options *options)
{
    gt_request request = {.started_ms = gt_now_ms()};
    gt_answer answer = {.outcome = GRIDTUNE_OUTCOME_SKIPPED};
    gridtune_status status = make_request(&request, kernel, call, options);
    bool tunes = status == GRIDTUNE_OK && !has_nothing_to_tune(&request);
    if (gt_is_sized(options) && options->team)
        status = gt_tune_together(tunes ? &request : NULL, options->team, status, &answer);
    else if (tunes)
        status = gt_tune(&request, &answer);
    if (!kernel)
        return status;

    status = gt_about(kernel->identity.kernel, status);
    if (status == GRIDTUNE_OK && answer.outcome == GRIDTUNE_OUTCOME_SKIPPED)
        status = skip(&request, &answer);
    else if (status == GRIDTUNE_OK && !request.has_searched)
        status =
            gt_report_stored_trials(&request.options, kernel, &request.key, &answer.finding.config);
    bool derives = status == GRIDTUNE_OK && tunes && !answer.cancelled &&
                   (kernel->space.flags & GRIDTUNE_DERIVE);
    double derived_ms = derives ? derive(&request) : 0;
    if (status == GRIDTUNE_OK && request.options.result)
        report(&request, &answer, derived_ms);
    return gt_logged(gt_kernel_logger(kernel), status);
}
