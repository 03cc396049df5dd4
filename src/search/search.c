/* The stages of a search: baseline and seeds, exploration, resampling, screening, the final. */
#include "search/search.h"

#include "base/error.h"
#include "search/explore.h"
#include "search/race.h"
#include "search/resample.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In log time: a candidate this far behind the leader does not race. */
#define WINDOW 0.12

/* Screening is a race of many candidates, whose samples ranks can share. It keeps the final short,
 * and runs after an exhaustive pass, and after a default one of SCREENING_FROM candidates or more.
 */
#define SCREENING_FROM 100
#define SCREENING_SHARE 0.12  /* of the timed candidates may enter */
#define SCREENING_SAMPLES 0.6 /* for each timed candidate */
#define SCREENING_DROP_ERRORS 2.25
#define SCREENING_NEIGHBOURS 6
#define QUALIFIERS 2 /* go on to the final */

/* The SAMPLES are the most that a race spends on near-ties. */
#define FINALISTS 5
#define FINAL_DROP_ERRORS 1.1
#define FINAL_SAMPLES 48
#define QUICK_SAMPLES 12
#define QUALIFIERS_SAMPLES 8
#define RECHECKED 7 /* candidates that gt_search_recheck races */

typedef enum phase { OPENING, EXPLORING, RESAMPLING, SCREENING, FINAL, OVER } phase;

