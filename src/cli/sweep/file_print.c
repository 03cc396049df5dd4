/* A file sweep's results, as a table or as JSON. */
#include "cli/sweep/file.h"

#include "cli/shared/cli.h"
#include "cli/shared/terminal.h"
#include "cli/shared/words.h"
#include "cli/sweep/result.h"
#include "store/record.h"

#include <inttypes.h>

enum { ROWS_SHOWN = 20, FAILURES_SHOWN = 20 };

static const char *outcome_of(const gt_problem *problem, uint32_t candidate)
{
    return problem->notes[candidate].skipped
               ? "skipped"
               : gt_name_of(&gt_trial_outcome_names, problem->trials[candidate].outcome);
}

static gt_summary summary_of(const gt_problem *problem, uint32_t candidate)
{
    return gt_problem_is_open(problem, candidate) ? gt_search_summary(problem->search, candidate)
                                                  : (gt_summary){0};
}

/* Spills alone cannot account for the stack. */
static bool has_local_array(const gt_nvcc_build *build)
{
    return build->usage.local_bytes > build->usage.spill_bytes;
}

static double speedup(const cli_file_sweep *sweep)
{
    return sweep->result.baseline_ms / sweep->result.time_ms;
}

static json_t *trial_json(const cli_file_sweep *sweep, uint32_t candidate)
{
    const gt_problem *problem = &sweep->problem;
    const gt_nvcc_build *build = cli_build_of(sweep, candidate);
    gt_summary summary = summary_of(problem, candidate);
    gt_config_text text;
    json_t *object =
        json_pack("{ss ss ss*}", "config", gt_problem_text(problem, candidate, &text), "outcome",
                  outcome_of(problem, candidate), "reason", problem->trials[candidate].reason);
    if (summary.count)
        object = cli_json_merge(object, json_pack("{sf sf sI sf}", "time_ms", summary.median,
                                                  "spread", summary.spread, "samples",
                                                  (json_int_t)summary.count, "occupancy",
                                                  (double)problem->notes[candidate].occupancy));
    if (gt_problem_build(problem, candidate)->state == GT_BUILD_READY)
        object =
            cli_json_merge(object, json_pack("{si sI sI sb}", "registers", build->usage.registers,
                                             "spill_bytes", (json_int_t)build->usage.spill_bytes,
                                             "local_bytes", (json_int_t)build->usage.local_bytes,
                                             "local_array", has_local_array(build)));
    return object;
}

static size_t builds_compiled(const gt_provider *provider)
{
    size_t count = 0;
    for (size_t i = 0; i < provider->build_count; i++)
        count += provider->builds[i].state == GT_BUILD_READY ||
                 provider->builds[i].state == GT_BUILD_FAILED;
    return count;
}

static int print_json(const cli_file_sweep *sweep)
{
    const gt_problem *problem = &sweep->problem;
    json_t *trials = json_array();
    for (uint32_t i = 0; i < problem->listed; i++)
        if (!gt_problem_is_open(problem, i) || summary_of(problem, i).count)
            json_array_append_new(trials, trial_json(sweep, i));
    const uint64_t *extent = problem->extent;
    json_t *object = json_pack(
        "{ss ss s[III] sb ss so so sf sI so}", "kernel", sweep->name, "device", sweep->device_name,
        "extent", (json_int_t)extent[0], (json_int_t)extent[1], (json_int_t)extent[2], "verified",
        sweep->result.verified, "version", cli_build_of(sweep, sweep->loop.winner)->version,
        "winner", trial_json(sweep, sweep->loop.winner), "baseline", trial_json(sweep, GT_BASELINE),
        "speedup", speedup(sweep), "builds", (json_int_t)builds_compiled(&sweep->nvcc.provider),
        "trials", trials);
    const gt_winner_record *derived = sweep->derived.winners;
    if (derived)
        object =
            cli_json_merge(object, json_pack("{s{ss sf sf}}", "derived", "config", derived->config,
                                             "time_ms", derived->time_ms, "speedup",
                                             derived->baseline_ms / derived->time_ms));
    return cli_print_json(cli_with_result(object, &sweep->result));
}

typedef struct row {
    uint32_t candidate;
    double time_ms;
} row;

static void print_row(const cli_file_sweep *sweep, row shown)
{
    const gt_usage *usage = &cli_build_of(sweep, shown.candidate)->usage;
    gt_config_text text;
    printf("%9s %10u %7zu %6zu %9.0f%%  %s%s%s\n", cli_duration(shown.time_ms).text,
           usage->registers, usage->spill_bytes, usage->local_bytes,
           100 * sweep->problem.notes[shown.candidate].occupancy,
           gt_problem_text(&sweep->problem, shown.candidate, &text),
           shown.candidate == sweep->loop.winner ? "  (winner)" : "",
           shown.candidate == GT_BASELINE ? "  (baseline)" : "");
}

static int by_time(const void *a, const void *b)
{
    double left = ((const row *)a)->time_ms, right = ((const row *)b)->time_ms;
    return (left > right) - (left < right);
}

