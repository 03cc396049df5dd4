/* The order of a search: the baseline and the seeds, exploration, retakes, heats and the final. */
#include "search/search.h"

#include "base/error.h"
#include "search/explore.h"
#include "search/race.h"
#include "search/retake.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Heats thin out a large field with samples that ranks can share, which keeps the final short. They
 * are held after an exhaustive pass, and after any other of HEATS_FROM candidates or more. */
#define HEATS_FROM 100
#define HEAT_SHARE 0.12    /* of the timed candidates may enter */
#define HEAT_WINDOW 0.12   /* in log time, from the leader */
#define HEAT_ALLOWANCE 0.6 /* samples for each timed candidate */
#define HEAT_DOUBT 2.25
#define HEAT_NEIGHBOURS 6
#define QUALIFIERS 2

#define FINALISTS 5
#define FINAL_WINDOW 0.06
#define FINAL_DOUBT 1.2
#define FINAL_ALLOWANCE 48
#define QUICK_ALLOWANCE 12
#define QUALIFIERS_ALLOWANCE 8
#define RECHECKED 7

typedef enum phase { OPENING, EXPLORING, RETAKING, HEATS, FINAL, OVER } phase;

struct gt_search {
    gt_search_problem problem;
    phase phase;
    uint32_t *batch;
    gt_ledger ledger;
    gt_explorer explorer;
    gt_retake retake;
    bool seeds_retried;
    gt_race race;        /* the heats or the final; it has no finalists before them */
    size_t heat_samples; /* in all heats so far */
    gt_verdict previous; /* stands during a recheck; before one, its winner is GT_NO_CANDIDATE */
};

gridtune_status gt_search_create(const gt_search_problem *problem, gt_search **search)
{
    *search = NULL;
    uint32_t count = problem->candidate_count;
    if (count == 0)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "there is no candidate to search");
    if (count > GRIDTUNE_MAX_CANDIDATES + 1 || problem->axis_count > GT_SEARCH_MAX_AXES)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE,
                       "the space has %u candidates on %zu axes, and the limits are %d and %d",
                       count, problem->axis_count, GRIDTUNE_MAX_CANDIDATES, GT_SEARCH_MAX_AXES);
    gt_search *made = calloc(1, sizeof *made);
    if (!made)
        return gt_no_memory();
    made->problem = *problem;
    if (problem->builds.parallel == 0)
        made->problem.builds.parallel = 1;
    made->previous.winner = GT_NO_CANDIDATE;
    made->batch = calloc(count + 2, sizeof *made->batch); /* see gt_retake_next */
    if (!made->batch || !gt_ledger_init(&made->ledger, count) ||
        !gt_explorer_init(&made->explorer, &made->problem, &made->ledger)) {
        gt_search_destroy(made);
        return gt_no_memory();
    }
    *search = made;
    return GRIDTUNE_OK;
}

void gt_search_destroy(gt_search *search)
{
    if (!search)
        return;
    gt_explorer_free(&search->explorer);
    gt_ledger_free(&search->ledger);
    free(search->batch);
    free(search);
}

static uint32_t standing_baseline(const gt_search *search)
{
    uint32_t baseline = search->problem.baseline;
    bool stands = baseline != GT_NO_CANDIDATE && !search->ledger.records[baseline].rejected;
    return stands ? baseline : GT_NO_CANDIDATE;
}

/* ---- Who races ------------------------------------------------------------------------------- */

typedef struct field {
    uint32_t entrants[GT_RACE_MAX_RUNNERS];
    size_t count;
} field;

static void enter(field *finalists, uint32_t candidate)
{
    if (candidate != GT_NO_CANDIDATE && !gt_lists(finalists->entrants, finalists->count, candidate))
        finalists->entrants[finalists->count++] = candidate;
}

/* The second fastest enters however far behind it is, in case the leader's sample was a fluke. */
static field contenders(gt_search *search, size_t most, double window)
{
    const gt_record *records = search->ledger.records;
    field finalists;
    finalists.count = gt_ledger_top(&search->ledger, finalists.entrants, most);
    while (finalists.count > 2 && records[finalists.entrants[finalists.count - 1]].log_time >
                                      records[finalists.entrants[0]].log_time + window)
        finalists.count--;
    return finalists;
}

