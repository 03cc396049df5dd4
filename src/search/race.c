#include "search/race.h"

#include <math.h>

/* In log time, where 0.01 is 1%. */
#define MARGIN 0.01           /* by which the baseline must be beaten */
#define WORTH_CONFIRMING 0.02 /* a lead over the baseline that should not be missed */
#define TIE 0.004             /* a gap that is not worth a sample */
#define LEAST_NOISE 0.007     /* assumed until there are enough rounds to measure it */
#define TOO_NOISY 0.07        /* a standard deviation that a quiet GPU does not reach */

/* In standard errors. */
#define CONFIRMED 2.75
#define CONFIRMED_IF_NOISY 5.0

/* With a baseline at stake, a race that may be too noisy runs long enough to tell. */
#define NOISY_ROUNDS 10

/* Further samples, while it is unclear whether the baseline is beaten by the margin. */
#define MARGIN_SAMPLES 40

void gt_race_start(gt_race *race, const gt_history *history, const uint32_t *entrants, size_t count,
                   gt_race_rules rules)
{
    *race = (gt_race){.rules = rules, .count = count};
    for (size_t i = 0; i < count; i++) {
        gt_finalist *finalist = &race->finalists[i];
        finalist->candidate = entrants[i];
        finalist->running = true;
        finalist->earlier = history ? history->records[entrants[i]].log_time : INFINITY;
    }
}

static size_t find(const gt_race *race, uint32_t candidate)
{
    size_t i = 0;
    while (i < race->count && race->finalists[i].candidate != candidate)
        i++;
    return i;
}

const gt_finalist *gt_race_finalist(const gt_race *race, uint32_t candidate)
{
    size_t i = find(race, candidate);
    return i < race->count ? &race->finalists[i] : NULL;
}

uint32_t gt_race_leader(const gt_race *race)
{
    return race->finalists[race->leader].candidate;
}

void gt_race_tell(gt_race *race, uint32_t candidate, double time)
{
    size_t i = find(race, candidate);
    if (i == race->count || race->finalists[i].count == race->rounds)
        return;
    gt_finalist *finalist = &race->finalists[i];
    finalist->times[finalist->count] = time;
    finalist->log_times[finalist->count++] = log(time);
}

void gt_race_reject(gt_race *race, uint32_t candidate)
{
    size_t i = find(race, candidate);
    if (i < race->count)
        race->finalists[i].running = false;
    if (candidate == race->rules.baseline)
        race->rules.baseline = GT_NO_CANDIDATE;
}

/* ---- Scores ---------------------------------------------------------------------------------- */

/* Column 0 is the time from before the race, and column r is round r. NAN where there is none. */
static double time_in(const gt_finalist *finalist, size_t column)
{
    if (column == 0)
        return isfinite(finalist->earlier) ? finalist->earlier : NAN;
    return column <= finalist->count ? finalist->log_times[column - 1] : NAN;
}

/* Until there are enough rounds to outvote an outlier, the time from before counts as one. */
static size_t first_column(const gt_race *race)
{
    return race->judged < GT_RACE_FULL_ROUNDS ? 0 : 1;
}

/* From how the gap between neighbouring finalists changes from round to round. */
static double measure_noise(const gt_race *race)
{
    double changes[GT_RACE_MAX_FINALISTS * GT_RACE_MAX_ROUNDS];
    size_t count = 0;
    for (size_t column = 1; column <= race->judged; column++) {
        double previous = NAN;
        for (size_t i = 0; i < race->count; i++) {
            const gt_finalist *finalist = &race->finalists[i];
            double step = time_in(finalist, column) - time_in(finalist, column - 1);
            if (!isnan(step - previous))
                changes[count++] = fabs(step - previous);
            previous = isnan(step) ? previous : step;
        }
    }
    /* A change holds the noise of four samples, and a normal variable's median size is 0.6745. */
    double noise = gt_summarize(changes, count).median / (2 * 0.6745);
    return first_column(race) == 0 ? fmax(noise, LEAST_NOISE) : noise;
}

static double round_median(const gt_race *race, size_t column)
{
    double times[GT_RACE_MAX_FINALISTS];
    size_t count = 0;
    for (size_t i = 0; i < race->count; i++) {
        times[count] = time_in(&race->finalists[i], column);
        count += race->finalists[i].running && !isnan(times[count]);
    }
    return gt_summarize(times, count).median;
}

