/* gridtune_tune: decides whether to search, alone or with other ranks, and serves the answer. */
#include "engine/offline.h"

#include "base/clock.h"
#include "base/input.h"
#include "kernel/lookup.h"
#include "ranks/exchange.h"
#include "trial/device_lock.h"

static const gt_settings *settings_of(const gt_request *request)
{
    return &request->kernel->tuner->settings;
}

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
    const gt_settings *settings = settings_of(request);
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
           settings_of(request)->mode == GRIDTUNE_MODE_OFF;
}

/* Says what is served, or in strict mode fails as a launch would. */
static gridtune_status skip(const gt_request *request, gt_answer *answer)
{
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    GT_TRY(gridtune_lookup(request->kernel, request->call, &plan));
    *answer = (gt_answer){.outcome = GRIDTUNE_OUTCOME_SKIPPED, .finding = {.config = *plan.config}};
    return GRIDTUNE_OK;
}

static bool is_enough(const gt_request *request, const gt_finding *known, gt_attempt attempt)
{
    gridtune_mode mode = settings_of(request)->mode;
    if (!known->effort)
        return false;
    if (mode == GRIDTUNE_MODE_CACHED)
        return known->state != GT_NOISY;
    /* A program that tunes at every step must not pay for the same unfinished or noisy search each
     * time. The next start tries again. */
    if (attempt.effort >= request->options.effort &&
        (attempt.outcome != GRIDTUNE_OUTCOME_UNFINISHED || request->options.budget_ms > 0))
        return true;
    return mode != GRIDTUNE_MODE_RETUNE && known->state == GT_FINAL &&
           known->effort >= request->options.effort &&
           (known->verified || (request->kernel->space.flags & GRIDTUNE_UNCHECKED));
}

static bool answer_from_memory(const gt_request *request, gt_answer *answer)
{
    static const gridtune_outcome outcomes[] = {[GT_FINAL] = GRIDTUNE_OUTCOME_CACHED,
                                                [GT_UNFINISHED] = GRIDTUNE_OUTCOME_UNFINISHED,
                                                [GT_NOISY] = GRIDTUNE_OUTCOME_NOISY};
    gt_attempt attempt;
    gt_finding known = gt_winners_finding(&request->kernel->winners, &request->key, &attempt);
    *answer = (gt_answer){.finding = known, .outcome = outcomes[known.state]};
    return is_enough(request, &known, attempt);
}

/* The answer ends up with whichever finding is served. */
static gridtune_status serve_answer(const gt_request *request, gt_answer *answer)
{
    gt_winners *winners = &request->kernel->winners;
    if (answer->bearing == GT_REPLACE)
        gt_winners_forget(winners, &request->key);
    if (answer->bearing != GT_KEEP)
        GT_TRY(gt_winners_offer(winners, &request->kernel->space, &request->key, &answer->finding));
    if (!answer->cancelled)
        gt_winners_note_attempt(winners, &request->key,
                                (gt_attempt){request->options.effort, answer->outcome});
    answer->finding = gt_winners_finding(winners, &request->key, NULL);
    /* A follower may know of a fault that its leader does not. */
    if (!answer->finding.effort)
        answer->outcome = GRIDTUNE_OUTCOME_SKIPPED;
    return GRIDTUNE_OK;
}

static void log_answer(const gt_request *request, const gt_answer *answer)
{
    const gridtune_kernel *kernel = request->kernel;
    const gt_finding *finding = &answer->finding;
    gt_config_text text;
    if (answer->outcome == GRIDTUNE_OUTCOME_NOISY)
        gt_log(gt_kernel_logger(kernel), GRIDTUNE_LOG_WARNING,
               "%s: the timings are too noisy to separate the candidates (is the GPU busy?); "
               "%s stays, and this search is not kept as final",
               kernel->identity.kernel,
               finding->state == GT_NOISY ? "the baseline" : "the earlier winner");
    gt_log(
        gt_kernel_logger(kernel), GRIDTUNE_LOG_INFO,
        "%s: %s after %llu of %llu candidates in %.1f ms: %s takes %.4g ms, the baseline %.4g ms",
        kernel->identity.kernel, gridtune_outcome_name(answer->outcome),
        (unsigned long long)answer->tried, (unsigned long long)finding->candidates,
        gt_now_ms() - request->started_ms, gt_config_write(&kernel->space, &finding->config, &text),
        finding->time_ms, finding->baseline_ms);
}

