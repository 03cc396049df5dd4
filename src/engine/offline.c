#include "engine/offline.h"

#include "base/clock.h"
#include "engine/advice.h"
#include "engine/baseline.h"
#include "engine/checks.h"
#include "engine/record.h"
#include "engine/trials.h"
#include "handle/source.h"
#include "trial/device_lock.h"

#include <stdio.h>

static bool is_enough(const gt_request *request, const gt_finding *known, gt_attempt attempt)
{
    gridtune_mode mode = request->kernel->tuner->settings.mode;
    if (!known->effort)
        return false;
    if (mode == GRIDTUNE_MODE_CACHED)
        return known->state != GT_NOISY;
    /* A program that tunes at every step must not pay for the same unfinished or noisy search each
     * time. The next start tries again. */
    if (attempt.effort >= request->options.effort &&
        (attempt.outcome != GRIDTUNE_OUTCOME_UNFINISHED || request->options.budget_ms > 0))
        return true;
    return mode != GRIDTUNE_MODE_RETUNE &&
           gt_is_settled(known->state, known->effort, request->options.effort) &&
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
    if (!is_enough(request, &known, attempt))
        return false;
    gt_warn_of_other_buffers(request->kernel, request->call, &known);
    return true;
}

gridtune_status gt_serve_answer(const gt_request *request, gt_answer *answer)
{
    gt_winners *winners = &request->kernel->winners;
    if (answer->replacement == GT_REPLACE)
        gt_winners_forget(winners, &request->key);
    if (answer->replacement != GT_KEEP)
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
    char cold[GT_MESSAGE_SIZE] = "";
    if (finding->cold.winner_ms > 0)
        snprintf(cold, sizeof cold, "; in a cold L2 cache, %.4g ms and %.4g ms",
                 finding->cold.winner_ms, finding->cold.baseline_ms);
    gt_log(
        gt_kernel_logger(kernel), GRIDTUNE_LOG_INFO,
        "%s: %s after %llu of %llu candidates in %.1f ms: %s takes %.4g ms, the baseline %.4g ms%s",
        kernel->identity.kernel, gridtune_outcome_name(answer->outcome),
        (unsigned long long)answer->tried, (unsigned long long)finding->candidates,
        gt_now_ms() - request->started_ms, gt_config_write(&kernel->space, &finding->config, &text),
        finding->time_ms, finding->baseline_ms, cold);
}

static int poll_cancel(void *user)
{
    const gridtune_tune_options *options = user;
    return options->cancel(options->user);
}

static void report_progress(void *user, const gt_loop *loop)
{
    const gridtune_tune_options *options = user;
    gridtune_result so_far = gt_loop_result(loop);
    options->progress(options->user, &so_far);
}

/* What this search has shown of the winner that the key had before it. */
static gt_replacement replacement_of(const gt_request *request, const gt_loop *loop)
{
    const gt_problem *problem = loop->problem;
    gt_finding known = gt_winners_finding(&request->kernel->winners, &request->key, NULL);
    uint32_t earlier = known.effort ? gt_problem_find(problem, 0, &known.config) : GT_NO_CANDIDATE;
    if (earlier == GT_NO_CANDIDATE || earlier == GT_BASELINE || earlier == loop->winner)
        return GT_REPLACE_IF_BETTER;
    if (!gt_problem_is_open(problem, earlier))
        return GT_REPLACE;
    bool has_lost = problem->notes[earlier].tried &&
                    gt_median_of(problem, loop->winner) < gt_median_of(problem, earlier);
    return loop->state == GT_FINAL || has_lost ? GT_REPLACE_IF_BETTER : GT_KEEP;
}

static gt_answer answer_of(const gt_request *request, const gt_loop *loop, gt_cold_times cold)
{
    gridtune_result result = gt_loop_result(loop);
    gt_finding finding = gt_loop_finding(loop);
    finding.cold = cold;
    finding.declared_bytes = gt_declared_bytes(request->call);
    return (gt_answer){.finding = finding,
                       .replacement = replacement_of(request, loop),
                       .outcome = result.outcome,
                       .cancelled = loop->cancelled,
                       .tried = result.tried,
                       .rejected = result.rejected,
                       .launches = result.launches};
}

