/* gridtune replay: runs the search on a recorded sweep. */
#include "cli/commands.h"
#include "cli/shared/recording.h"
#include "cli/shared/terminal.h"

#include <math.h>
#include <string.h>

typedef struct request {
    cli_replay_options options;
    bool json;
} request;

typedef struct trace {
    const cli_recording *recording;
    json_t *samples; /* NULL once memory has run out */
} trace;

static const cli_option options[] = {
    {"effort", "EFFORT", "quick, default or exhaustive", CLI_FIELD(request, options.effort),
     .words = &gt_effort_names},
    {"seed", "N", "of the search and the draws; 0 unless given", CLI_FIELD(request, options.seed)},
    {"json", NULL, "the result, and every sample drawn", CLI_FIELD(request, json)},
    {0}};

const cli_syntax cli_replay_syntax = {
    "replay",
    "Usage: gridtune replay FILE [FLAG...]\n"
    "Runs the search on a recorded sweep, with no GPU. Each launch draws one of the candidate's\n"
    "recorded samples. FILE is from 'gridtune sweep --record', or is a Kernel Tuner cache file\n"
    "or T4 results.\n",
    options,
    "Regret is the winner's median time over the best candidate's. Cost is in passes: one launch\n"
    "of every candidate is 1. A file may have 1024 MiB. It ranks by time, and warns if the\n"
    "recording has another objective.\n"};

static void add_to_trace(void *user, gt_search_batch batch, const double *times)
{
    trace *drawn = user;
    for (size_t i = 0; i < batch.count && drawn->samples; i++) {
        const char *key = drawn->recording->candidates[batch.candidates[i]].key;
        json_t *time = isnan(times[i]) ? json_null() : json_real(times[i]);
        if (json_array_append_new(drawn->samples, json_pack("[so]", key, time)) != 0) {
            json_decref(drawn->samples);
            drawn->samples = NULL;
        }
    }
}

static int print_json(const request *asked, const trace *drawn, const cli_replay_result *result)
{
    const cli_recording *recording = drawn->recording;
    const cli_recorded_candidate *winner = &recording->candidates[result->verdict.winner];
    const cli_recorded_candidate *best = &recording->candidates[recording->best];
    return cli_print_json(json_pack(
        "{ss ss ss ss ss sI sI sI sI ss sf ss sf sf sf sb sO}", "device", recording->device_name,
        "kernel", recording->kernel_name, "objective", "time", "recorded_objective",
        recording->objective, "effort", gt_name_of(&gt_effort_names, asked->options.effort), "seed",
        (json_int_t)asked->options.seed, "candidates", (json_int_t)recording->candidate_count,
        "visited", (json_int_t)result->visited, "samples", (json_int_t)result->samples, "winner",
        winner->key, "winner_ms", winner->true_time, "best", best->key, "best_ms", best->true_time,
        "regret", result->regret, "cost", result->cost, "noisy", result->verdict.noisy, "trace",
        drawn->samples));
}

/* Only the axes that vary, unless none does. */
static void print_candidate(const char *label, const cli_recording *recording, uint32_t index)
{
    const cli_recorded_candidate *candidate = &recording->candidates[index];
    const char *separator = "";
    printf("  %-7s %.4g ms  ", label, candidate->true_time);
    for (size_t axis = 0; axis < recording->axis_count; axis++) {
        const char *name = recording->axes[axis].name;
        if (recording->axes[axis].count == 1 && recording->candidate_count > 1)
            continue;
        const json_t *value = json_object_get(candidate->entry, name);
        fputs(separator, stdout);
        cli_put_plain(stdout, name);
        putchar('=');
        if (json_is_number(value))
            printf("%.15g", json_number_value(value));
        else if (json_is_string(value))
            cli_put_plain(stdout, json_string_value(value));
        else
            json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_COMPACT | JSON_ENSURE_ASCII);
        separator = ",";
    }
    putchar('\n');
}

static int print_summary(const request *asked, const cli_recording *recording,
                         const cli_replay_result *result)
{
    fputs("Replay of ", stdout);
    cli_put_plain(stdout, recording->kernel_name);
    fputs(", recorded on ", stdout);
    cli_put_plain(stdout, recording->device_name);
    printf("; no kernel ran here.\n  %-7s %zu samples of %zu of the %u candidates, at %s effort\n",
           "search", result->samples, result->visited, recording->candidate_count,
           gt_name_of(&gt_effort_names, asked->options.effort));
    print_candidate("winner", recording, result->verdict.winner);
    print_candidate("best", recording, recording->best);
    printf("  %-7s %.4f (the winner's median time over the best's)\n", "regret", result->regret);
    printf("  %-7s %.3f passes (%s of kernel time; every candidate once takes %s)\n", "cost",
           result->cost, cli_duration(result->spent_ms).text,
           cli_duration(recording->pass_time).text);
    if (result->verdict.noisy)
        cli_say("the recorded samples are too noisy to separate the finalists");
    return CLI_DONE;
}

static void warn_of_objective(const cli_recording *recording)
{
    if (strcmp(recording->objective, "time") == 0)
        return;
    fputs("gridtune: warning: the recording's objective is '", stderr);
    cli_put_plain(stderr, recording->objective);
    fputs("', but gridtune minimises time: the winner, the best and the regret are by time\n",
          stderr);
}

static int replay(request *asked, const cli_recording *recording)
{
    warn_of_objective(recording);
    trace drawn = {recording, asked->json ? json_array() : NULL};
    asked->options.observe = add_to_trace;
    asked->options.user = &drawn;
    cli_replay_result result;
    int status = cli_exit_status(cli_recording_replay(recording, &asked->options, &result));
    if (status == CLI_DONE)
        status = asked->json ? print_json(asked, &drawn, &result)
                             : print_summary(asked, recording, &result);
    json_decref(drawn.samples);
    return status;
}

int cli_replay(int argc, char **argv)
{
    request asked = {.options.effort = GRIDTUNE_EFFORT_DEFAULT};
    char **files;
    int parsed = cli_parse(&cli_replay_syntax, argc, argv, &asked, &files);
    if (parsed != CLI_CONTINUE)
        return parsed;
    if (!files[0] || files[1])
        return cli_fail(CLI_USAGE, "replay takes one recording; see 'gridtune replay --help'");
    cli_recording recording;
    gridtune_status read = cli_recording_read(files[0], &recording);
    if (read != GRIDTUNE_OK) {
        cli_stored_exit(read); /* a malformed file is not wrong usage */
        return CLI_FAILED;
    }
    int status = replay(&asked, &recording);
    cli_recording_free(&recording);
    return status;
}