static void start_heats(gt_search *search)
{
    const gt_ledger *ledger = &search->ledger;
    double most = fmin(GT_RACE_MAX_RUNNERS - HEAT_NEIGHBOURS, 4 + HEAT_SHARE * ledger->timed);
    field finalists = contenders(search, (size_t)most, HEAT_WINDOW);

    /* If an outlier hid the best candidate, it is most likely next to the leader. */
    uint32_t neighbours[HEAT_NEIGHBOURS];
    size_t count =
        gt_adjacent(&search->problem, ledger, finalists.entrants[0], neighbours, HEAT_NEIGHBOURS);
    for (size_t i = 0; i < count; i++)
        enter(&finalists, neighbours[i]);

    gt_race_rules rules = {GT_NO_CANDIDATE, (size_t)(HEAT_ALLOWANCE * ledger->timed), HEAT_DOUBT};
    gt_race_start(&search->race, ledger, finalists.entrants, finalists.count, rules);
    search->phase = HEATS;
}

static void start_final(gt_search *search, field *finalists, const gt_ledger *earlier,
                        size_t allowance)
{
    gt_race_rules rules = {standing_baseline(search), allowance, FINAL_DOUBT};
    enter(finalists, rules.baseline);
    gt_race_start(&search->race, earlier, finalists->entrants, finalists->count, rules);
    search->phase = FINAL;
}

/* A rejected leader brings the search back here, so heats recur only while they are cheap. */
static void finish_exploring(gt_search *search)
{
    gridtune_effort effort = search->problem.effort;
    uint32_t timed = search->ledger.timed;
    bool crowded = timed >= (effort == GRIDTUNE_EFFORT_EXHAUSTIVE ? FINALISTS : HEATS_FROM);
    if (timed == 0) {
        search->phase = OVER;
    } else if (crowded && search->heat_samples < timed) {
        start_heats(search);
    } else {
        field finalists = contenders(search, FINALISTS, FINAL_WINDOW);
        start_final(search, &finalists, &search->ledger,
                    effort == GRIDTUNE_EFFORT_QUICK ? QUICK_ALLOWANCE : FINAL_ALLOWANCE);
    }
}

static void finish_heats(gt_search *search)
{
    field finalists;
    finalists.count = gt_race_standings(&search->race, finalists.entrants, QUALIFIERS);
    start_final(search, &finalists, &search->ledger, QUALIFIERS_ALLOWANCE);
}

void gt_search_recheck(gt_search *search)
{
    if (search->phase != OVER || search->race.count == 0)
        return;
    search->previous = gt_search_verdict(search);
    field fastest = contenders(search, RECHECKED, INFINITY);
    field finalists = {.entrants = {gt_race_leader(&search->race)}, .count = 1};
    for (size_t i = 0; i < fastest.count; i++)
        enter(&finalists, fastest.entrants[i]);
    start_final(search, &finalists, NULL, FINAL_ALLOWANCE);
}

/* ---- Asking and telling ---------------------------------------------------------------------- */

static size_t list_opening(gt_search *search)
{
    size_t count = 0;
    uint32_t baseline = search->problem.baseline;
    if (baseline != GT_NO_CANDIDATE && gt_ledger_claim(&search->ledger, baseline))
        search->batch[count++] = baseline;
    for (size_t i = 0; i < search->problem.seed_count; i++)
        if (gt_ledger_claim(&search->ledger, search->problem.seeds[i]))
            search->batch[count++] = search->problem.seeds[i];
    return count;
}

/* A seed won once, so one slow sample is not enough to drop it. */
static size_t list_doubted_seeds(gt_search *search)
{
    const gt_ledger *ledger = &search->ledger;
    size_t count = 0;
    for (size_t i = 0; i < search->problem.seed_count && !search->seeds_retried; i++) {
        uint32_t seed = search->problem.seeds[i];
        const gt_record *record = &ledger->records[seed];
        if (gt_record_is_timed(record) && record->count == 1 && seed != search->problem.baseline &&
            record->log_time > gt_ledger_best_log_time(ledger) + FINAL_WINDOW &&
            !gt_lists(search->batch, count, seed))
            search->batch[count++] = seed;
    }
    search->seeds_retried = true;
    return count;
}

