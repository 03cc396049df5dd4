#include "cli/run/once.h"

#include "base/clock.h"
#include "cli/run/keep.h"
#include "cli/run/outlook.h"
#include "cli/run/stored.h"
#include "cli/run/summary.h"
#include "cli/shared/labels.h"
#include "cli/shared/output.h"
#include "cli/shared/table.h"
#include "compile/memory.h"
#include "run/tune.h"

#include <math.h>
#include <sys/wait.h>
#include <time.h>

static const char *const mode_words[] = {[GT_RUN_TUNE] = "tune",
                                         [GT_RUN_CACHED] = "cached",
                                         [GT_RUN_SURVEY] = "survey",
                                         [GT_RUN_RETUNE] = "retune",
                                         [GT_RUN_OFF] = "off"};
const gt_names cli_run_mode_names = GT_NAMES(mode_words);

/* The program's own flags are never taken for these, even without "--". */
static int count_own_words(const cli_syntax *syntax, int argc, char **argv)
{
    int count = 1;
    while (count < argc && argv[count][0] == '-' && strcmp(argv[count], "--") != 0)
        count += cli_option_awaiting_value(syntax, argv[count]) ? 2 : 1;
    return count < argc ? count : argc;
}

static int check_outputs(const cli_runner *runner)
{
    const cli_run_request *asked = &runner->asked;
    cli_files files = {.outputs = {asked->summary},
                       .cache = asked->options.cache,
                       .inputs = (const char *const *)runner->program.words};
    while (files.inputs[files.input_count])
        files.input_count++;
    if (asked->keep && !gt_run_tunes(asked->mode))
        return cli_fail(CLI_USAGE, "--keep needs a mode that captures launches: tune or retune");
    int status = asked->summary ? cli_check_outputs(&files) : CLI_DONE;
    return status == CLI_DONE && asked->keep ? cli_prepare_to_keep(asked->keep) : status;
}

static gt_run_mode run_mode_of(gridtune_mode mode)
{
    static const gt_run_mode modes[] = {[GRIDTUNE_MODE_CACHED] = GT_RUN_CACHED,
                                        [GRIDTUNE_MODE_RETUNE] = GT_RUN_RETUNE,
                                        [GRIDTUNE_MODE_OFF] = GT_RUN_OFF};
    return modes[mode];
}

/* The variables are read as the library reads them, and before the flags, which beat them. */
static int read_request(cli_runner *runner, const cli_syntax *syntax, int argc, char **argv)
{
    static const char *const of_flags[] = {CLI_OPTION_VARIABLES, NULL};
    if (gt_settings_read(&runner->variables, NULL, of_flags) != GRIDTUNE_OK)
        return cli_fail(CLI_USAGE, "%s", gridtune_last_error());
    runner->asked.mode = run_mode_of(runner->variables.mode);
    runner->asked.capture_limit_mib = 8192;
    int own = count_own_words(syntax, argc, argv);
    int status = cli_parse(syntax, own, argv, &runner->asked, &runner->program.words);
    if (status != CLI_CONTINUE)
        return status;
    runner->program.words = argv + own + (argv[own] && strcmp(argv[own], "--") == 0);
    if (!runner->program.words[0])
        return cli_fail(CLI_USAGE, "%s needs a program, as in 'gridtune %s -- ./simulate'",
                        syntax->name, syntax->name);
    return (status = check_outputs(runner)) == CLI_DONE ? CLI_CONTINUE : status;
}

int cli_runner_open(cli_runner *runner, const cli_syntax *syntax, int argc, char **argv)
{
    runner->progress = cli_progress_start(stderr, "");
    int status = read_request(runner, syntax, argc, argv);
    if (status == CLI_CONTINUE && cli_open_tuner(runner->asked.options, true, &runner->progress,
                                                 &runner->tuner) != GRIDTUNE_OK)
        status = cli_fail(CLI_USAGE, "%s", gridtune_last_error());
    if (status != CLI_CONTINUE)
        cli_runner_close(runner);
    return status;
}

void cli_runner_close(cli_runner *runner)
{
    gridtune_close(runner->tuner);
    gt_heap_free(&runner->variables.heap);
}