static gridtune_status note_wrong(gridtune_kernel *kernel, const gt_problem *problem)
{
    for (uint32_t i = GT_BASELINE + 1; i < problem->listed; i++)
        if (problem->trials[i].outcome == GT_TRIAL_WRONG)
            GT_TRY(gt_winners_add_wrong(&kernel->winners, &problem->trials[i].config));
    return GRIDTUNE_OK;
}

static gridtune_status deliver_record(const gt_request *request, gt_problem *problem,
                                      const gt_answer *answer)
{
    bool stores = answer->replacement != GT_KEEP && gt_kernel_is_writable(request->kernel);
    if (!stores && !request->options.trial)
        return GRIDTUNE_OK;
    gt_winner_record record;
    GT_TRY(gt_record_build(problem, GT_BASELINE, &answer->finding,
                           gt_now_ms() - request->started_ms, &problem->heap, &record));
    record.identity = request->kernel->identity;
    gt_report_trials(&request->options, &record);
    return stores
               ? gt_kernel_put_winner(request->kernel, &record, answer->replacement == GT_REPLACE)
               : GRIDTUNE_OK;
}

static gridtune_status search(gt_request *request, const gt_seeds *seeds, gt_answer *answer)
{
    gridtune_tune_options *options = &request->options;
    gt_local_runner local = gt_local_runner_of(&request->kernel->trial_options, request->call);
    gt_problem problem;
    gt_cold_times cold = {0};
    gt_loop loop = {.problem = &problem,
                    .runner = request->runner ? request->runner : &local.runner,
                    .call = request->call,
                    .started_ms = request->started_ms,
                    .budget_ms = options->budget_ms,
                    .cancel = options->cancel ? poll_cancel : NULL,
                    .progress = options->progress ? report_progress : NULL,
                    .user = options};
    gt_problem_options asked = {
        .effort = options->effort, .budget_ms = options->budget_ms, .seeds = *seeds};
    gridtune_status status = gt_problem_of_kernel(&problem, request->kernel, request->call, asked);
    if (status == GRIDTUNE_OK) {
        status = gt_loop_run(&loop);
        if (status == GRIDTUNE_OK)
            status = gt_time_cold(&loop, GT_BASELINE, &cold);
        gt_store_faults_of(&problem, 0, request->kernel);
    }
    /* The program's data is put back before anything waits for the cache. */
    status = loop.runner->finish(loop.runner, status);
    if (status == GRIDTUNE_OK)
        status = note_wrong(request->kernel, &problem);
    if (status == GRIDTUNE_OK) {
        gt_advise_on_wrong(&problem);
        *answer = answer_of(request, &loop, cold);
        status = deliver_record(request, &problem, answer);
    }
    gt_problem_free(&problem);
    return status;
}

static gridtune_status search_builds(gt_request *request, const gt_seeds *seeds, gt_answer *answer)
{
    const gt_source_builds *builds = request->kernel->builds;
    gt_source_lock(request->kernel);
    uint64_t before = builds ? builds->compiles : 0;
    gridtune_status status = search(request, seeds, answer);
    request->compiled = builds ? builds->compiles - before : 0;
    request->has_searched = true;
    gt_source_unlock(request->kernel);
    return status;
}

/* Under the device's lock. Another thread or process may have tuned the key in the meantime. */
static gridtune_status reread_or_search(gt_request *request, gt_answer *answer)
{
    if (answer_from_memory(request, answer))
        return GRIDTUNE_OK;
    gt_seeds seeds = {0};
    GT_TRY(gt_kernel_reread(request->kernel, &request->key, &seeds));
    if (answer_from_memory(request, answer))
        return GRIDTUNE_OK;
    if (request->kernel->tuner->settings.mode == GRIDTUNE_MODE_CACHED) {
        answer->outcome = GRIDTUNE_OUTCOME_SKIPPED;
        return GRIDTUNE_OK;
    }
    GT_TRY(search_builds(request, &seeds, answer));
    GT_TRY(gt_serve_answer(request, answer));
    log_answer(request, answer);
    return GRIDTUNE_OK;
}

gridtune_status gt_tune(gt_request *request, gt_answer *answer)
{
    if (answer_from_memory(request, answer))
        return GRIDTUNE_OK;
    GT_TRY(gt_device_lock(request->kernel->device->ordinal));
    /* The wait for other tunes does not count against the budget. */
    request->started_ms = gt_now_ms();
    gridtune_status status = reread_or_search(request, answer);
    gt_device_unlock(request->kernel->device->ordinal);
    return status;
}