/* With the device's turn. Another thread or process may have tuned the key in the meantime. */
static gridtune_status reread_or_search(gt_request *request, gt_answer *answer)
{
    if (answer_from_memory(request, answer))
        return GRIDTUNE_OK;
    GT_TRY(gt_store_reread(request->kernel, &request->key, &request->seeds));
    if (answer_from_memory(request, answer))
        return GRIDTUNE_OK;
    if (settings_of(request)->mode == GRIDTUNE_MODE_CACHED) {
        answer->outcome = GRIDTUNE_OUTCOME_SKIPPED;
        return GRIDTUNE_OK;
    }
    GT_TRY(gt_job_run(request, answer));
    GT_TRY(serve_answer(request, answer));
    log_answer(request, answer);
    return GRIDTUNE_OK;
}

static gridtune_status tune_alone(gt_request *request, gt_answer *answer)
{
    if (answer_from_memory(request, answer))
        return GRIDTUNE_OK;
    GT_TRY(gt_device_lock(request->kernel->device->ordinal));
    /* The wait for other tunes is not this one's to pay from its budget. */
    request->started_ms = gt_now_ms();
    gridtune_status status = reread_or_search(request, answer);
    gt_device_unlock(request->kernel->device->ordinal);
    return status;
}

static gridtune_status lead(gt_request *request, gt_answer *answer)
{
    gridtune_status status = tune_alone(request, answer);
    gridtune_status told = gt_crew_dismiss(request->crew, status, answer, sizeof *answer);
    return status == GRIDTUNE_OK ? told : status;
}

/* Whatever went wrong on this rank, it serves what the group serves. */
static gridtune_status follow(gt_request *request, gt_answer *answer)
{
    gridtune_status own;
    GT_TRY(gt_crew_work(request->crew, &own, answer, sizeof *answer));
    if (answer->outcome != GRIDTUNE_OUTCOME_SKIPPED) {
        answer->bearing = GT_REPLACE;
        GT_TRY(serve_answer(request, answer));
    }
    return own;
}

/* The status is the team's; `own` is how this rank's tune went, if it has one. */
static gridtune_status work_in_shifts(gt_request *request, const gridtune_team *team,
                                      gridtune_status *own, gt_answer *answer)
{
    enum { OFF_DUTY = 0 };
    gt_schedule schedule;
    GT_TRY(
        gt_schedule_draw(team, request->crew ? request->kernel : NULL, request->call, &schedule));
    for (int shift = 0; shift < schedule.shifts; shift++) {
        bool on_duty = request->crew && shift == schedule.shift;
        GT_TRY(gt_team_regroup(team, on_duty ? schedule.leader + 1 : OFF_DUTY));
        if (!on_duty)
            continue;
        gt_crew_assign(request->crew, &schedule);
        *own = schedule.leader == team->rank ? lead(request, answer) : follow(request, answer);
    }
    /* A rank that went back to its program now would disturb those still timing on its GPU. */
    return gt_team_regroup(team, OFF_DUTY);
}

/* A rank that has failed, or has nothing to tune, still shows up, so that none waits for it. */
static gridtune_status tune_together(gt_request *request, const gridtune_team *team,
                                     gridtune_status own, gt_answer *answer)
{
    GT_TRY(gt_team_check(team));
    if (own == GRIDTUNE_OK && !has_nothing_to_tune(request))
        own = gt_crew_new(team, request->kernel, request->call, &request->crew);
    gridtune_status status = work_in_shifts(request, team, &own, answer);
    gt_crew_free(request->crew);
    return status == GRIDTUNE_OK ? own : status;
}

gridtune_status gridtune_tune(gridtune_kernel *kernel, const gridtune_call *call,
                              const gridtune_tune_options *options)
{
    gt_request request = {.started_ms = gt_now_ms()};
    gt_answer answer = {.outcome = GRIDTUNE_OUTCOME_SKIPPED};
    gridtune_status status = make_request(&request, kernel, call, options);
    if (gt_is_sized(options) && options->team)
        status = tune_together(&request, options->team, status, &answer);
    else if (status == GRIDTUNE_OK && !has_nothing_to_tune(&request))
        status = tune_alone(&request, &answer);
    if (!kernel)
        return status;

    status = gt_about(kernel->identity.kernel, status);
    if (status == GRIDTUNE_OK && answer.outcome == GRIDTUNE_OUTCOME_SKIPPED)
        status = skip(&request, &answer);
    gridtune_result *result = request.options.result;
    if (status == GRIDTUNE_OK && result) {
        gridtune_result whole = gt_answer_result(&request, &answer);
        gt_copy_out(result, &whole);
    }
    return gt_logged(gt_kernel_logger(kernel), status);
}