/* What a stored run gave up on is tried again, since its input may have been another. */
static void give_hints(const cli_runner *runner, const cli_once *run, gt_hints *hints)
{
    const char *cache = runner->tuner->settings.cache;
    json_t *stored = run->earlier || !cache ? NULL : cli_load_run(cache, &runner->program);
    cli_hints_of(run->earlier ? run->earlier : stored, run->earlier != NULL, hints);
    json_decref(stored);
}

/* Nsight Compute answers a program's look-ups in the driver, and hangs if it gets our library. */
static bool is_with_ncu(const cli_program *program)
{
    return cli_getenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR") ||
           strcmp(basename(program->words[0]), "ncu") == 0;
}

static gridtune_status prepare(const cli_runner *runner, const cli_once *run, gt_run_folder *folder,
                               gt_answers *answers)
{
    const gt_settings *settings = &runner->tuner->settings;
    if (is_with_ncu(&runner->program))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "ncu takes the driver's calls itself");
    GT_TRY(gt_run_folder_open(folder));
    gt_profile *profile = folder->profile;
    uint64_t limit = (uint64_t)runner->asked.capture_limit_mib << 20;
    uint64_t room = gt_run_folder_room(folder);
    snprintf(profile->cache, sizeof profile->cache, "%s",
             settings->cache ? settings->cache : GRIDTUNE_NO_CACHE);
    profile->began_ms = gt_now_ms();
    profile->mode = run->mode;
    profile->effort = settings->effort;
    profile->has_rows = run->has_rows;
    profile->only_times = run->only_times;
    profile->captures_all = runner->asked.keep != NULL;
    profile->capture_limit = limit < room ? limit : room;
    profile->capture_budget_ms =
        run->budget_ms > 0 && !profile->captures_all ? run->budget_ms / 2 : INFINITY;
    if (gt_run_tunes(run->mode))
        give_hints(runner, run, &profile->hints);
    return gt_answers_open(answers, folder->path, profile);
}

static void announce(void *user, gt_heap *heap, const gt_group *next)
{
    cli_progress *progress = user;
    cli_progress_clear(progress);
    if (!next)
        return;
    *progress = cli_progress_start(stderr, cli_label(heap, next->symbol));
    if (!progress->terminal)
        cli_say("tuning %s", progress->label);
}

static int learn(cli_runner *runner, cli_once *run, const gt_run_folder *folder, int64_t started_at)
{
    gt_groups *groups = &run->groups;
    double left_ms = run->budget_ms - (double)folder->profile->capturing_us / 1000;
    gt_run_tuning tuning = {.each = {.tuner = runner->tuner,
                                     .effort = runner->tuner->settings.effort,
                                     .budget_ms = run->budget_ms > 0 ? fmax(left_ms, 1e-9) : 0,
                                     .rival = run->rivals ? &run->rivals->waiting : NULL,
                                     .cancel = cli_run_is_cancelled,
                                     .progress = cli_progress_follow,
                                     .user = &runner->progress},
                            .announce = announce,
                            .most_each_ms = runner->tuner->settings.budget_ms,
                            .folder = folder->path,
                            .retunes_before = run->mode == GT_RUN_RETUNE ? started_at + 1 : 0};
    bool was_stopped = WIFSIGNALED(run->end.status) || run->end.was_told_to_end;
    for (gt_group *group = groups->items; group < groups->items + groups->count; group++) {
        cli_exit_status(gt_group_confirm(groups, group));
        if (was_stopped && group->total.has_capture[GT_FIRST_CAPTURE])
            group->reason = "the program was ended by a signal";
    }
    if (run->rivals)
        cli_exit_status(gt_rivals_advance(run->rivals, groups));
    if (!was_stopped)
        gt_tune_groups(groups, &tuning);
    gt_look_ahead(groups, &tuning);
    cli_carry_reasons(run->earlier, groups);
    if (runner->asked.keep)
        gt_choose_captures(groups, tuning.folder);
    return runner->asked.keep ? cli_keep_captures(groups, runner->asked.keep) : CLI_DONE;
}