/* The fastest launch shape of each build, or of a lone build the fastest few. */
static void print_fastest(const cli_file_sweep *sweep)
{
    const gt_problem *problem = &sweep->problem;
    row *rows = gt_must_array(sweep->heap, problem->count, sizeof *rows);
    bool *build_shown =
        gt_must_array(sweep->heap, sweep->nvcc.provider.build_count, sizeof *build_shown);
    size_t count = 0, shown = 0;
    for (uint32_t i = 0; i < problem->count; i++)
        if (summary_of(problem, i).count)
            rows[count++] = (row){i, summary_of(problem, i).median};
    qsort(rows, count, sizeof *rows, by_time);
    puts("     time  registers  spills  local  occupancy  configuration");
    for (size_t i = 0; i < count; i++) {
        uint32_t candidate = rows[i].candidate, build = problem->notes[candidate].build;
        bool wanted = sweep->nvcc.provider.build_count == 1
                          ? shown < ROWS_SHOWN / 2
                          : shown < ROWS_SHOWN && !build_shown[build];
        if (!wanted && candidate != GT_BASELINE && candidate != sweep->loop.winner)
            continue;
        print_row(sweep, rows[i]);
        build_shown[build] = true;
        shown++;
    }
}

/* One entry for a build's candidates with this outcome. Returns whether there are any. */
static bool print_failure(const gt_problem *problem, gt_build_range range, gt_trial_outcome outcome,
                          size_t printed)
{
    uint32_t example = GT_NO_CANDIDATE;
    size_t alike = 0, skipped = 0;
    for (uint32_t i = range.end; i-- > range.first;) {
        if (problem->trials[i].outcome != outcome)
            continue;
        ++*(problem->notes[i].skipped ? &skipped : &alike);
        example = problem->notes[i].skipped && alike ? example : i;
    }
    if (example == GT_NO_CANDIDATE || printed >= FAILURES_SHOWN)
        return example != GT_NO_CANDIDATE;
    gt_config_text text;
    printf("%s%s: %s", printed ? "" : "\n", outcome_of(problem, example),
           gt_problem_text(problem, example, &text));
    if (alike > 1 || (!alike && skipped > 1))
        printf(" and %zu more of its build", (alike ? alike : skipped) - 1);
    if (alike && skipped)
        printf(", so %zu more were skipped", skipped);
    printf("\n    %s\n", problem->trials[example].reason);
    return true;
}

static void print_failures(const gt_problem *problem)
{
    size_t entries = 0;
    for (size_t b = 0; b < problem->options.provider->build_count; b++)
        for (int outcome = GT_TRIAL_LAUNCH_FAILED; outcome <= GT_TRIAL_TIMED_OUT; outcome++)
            entries += print_failure(problem, problem->ranges[b], outcome, entries);
    if (entries > FAILURES_SHOWN)
        printf("and %zu more groups of failures; --json has them all\n", entries - FAILURES_SHOWN);
}

static void print_table(const cli_file_sweep *sweep)
{
    const gridtune_result *result = &sweep->result;
    char size[CLI_SIZE_TEXT];
    gt_config_text text;
    printf("%s at size %s on %s\nTried %" PRIu64 " of %" PRIu64
           " candidates, in %zu of %u builds\n\n",
           sweep->name, cli_size_to_text(&sweep->options.size, size), sweep->device_name,
           result->tried, result->candidates, builds_compiled(&sweep->nvcc.provider),
           sweep->nvcc.provider.build_count);
    print_fastest(sweep);
    print_failures(&sweep->problem);
    printf("\nWinner (%s, %s): %s\n    %s, %.2f times as fast as the baseline",
           gridtune_outcome_name(result->outcome), result->verified ? "verified" : "unverified",
           gt_problem_text(&sweep->problem, sweep->loop.winner, &text),
           cli_duration(result->time_ms).text, speedup(sweep));
    if (cli_cold_speedup(result) > 0)
        printf(", and %.2f times in a cold L2 cache", cli_cold_speedup(result));
    putchar('\n');
    const gt_winner_record *derived = sweep->derived.winners;
    if (derived)
        printf("Derived from it: %s\n    %s, %.2f times as fast as the winner\n",
               cli_winner_words(derived).text, cli_duration(derived->time_ms).text,
               derived->baseline_ms / derived->time_ms);
}

static void warn_of_local_arrays(const cli_file_sweep *sweep)
{
    const gt_nvcc_build *builds = sweep->nvcc.builds;
    size_t example = sweep->problem.notes[sweep->loop.winner].build, count = 0;
    for (size_t b = 0; b < sweep->nvcc.provider.build_count; b++) {
        count += has_local_array(&builds[b]);
        if (!has_local_array(&builds[example]))
            example = b;
    }
    const char *label = sweep->nvcc.provider.builds[example].label;
    if (count)
        cli_say("an array fell into local memory in %zu of the builds (%s%s%zu bytes a thread). It "
                "stays in registers only if every index is known at compile time, as in a loop "
                "that is fully unrolled",
                count, label, *label ? ": " : "", builds[example].usage.local_bytes);
}

static void warn(const cli_file_sweep *sweep)
{
    warn_of_local_arrays(sweep);
    uint64_t wrong = 0;
    for (uint32_t i = 0; i < sweep->problem.count; i++)
        wrong += sweep->problem.trials[i].outcome == GT_TRIAL_WRONG;
    if (2 * wrong > sweep->result.tried)
        cli_say("most candidates disagree with the baseline. Say what the kernel needs, with "
                "--powers-of-two, --whole-blocks, --blocks, --items-per-thread or --block MACRO");
    const gt_nvcc_axes *axes = &sweep->options.axes;
    for (size_t i = 0; i < axes->macros.count; i++)
        if (gt_nvcc_macro_had_no_effect(&sweep->nvcc, axes, i))
            cli_say("the values of --define %s that were tried gave the same device code; is its "
                    "name right?",
                    axes->macros.items[i].name);
}

int cli_print_file_sweep(const cli_file_sweep *sweep)
{
    warn(sweep);
    if (sweep->options.json)
        return print_json(sweep);
    print_table(sweep);
    return CLI_DONE;
}
