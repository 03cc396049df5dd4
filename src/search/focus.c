#include "search/focus.h"

#include "base/random.h"

#include <stdlib.h>

#define KNOWN_FAST 32 /* of the known members; the others show the model where it is slow */

bool gt_focus_init(gt_focus *focus, const gt_search_problem *problem, gt_ledger *ledger)
{
    uint32_t count = problem->candidate_count;
    *focus = (gt_focus){.problem = problem, .ledger = ledger, .random = problem->seed};
    focus->order = calloc(count, sizeof *focus->order);
    focus->distances = calloc(count, sizeof *focus->distances);
    if (!focus->order || !focus->distances || !gt_builds_init(&focus->builds, problem))
        return false;
    for (uint32_t c = 0; c < count; c++)
        focus->order[c] = c;
    gt_shuffle(&focus->random, focus->order, count);
    return true;
}

void gt_focus_free(gt_focus *focus)
{
    gt_builds_free(&focus->builds);
    free(focus->order);
    free(focus->distances);
}

size_t gt_focus_sweep(gt_focus *focus, uint32_t *batch, size_t most)
{
    size_t count = 0;
    for (; count < most && focus->swept < focus->ledger->count; focus->swept++)
        if (gt_ledger_claim(focus->ledger, focus->order[focus->swept]))
            batch[count++] = focus->order[focus->swept];
    return count;
}

static const uint16_t *row_of(const gt_search_problem *problem, uint32_t candidate)
{
    return problem->coordinates + candidate * problem->axis_count;
}

/* The number of axes on which two candidates differ. */
static uint8_t distance(const gt_search_problem *problem, uint32_t a, uint32_t b)
{
    uint8_t differing = 0;
    for (size_t axis = 0; axis < problem->axis_count; axis++)
        differing += row_of(problem, a)[axis] != row_of(problem, b)[axis];
    return differing;
}

size_t gt_adjacent(const gt_search_problem *problem, const gt_ledger *ledger, uint32_t centre,
                   uint32_t *candidates, size_t most)
{
    size_t count = 0;
    for (size_t turn = 0; turn < ledger->turns && count < most; turn++) {
        uint32_t c = ledger->history[turn];
        int steps = 0;
        for (size_t axis = 0; axis < problem->axis_count; axis++) {
            int apart = abs(row_of(problem, c)[axis] - row_of(problem, centre)[axis]);
            steps += problem->axes[axis].values ? apart : 2 * apart;
        }
        if (steps == 1 && gt_record_is_timed(&ledger->records[c]))
            candidates[count++] = c;
    }
    return count;
}

bool gt_focus_admits(const gt_focus *focus, uint32_t candidate)
{
    if (focus->ledger->records[candidate].claimed)
        return false;
    return focus->scope == GT_SCOPE_ALL ||
           gt_build_of(&focus->builds, candidate)->compiled == (focus->scope == GT_SCOPE_COMPILED);
}

/* When builds are being chosen, each one that is compiled is represented by its fastest candidate.
 * The many samples of the leader's build would otherwise crowd the others out. */
static bool informs_model(const gt_focus *focus, uint32_t candidate)
{
    return focus->ledger->records[candidate].claimed &&
           (focus->scope != GT_SCOPE_UNCOMPILED ||
            gt_build_of(&focus->builds, candidate)->fastest == candidate);
}

/* Keeps the members sorted, and drops the slowest beyond KNOWN_FAST. */
static void add_if_fast(gt_focus *focus, uint32_t candidate)
{
    const gt_record *records = focus->ledger->records;
    size_t place = focus->count;
    for (; place && records[candidate].log_time < records[focus->members[place - 1]].log_time;
         place--)
        focus->members[place] = focus->members[place - 1];
    focus->members[place] = candidate;
    focus->count += focus->count < KNOWN_FAST;
}

/* Returns how many of them, the first, are the fastest so far. */
static size_t add_known(gt_focus *focus)
{
    const gt_ledger *ledger = focus->ledger;
    focus->count = 0;
    for (uint32_t turn = 0; turn < ledger->turns; turn++) {
        uint32_t c = ledger->history[turn];
        if (gt_record_is_timed(&ledger->records[c]) && informs_model(focus, c))
            add_if_fast(focus, c);
    }
    size_t fast = focus->count;
    uint32_t start = gt_random_below(&focus->random, ledger->count);
    for (uint32_t i = 0; i < ledger->count && focus->count < GT_FOCUS_MAX_KNOWN; i++) {
        uint32_t c = focus->order[(start + i) % ledger->count];
        if (informs_model(focus, c) && !gt_lists(focus->members, fast, c))
            focus->members[focus->count++] = c;
    }
    focus->known = focus->count;
    return fast;
}

/* The fastest that has not been a centre yet, so that a search which is stuck moves on. */
static uint32_t choose_centre(const gt_focus *focus, size_t fast)
{
    for (size_t i = 0; i < fast; i++)
        if (!gt_lists(focus->centres, focus->fills, focus->members[i]))
            return focus->members[i];
    return GT_NO_CANDIDATE;
}

static void add_fresh(gt_focus *focus, uint32_t centre)
{
    uint32_t count = focus->ledger->count;
    size_t quotas[GT_SEARCH_MAX_AXES + 1] = {0}; /* by distance */
    for (uint32_t c = 0; c < count; c++) {
        focus->distances[c] = centre == GT_NO_CANDIDATE ? 0 : distance(focus->problem, c, centre);
        quotas[focus->distances[c]] += gt_focus_admits(focus, c);
    }

    /* Half of the room goes to the nearest, and half to any. */
    size_t any = GT_FOCUS_MAX_SLOTS - focus->count;
    size_t near = any / 2;
    for (size_t d = 0; d <= GT_SEARCH_MAX_AXES; d++) {
        quotas[d] = quotas[d] < near ? quotas[d] : near;
        near -= quotas[d];
        any -= quotas[d];
    }
    uint32_t start = gt_random_below(&focus->random, count);
    for (uint32_t i = 0; i < count && focus->count < GT_FOCUS_MAX_SLOTS; i++) {
        uint32_t c = focus->order[(start + i) % count];
        size_t *quota = quotas[focus->distances[c]] ? &quotas[focus->distances[c]] : &any;
        if (*quota && gt_focus_admits(focus, c)) {
            --*quota;
            focus->members[focus->count++] = c;
        }
    }
}

bool gt_focus_fill(gt_focus *focus, gt_scope scope)
{
    if (scope == GT_SCOPE_UNCOMPILED || scope != focus->scope)
        focus->fills = 0;
    focus->scope = scope;
    if (focus->fills == GT_FOCUS_MAX_FILLS)
        return false;
    uint32_t centre = choose_centre(focus, add_known(focus));
    focus->centres[focus->fills++] = centre;
    add_fresh(focus, centre);
    return true;
}
