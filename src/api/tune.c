/* gridtune_tune. */
#include "ranks/tune.h"
#include "base/clock.h"
#include "engine/record.h"
#include "kernel/lookup.h"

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

static void report(const gt_request *request, const gt_answer *answer)
{
    gridtune_result result = {.outcome = answer->outcome,
                              .elapsed_ms = gt_now_ms() - request->started_ms,
                              .tried = answer->tried,
                              .rejected = answer->rejected,
                              .launches = answer->launches};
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
    if (status == GRIDTUNE_OK && request.options.result)
        report(&request, &answer);
    return gt_logged(gt_kernel_logger(kernel), status);
}