/* A mean in which no sample counts as further from the median than ordinary noise would put it. */
static void score(const gt_race *race, gt_finalist *finalist, const double *levels)
{
    double times[GT_RACE_MAX_ROUNDS + 1];
    size_t count = 0;
    for (size_t column = first_column(race); column <= race->judged; column++) {
        times[count] = time_in(finalist, column) - levels[column];
        count += !isnan(times[count]);
    }
    finalist->score = INFINITY;
    if (count == 0)
        return;
    double median = gt_summarize(times, count).median;
    finalist->scatter = 0.75 * (gt_quantile(times, count, 0.8) - gt_quantile(times, count, 0.2));
    double reach = 1.5 * race->noise;
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += fmax(-reach, fmin(reach, times[i] - median));
    finalist->score = median + sum / (double)count;
}

static void update_scores(gt_race *race)
{
    double levels[GT_RACE_MAX_ROUNDS + 1] = {0};
    race->judged = race->rounds;
    race->noise = measure_noise(race);
    for (size_t column = 0; column <= race->judged; column++)
        levels[column] = round_median(race, column);
    for (size_t i = 0; i < race->count; i++)
        if (race->finalists[i].running)
            score(race, &race->finalists[i], levels);
    for (size_t i = 0; i < race->count; i++)
        if (race->finalists[i].running &&
            race->finalists[i].score < race->finalists[race->leader].score)
            race->leader = i;
}

/* ---- Decisions ------------------------------------------------------------------------------- */

/* The standard error of a finalist's gap to the leader. An erratic contender gets the benefit of
 * the doubt; the baseline does not, or one outlier could save it. */
static double gap_error(const gt_race *race, const gt_finalist *finalist)
{
    bool lenient = finalist->candidate != race->rules.baseline;
    double own = fmax(race->noise, lenient ? finalist->scatter : 0);
    double leaders = fmax(race->noise, lenient ? race->finalists[race->leader].scatter : 0);
    return hypot(own, leaders) / sqrt((double)(race->judged + 1 - first_column(race)));
}

/* How far a finalist is behind the leader. Of fewer than three comparisons any may be an outlier,
 * so the closest one counts. */
static double gap_of(const gt_race *race, const gt_finalist *finalist)
{
    const gt_finalist *leader = &race->finalists[race->leader];
    size_t comparisons = race->judged + !isnan(time_in(finalist, 0) - time_in(leader, 0));
    if (comparisons >= GT_RACE_FULL_ROUNDS)
        return finalist->score - leader->score;
    double before = time_in(finalist, 0) - time_in(leader, 0);
    double since = time_in(finalist, race->judged) - time_in(leader, race->judged);
    return isnan(before + since) ? 0 : fmin(before, since);
}

static bool may_be_noisy(const gt_race *race)
{
    const gt_finalist *baseline = gt_race_finalist(race, race->rules.baseline);
    return baseline && race->judged < NOISY_ROUNDS &&
           fmax(race->noise, baseline->scatter) > TOO_NOISY / 3;
}

static bool keeps_running(const gt_race *race, const gt_finalist *finalist)
{
    double gap = gap_of(race, finalist);
    double error = gap_error(race, finalist);
    bool early = race->judged < GT_RACE_FULL_ROUNDS;

    /* The baseline's time is reported, so it is worth a few samples unless they are very slow. */
    if (finalist->candidate == race->rules.baseline)
        return gap < (early                ? log(3)
                      : may_be_noisy(race) ? M_LN2
                                           : MARGIN) +
                         CONFIRMED_IF_NOISY * error;
    if (early && race->rules.baseline != GT_NO_CANDIDATE &&
        finalist == &race->finalists[!race->leader])
        return true; /* two contenders show how noisy the GPU is; one cannot */
    return gap < (may_be_noisy(race) ? CONFIRMED_IF_NOISY : race->rules.drop_errors) * error -
                     (early ? 0 : TIE);
}

/* More than CONFIRMED errors when the error is itself a rough guess: while the rounds are few, and
 * on a busy GPU, whose delays have a long tail. */
