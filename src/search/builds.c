#include "search/builds.h"

#include <stdlib.h>

bool gt_builds_init(gt_builds *builds, const gt_search_problem *problem)
{
    *builds = (gt_builds){.of = problem->builds.of};
    if (!builds->of)
        return true;
    builds->records = calloc(problem->builds.count, sizeof *builds->records);
    if (!builds->records)
        return false;
    for (uint32_t c = 0; c < problem->candidate_count; c++)
        builds->count += builds->records[builds->of[c]].size++ == 0;
    return true;
}

void gt_builds_free(gt_builds *builds)
{
    free(builds->records);
}

void gt_builds_note(gt_builds *builds, const gt_history *history, uint32_t candidate)
{
    gt_build_record *build = &builds->records[builds->of[candidate]];
    if (!build->compiled)
        builds->available += build->size;
    if (!build->compiled ||
        history->records[candidate].log_time < history->records[build->fastest].log_time)
        build->fastest = candidate;
    build->compiled = true;
}

void gt_builds_set_waiting(gt_builds *builds, const uint32_t *candidates, size_t count)
{
    for (size_t i = 0; i < builds->waiting_count; i++)
        builds->records[builds->of[builds->waiting[i]]].is_waited_for = false;
    builds->waiting = candidates;
    builds->waiting_count = (uint32_t)count;
    builds->waited_for = builds->held_back = 0;
    for (size_t i = 0; i < count; i++) {
        gt_build_record *build = &builds->records[builds->of[candidates[i]]];
        if (!build->is_waited_for) {
            builds->waited_for++;
            builds->held_back += build->size;
        }
        builds->held_back--;
        build->is_waited_for = true;
    }
}

void gt_builds_update(gt_builds *builds, const gt_history *history)
{
    for (uint32_t i = 0; i < history->asked_count; i++)
        gt_builds_note(builds, history, history->asked[i]);
    builds->working = 0;
    for (uint32_t i = 0; i < history->asked_count; i++) {
        uint32_t c = history->asked[i];
        builds->working +=
            gt_build_of(builds, c)->fastest == c && gt_record_is_timed(&history->records[c]);
    }
}
