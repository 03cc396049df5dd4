#include "engine/compile_queue.h"

#include "search/pool.h"

static bool awaits_compiling(const gt_problem *problem, uint32_t candidate)
{
    return gt_problem_is_open(problem, candidate) &&
           gt_problem_build(problem, candidate)->state == GT_BUILD_PENDING;
}

static gt_search_batch take(gt_search_batch *rest, size_t count)
{
    gt_search_batch taken = {rest->candidates, count, rest->racing};
    rest->candidates += count;
    rest->count -= count;
    return taken;
}

/* Moves candidates from the front of the rest to the waiting ones, while a core is free for them.
 */
static void hold_back(gt_compile_queue *queue, const gt_problem *problem)
{
    while (queue->rest.count > 0 && awaits_compiling(problem, queue->rest.candidates[0]) &&
           queue->waiting_count < GT_MAX_WAITING) {
        uint32_t build = problem->notes[queue->rest.candidates[0]].build;
        if (!gt_contains(queue->builds, queue->build_count, build)) {
            if (queue->build_count == problem->options.provider->parallel)
                return;
            queue->builds[queue->build_count++] = build;
        }
        queue->waiting[queue->waiting_count++] = take(&queue->rest, 1).candidates[0];
    }
}

/* Takes in the builds that have ended, and makes a batch of their candidates. */
static gridtune_status release(gt_compile_queue *queue, gt_problem *problem,
                               const gridtune_call *call, gt_search_batch *batch)
{
    size_t kept = 0, released = 0;
    for (size_t i = 0; i < queue->build_count; i++) {
        uint32_t build = queue->builds[i];
        if (problem->options.provider->builds[build].state == GT_BUILD_PENDING)
            queue->builds[kept++] = build;
        else
            GT_TRY(gt_problem_admit(problem, build, call));
    }
    queue->build_count = kept;
    for (size_t i = 0; i < queue->waiting_count; i++) {
        uint32_t candidate = queue->waiting[i];
        if (gt_problem_build(problem, candidate)->state == GT_BUILD_PENDING)
            queue->waiting[i - released] = candidate;
        else
            queue->released[released++] = candidate;
    }
    queue->waiting_count -= released;
    *batch = (gt_search_batch){queue->released, released, false};
    return GRIDTUNE_OK;
}

static gt_search_batch ask(const gt_compile_queue *queue, gt_search *search)
{
    return queue->waiting_count ? gt_search_ask_ahead(search, queue->waiting, queue->waiting_count)
                                : gt_search_ask(search);
}

gridtune_status gt_compile_queue_next(gt_compile_queue *queue, gt_problem *problem,
                                      const gridtune_call *call, int (*cancel)(void *user),
                                      void *user, gt_search_batch *batch)
{
    gt_search_batch *rest = &queue->rest;
    hold_back(queue, problem);
    while (rest->count == 0 && (*rest = ask(queue, problem->search)).count > 0)
        hold_back(queue, problem);
    size_t ready = 0;
    while (ready < rest->count && !awaits_compiling(problem, rest->candidates[ready]))
        ready++;
    if (ready > 0 || queue->waiting_count == 0) {
        *batch = take(rest, ready);
        return GRIDTUNE_OK;
    }
    gt_provider *provider = problem->options.provider;
    GT_TRY(provider->compile(provider, queue->builds, queue->build_count, cancel, user));
    return release(queue, problem, call, batch);
}