static double confirming_gap(const gt_race *race, const gt_finalist *baseline)
{
    double errors = CONFIRMED + GT_RACE_FULL_ROUNDS / fmax(1, (double)race->judged);
    return (race->noise > TOO_NOISY ? CONFIRMED_IF_NOISY : errors) * gap_error(race, baseline);
}

static bool beats_baseline(const gt_race *race, const gt_finalist *baseline)
{
    if (!baseline->running)
        return true;
    double gap = gap_of(race, baseline);
    double margin = race->judged < GT_RACE_FULL_ROUNDS ? GT_CLOCK_RAMP : MARGIN;
    return gap > margin && gap > confirming_gap(race, baseline);
}

/* Whether the baseline is beaten by the margin. A lead that seems too small is left at that, unless
 * it may yet be one that matters. */
static bool is_in_doubt(const gt_race *race, const gt_finalist *baseline)
{
    double gap = gap_of(race, baseline), reach = confirming_gap(race, baseline);
    return fabs(gap - MARGIN) < reach && (gap > MARGIN || gap + reach > WORTH_CONFIRMING);
}

static bool is_decided(const gt_race *race)
{
    if (race->rounds == GT_RACE_MAX_ROUNDS)
        return true;
    const gt_finalist *leader = &race->finalists[race->leader];
    const gt_finalist *baseline = gt_race_finalist(race, race->rules.baseline);
    size_t rivals = 0;
    for (const gt_finalist *finalist = race->finalists; finalist < race->finalists + race->count;
         finalist++)
        rivals += finalist->running && finalist != leader && finalist != baseline;
    if (race->rounds < GT_RACE_FULL_ROUNDS)
        return race->rounds && !rivals && !baseline;
    if (baseline && baseline->running && may_be_noisy(race))
        return false;

    if (baseline && baseline->running && baseline != leader && is_in_doubt(race, baseline))
        return race->samples >= race->rules.most_samples + MARGIN_SAMPLES;
    return !rivals || race->samples >= race->rules.most_samples;
}

/* Every second round runs backwards, which cancels a steady drift inside the rounds. Each pair of
 * rounds starts one place on, so that no finalist keeps one place, or one rank. */
static size_t list_round(gt_race *race, uint32_t *batch)
{
    size_t count = 0;
    for (size_t i = 0; i < race->count; i++) {
        size_t place = race->rounds % 2 ? race->count - 1 - i : i;
        const gt_finalist *finalist = &race->finalists[(place + race->rounds / 2) % race->count];
        if (finalist->running)
            batch[count++] = finalist->candidate;
    }
    race->rounds++;
    race->samples += count;
    return count;
}

size_t gt_race_next(gt_race *race, uint32_t *batch)
{
    if (race->rounds) {
        update_scores(race);
        for (size_t i = 0; i < race->count; i++)
            if (race->finalists[i].running && i != race->leader)
                race->finalists[i].running = keeps_running(race, &race->finalists[i]);
    }
    return is_decided(race) ? 0 : list_round(race, batch);
}

size_t gt_race_standings(const gt_race *race, uint32_t *candidates, size_t most)
{
    bool listed[GT_RACE_MAX_FINALISTS] = {false};
    size_t count = 0;
    for (; count < most; count++) {
        size_t best = race->count;
        for (size_t i = 0; i < race->count; i++)
            if (race->finalists[i].running && !listed[i] &&
                (best == race->count || race->finalists[i].score < race->finalists[best].score))
                best = i;
        if (best == race->count)
            break;
        listed[best] = true;
        candidates[count] = race->finalists[best].candidate;
    }
    return count;
}

gt_verdict gt_race_verdict(const gt_race *race)
{
    const gt_finalist *leader = &race->finalists[race->leader];
    const gt_finalist *baseline = gt_race_finalist(race, race->rules.baseline);
    bool noisy = race->judged >= GT_RACE_FULL_ROUNDS && race->noise > TOO_NOISY;
    if (!baseline)
        return (gt_verdict){leader->candidate, noisy};
    if (baseline != leader && beats_baseline(race, baseline))
        return (gt_verdict){leader->candidate, false};
    return (gt_verdict){baseline->candidate, noisy};
}