/* A kernel that the cache does not know at all may be one that cannot be tuned. */
static const gt_group *find_untuned(gt_groups *groups, const gt_census *census)
{
    gt_look_ahead(groups, &(gt_run_tuning){.each.effort = GRIDTUNE_EFFORT_QUICK});
    bool has_any = false;
    for (size_t i = 0; i < groups->count; i++)
        has_any |= groups->items[i].winner != NULL;
    for (const gt_group *group = groups->items; group < groups->items + groups->count; group++)
        if (!group->winner && gt_is_to_tune(group->outlook) &&
            (!has_any || gt_census_first_served(census, gt_span_of(group->symbol))))
            return group;
    return NULL;
}

int cli_run_once(cli_runner *runner, cli_once *run)
{
    gt_run_folder folder = {0};
    gt_answers answers = {0};
    int64_t started_at = time(NULL);
    run->groups.tuner = runner->tuner;
    run->was_watched =
        run->mode != GT_RUN_OFF && prepare(runner, run, &folder, &answers) == GRIDTUNE_OK;
    if (!run->was_watched && run->mode != GT_RUN_OFF) {
        cli_say("%s, so the program runs as it is", gridtune_last_error());
        gt_run_folder_close(&folder);
    }
    run->end = cli_run_program(&runner->program, run->was_watched ? &folder : NULL, &answers);
    gt_answers_close(&answers);
    int status = CLI_DONE;
    if (run->was_watched) {
        run->program_ms =
            gt_now_ms() - folder.profile->began_ms - (double)folder.profile->capturing_us / 1000;
        run->nearness = folder.profile->nearness;
        gt_groups_read(&run->groups, folder.profile);
        if (run->mode == GT_RUN_CACHED && runner->variables.asks_strict)
            run->untuned = find_untuned(&run->groups, &folder.profile->census);
        status = gt_run_tunes(run->mode) ? learn(runner, run, &folder, started_at) : CLI_DONE;
    }
    gt_run_folder_close(&folder);
    return status;
}

json_t *cli_summarize_once(cli_runner *runner, cli_once *run)
{
    json_t *summary = gt_must(cli_json_merge(cli_name_program(&runner->program),
                                             cli_run_summary(&run->groups, mode_words[run->mode])));
    const char *cache = runner->tuner->settings.cache;
    if (cache && run->groups.count && gt_run_tunes(run->mode))
        cli_exit_status(cli_store_run(cache, summary));
    return summary;
}

static gridtune_status write_json(FILE *file, const void *json)
{
    json_dumpf(json, file, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    fputc('\n', file);
    return GRIDTUNE_OK;
}

int cli_report_summary(const cli_runner *runner, json_t *summary)
{
    cli_put_into_words(summary);
    const char *path = runner->asked.summary;
    if (json_array_size(json_object_get(summary, "kernels"))) {
        fputc('\n', stderr);
        cli_print_run_summary(stderr, summary);
    }
    return path ? cli_exit_status(cli_write_file(path, write_json, summary)) : CLI_DONE;
}

bool cli_has_variant(const json_t *summary)
{
    const json_t *kernels = json_object_get(summary, "kernels");
    for (size_t i = 0; i < json_array_size(kernels); i++)
        if (*cli_text_in(json_array_get(kernels, i), "config"))
            return true;
    return false;
}

void cli_print_next(const cli_runner *runner, const json_t *summary, bool is_to_tune)
{
    const cli_run_request *asked = &runner->asked;
    bool names_cache = asked->options.cache && !cli_getenv("GRIDTUNE_CACHE");
    if (!is_to_tune && !cli_has_variant(summary)) {
        cli_paragraph(stderr, CLI_PLAIN, "No kernel has a faster variant.");
        return;
    }
    cli_paragraph(stderr, CLI_PLAIN, "Next: gridtune %s%s%s%s -- %s%s",
                  is_to_tune ? "tune" : "run --mode cached",
                  runner->tuner->settings.unproved ? " --unproved" : "",
                  names_cache ? " --cache " : "", names_cache ? asked->options.cache : "",
                  runner->program.words[0], runner->program.words[1] ? " ..." : "");
}