struct gt_search {
    gt_search_problem problem;
    phase phase;
    uint32_t *batch;
    gt_history history;
    gt_explorer explorer;
    gt_resample resample;
    bool seeds_retried;
    gt_race race;             /* the screening or the final; empty before them */
    size_t screening_samples; /* in all screenings so far */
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
    made->batch = calloc(count + 2, sizeof *made->batch); /* see gt_resample_next */
    if (!made->batch || !gt_history_init(&made->history, count) ||
        !gt_explorer_init(&made->explorer, &made->problem, &made->history)) {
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
    gt_history_free(&search->history);
    free(search->batch);
    free(search);
}

static uint32_t standing_baseline(const gt_search *search)
{
    uint32_t baseline = search->problem.baseline;
    bool stands = baseline != GT_NO_CANDIDATE && !search->history.records[baseline].rejected;
    return stands ? baseline : GT_NO_CANDIDATE;
}

/* ---- Who races ------------------------------------------------------------------------------- */

typedef struct shortlist {
    uint32_t entrants[GT_RACE_MAX_FINALISTS];
    size_t count;
} shortlist;

static void enter(shortlist *finalists, uint32_t candidate)
{
    if (candidate != GT_NO_CANDIDATE &&
        !gt_contains(finalists->entrants, finalists->count, candidate))
        finalists->entrants[finalists->count++] = candidate;
}

/* The second fastest enters however far behind it is, in case the leader's sample was a fluke. */
static shortlist contenders(gt_search *search, size_t most, double window)
{
    const gt_record *records = search->history.records;
    shortlist finalists;
    finalists.count = gt_history_top(&search->history, finalists.entrants, most);
    while (finalists.count > 2 && records[finalists.entrants[finalists.count - 1]].log_time >
                                      records[finalists.entrants[0]].log_time + window)
        finalists.count--;
    return finalists;
}

static void start_screening(gt_search *search)
{
    const gt_history *history = &search->history;
    double most =
        fmin(GT_RACE_MAX_FINALISTS - SCREENING_NEIGHBOURS, 4 + SCREENING_SHARE * history->timed);
    shortlist finalists = contenders(search, (size_t)most, WINDOW);

    /* If an outlier hid the best candidate, it is most likely next to the leader. */
    uint32_t neighbours[SCREENING_NEIGHBOURS];
    size_t count = gt_adjacent(&search->problem, history, finalists.entrants[0], neighbours,
                               SCREENING_NEIGHBOURS);
    for (size_t i = 0; i < count; i++)
        enter(&finalists, neighbours[i]);

    gt_race_rules rules = {GT_NO_CANDIDATE, (size_t)(SCREENING_SAMPLES * history->timed),
                           SCREENING_DROP_ERRORS};
    gt_race_start(&search->race, history, finalists.entrants, finalists.count, rules);
    search->phase = SCREENING;
}

static void start_final(gt_search *search, shortlist *finalists, const gt_history *earlier,
                        size_t most_samples)
{
    gt_race_rules rules = {standing_baseline(search), most_samples, FINAL_DROP_ERRORS};
    enter(finalists, rules.baseline);
    gt_race_start(&search->race, earlier, finalists->entrants, finalists->count, rules);
    search->phase = FINAL;
}

/* A rejected leader brings the search back here, so screening recurs only while it is cheap. */
static void finish_exploring(gt_search *search)
{
    gridtune_effort effort = search->problem.effort;
    uint32_t timed = search->history.timed;
    bool crowded = effort != GRIDTUNE_EFFORT_QUICK &&
                   timed >= (effort == GRIDTUNE_EFFORT_EXHAUSTIVE ? FINALISTS : SCREENING_FROM);
    if (timed == 0) {
        search->phase = OVER;
    } else if (crowded && search->screening_samples < timed) {
        start_screening(search);
    } else {
        shortlist finalists = contenders(search, FINALISTS, WINDOW);
        start_final(search, &finalists, &search->history,
                    effort == GRIDTUNE_EFFORT_QUICK ? QUICK_SAMPLES : FINAL_SAMPLES);
    }
}

static void finish_screening(gt_search *search)
{
    shortlist finalists;
    finalists.count = gt_race_standings(&search->race, finalists.entrants, QUALIFIERS);
    start_final(search, &finalists, &search->history, QUALIFIERS_SAMPLES);
}

void gt_search_recheck(gt_search *search)
{
    if (search->phase != OVER || search->race.count == 0)
        return;
    search->previous = gt_search_verdict(search);
    shortlist fastest = contenders(search, RECHECKED, INFINITY);
    shortlist finalists = {.entrants = {gt_race_leader(&search->race)}, .count = 1};
    for (size_t i = 0; i < fastest.count; i++)
        enter(&finalists, fastest.entrants[i]);
    start_final(search, &finalists, NULL, FINAL_SAMPLES);
}

/* ---- Asking and telling ---------------------------------------------------------------------- */

static size_t list_opening(gt_search *search)
{
    size_t count = 0;
    uint32_t baseline = search->problem.baseline;
    if (baseline != GT_NO_CANDIDATE && gt_history_mark_asked(&search->history, baseline))
        search->batch[count++] = baseline;
    for (size_t i = 0; i < search->problem.seed_count; i++)
        if (gt_history_mark_asked(&search->history, search->problem.seeds[i]))
            search->batch[count++] = search->problem.seeds[i];
    return count;
}

/* A seed won once, so one slow sample is not enough to drop it. */
static size_t list_slow_seeds(gt_search *search)
{
    const gt_history *history = &search->history;
    size_t count = 0;
    for (size_t i = 0; i < search->problem.seed_count && !search->seeds_retried; i++) {
        uint32_t seed = search->problem.seeds[i];
        const gt_record *record = &history->records[seed];
        if (gt_record_is_timed(record) && record->count == 1 && seed != search->problem.baseline &&
            record->log_time > gt_history_best_log_time(history) + WINDOW &&
            !gt_contains(search->batch, count, seed))
            search->batch[count++] = seed;
    }
    search->seeds_retried = true;
    return count;
}

/* Second samples and rejections may have changed the leader, and so what to explore. */
static size_t finish_resamples(gt_search *search)
{
    size_t count = gt_explorer_next(&search->explorer, search->batch);
    if (count) {
        search->phase = EXPLORING;
        search->resample = (gt_resample){0};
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
            search->phase = RESAMPLING;
    }
    if (search->phase == RESAMPLING) {
        count = gt_resample_next(&search->resample, &search->history, search->batch);
        if (!count)
            count = list_slow_seeds(search);
        if (!count)
            count = finish_resamples(search);
    }
    if (search->phase == SCREENING) {
        count = gt_race_next(&search->race, search->batch);
        search->screening_samples += count;
        if (!count)
            finish_screening(search);
    }
    if (search->phase == FINAL) {
        count = gt_race_next(&search->race, search->batch);
        if (!count)
            search->phase = OVER;
    }
    return (gt_search_batch){search->batch, count, search->phase == FINAL};
}

gt_search_batch gt_search_ask_ahead(gt_search *search, const uint32_t *waiting, size_t count)
{
    gt_builds *builds = &search->explorer.pool.builds;
    gt_builds_set_waiting(builds, waiting, count);
    size_t picked = gt_explorer_next(&search->explorer, search->batch);
    gt_builds_set_waiting(builds, NULL, 0);
    return (gt_search_batch){search->batch, picked, false};
}

void gt_search_tell(gt_search *search, uint32_t candidate, double time)
{
    if (!(time > 0 && isfinite(time)) || search->history.records[candidate].rejected)
        return;
    gt_history_add(&search->history, candidate, time);
    gt_race_tell(&search->race, candidate, time);
}

void gt_search_reject(gt_search *search, uint32_t candidate)
{
    gt_history_reject(&search->history, candidate);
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
    return search->race.count ? gt_race_leader(&search->race)
                              : gt_history_fastest(&search->history);
}

gt_verdict gt_search_verdict(const gt_search *search)
{
    if (search->phase == FINAL && search->previous.winner != GT_NO_CANDIDATE)
        return search->previous;
    if (search->phase >= FINAL && search->race.count)
        return gt_race_verdict(&search->race);

    /* Without a final, only a gap that no clock ramp explains displaces the baseline. */
    const gt_record *records = search->history.records;
    uint32_t leader = gt_search_leader(search);
    uint32_t baseline = standing_baseline(search);
    if (leader == GT_NO_CANDIDATE || baseline == GT_NO_CANDIDATE)
        return (gt_verdict){leader, false};
    bool clear = records[baseline].count &&
                 records[baseline].log_time > records[leader].log_time + GT_CLOCK_RAMP;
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
    const gt_record *record = &search->history.records[candidate];
    memcpy(samples, record->samples, sizeof record->samples);
    return gt_summarize(samples, gt_record_kept(record));
}