/* Second samples and rejections may have changed the leader, and so what to explore. */
static size_t finish_retakes(gt_search *search)
{
    size_t count = gt_explorer_next(&search->explorer, search->batch);
    if (count) {
        search->phase = EXPLORING;
        search->retake = (gt_retake){0};
    } else {
        finish_exploring(search);
    }
    return count;
}

gt_search_batch gt_search_ask(gt_search *search)
{
    size_t count = 0;
    if (search->phase == OPENING) {
        count = list_opening(search);
        search->phase = EXPLORING;
    }
    if (search->phase == EXPLORING && !count) {
        count = gt_explorer_next(&search->explorer, search->batch);
        if (!count)
            search->phase = RETAKING;
    }
    if (search->phase == RETAKING) {
        count = gt_retake_next(&search->retake, &search->ledger, search->batch);
        if (!count)
            count = list_doubted_seeds(search);
        if (!count)
            count = finish_retakes(search);
    }
    if (search->phase == HEATS) {
        count = gt_race_next(&search->race, search->batch);
        search->heat_samples += count;
        if (!count)
            finish_heats(search);
    }
    if (search->phase == FINAL) {
        count = gt_race_next(&search->race, search->batch);
        if (!count)
            search->phase = OVER;
    }
    return (gt_search_batch){search->batch, count, search->phase == FINAL};
}

void gt_search_tell(gt_search *search, uint32_t candidate, double time)
{
    if (!(time > 0 && isfinite(time)) || search->ledger.records[candidate].rejected)
        return;
    gt_ledger_add(&search->ledger, candidate, time);
    gt_race_tell(&search->race, candidate, time);
}

void gt_search_reject(gt_search *search, uint32_t candidate)
{
    gt_ledger_reject(&search->ledger, candidate);
    gt_race_reject(&search->race, candidate);
    if (candidate == search->previous.winner)
        search->previous.winner = GT_NO_CANDIDATE;
    if (search->race.count && gt_race_leader(&search->race) == candidate) {
        search->previous.winner = GT_NO_CANDIDATE;
        search->race.count = 0;
        search->phase = EXPLORING;
    }
}

/* ---- Results --------------------------------------------------------------------------------- */

uint32_t gt_search_leader(const gt_search *search)
{
    return search->race.count ? gt_race_leader(&search->race) : gt_ledger_fastest(&search->ledger);
}

gt_verdict gt_search_verdict(const gt_search *search)
{
    if (search->phase == FINAL && search->previous.winner != GT_NO_CANDIDATE)
        return search->previous;
    if (search->phase >= FINAL && search->race.count)
        return gt_race_verdict(&search->race);

    /* Without a final, only a gap that no clock ramp explains displaces the baseline. */
    const gt_record *records = search->ledger.records;
    uint32_t leader = gt_search_leader(search);
    uint32_t baseline = standing_baseline(search);
    if (leader == GT_NO_CANDIDATE || baseline == GT_NO_CANDIDATE)
        return (gt_verdict){leader, false};
    bool clear =
        records[baseline].count && records[baseline].log_time > records[leader].log_time + GT_RAMP;
    return (gt_verdict){clear ? leader : baseline, false};
}

gt_summary gt_search_summary(const gt_search *search, uint32_t candidate)
{
    double samples[GT_RACE_MAX_ROUNDS];
    const gt_finalist *finalist = gt_race_finalist(&search->race, candidate);
    if (finalist && finalist->count) {
        memcpy(samples, finalist->times, sizeof finalist->times);
        return gt_summarize(samples, finalist->count);
    }
    const gt_record *record = &search->ledger.records[candidate];
    memcpy(samples, record->samples, sizeof record->samples);
    return gt_summarize(samples, gt_record_kept(record));
}
