/* gridtune run: watches a program, serves it stored variants, and tunes its launches afterwards. */
#include "cli/commands.h"
#include "cli/run/program.h"
#include "cli/run/stored.h"
#include "cli/run/summary.h"
#include "cli/shared/output.h"
#include "cli/shared/tuning.h"
#include "compile/memory.h"
#include "run/answers.h"
#include "run/folder.h"
#include "run/tune.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char *const mode_words[] = {[GT_RUN_TUNE] = "tune",
                                         [GT_RUN_CACHED] = "cached",
                                         [GT_RUN_SURVEY] = "survey",
                                         [GT_RUN_RETUNE] = "retune"};
static const gt_names mode_names = GT_NAMES(mode_words);

typedef struct request {
    gridtune_options options;
    gt_run_mode mode;
    const char *summary, *keep;
    unsigned capture_limit_mib;
} request;

static const cli_option options[] = {
    {"mode", "MODE",
     "tune (the default) serves what is known and tunes the rest; cached only serves; survey only "
     "ranks kernels by time; retune tunes everything again",
     CLI_FIELD(request, mode), .words = &mode_names},
    {"summary", "FILE", "also write the summary there, as JSON", CLI_FIELD(request, summary)},
    {"budget", "MS", "for all tuning together; 60000 by default, and 0 is no limit",
     CLI_FIELD(request, options.budget_ms), .most = 1e12},
    {"effort", "LEVEL", "quick, default or exhaustive", CLI_FIELD(request, options.effort),
     .words = &gt_effort_names, .variable = "GRIDTUNE_EFFORT"},
    CLI_UNPROVED_OPTION,
    {"keep", "FOLDER", "keep the captures there, for 'gridtune sweep'", CLI_FIELD(request, keep)},
    {"capture-limit", "MIB", "for all captures together; 8192 by default",
     CLI_FIELD(request, capture_limit_mib)},
    {"cache", "FILE", CLI_CACHE_HELP, CLI_FIELD(request, options.cache),
     .variable = "GRIDTUNE_CACHE"},
    {0}};

const cli_syntax cli_run_syntax = {
    "run",
    "Usage: gridtune run [FLAG...] -- PROGRAM [ARGUMENT...]\n"
    "Runs a CUDA program as it is, with the variants of its kernels that the cache holds. Once it\n"
    "has ended, tunes copies of its launches, and prints where the time went and what was "
    "gained.\n",
    options, "The program keeps its input, output, signals and exit status.\n"};

typedef struct running {
    request asked;
    char **words;
    cli_progress progress;
    gt_run_folder folder;
    gt_answers answers;
    gt_groups groups;
    int64_t started_at;
} running;

/* The program's own flags are never taken for these, even without "--". */
static int count_own_words(int argc, char **argv)
{
    int count = 1;
    while (count < argc && argv[count][0] == '-' && strcmp(argv[count], "--") != 0)
        count += cli_option_awaiting_value(&cli_run_syntax, argv[count]) ? 2 : 1;
    return count < argc ? count : argc;
}

static int parse(int argc, char **argv, running *run)
{
    run->asked = (request){.options = GRIDTUNE_OPTIONS_INIT, .capture_limit_mib = 8192};
    run->asked.options.budget_ms = 60000;
    int own = count_own_words(argc, argv);
    int status = cli_parse(&cli_run_syntax, own, argv, &run->asked, &run->words);
    if (status != CLI_CONTINUE)
        return status;
    run->words = argv + own + (argv[own] && strcmp(argv[own], "--") == 0);
    if (!run->words[0])
        return cli_fail(CLI_USAGE, "run needs a program, as in 'gridtune run -- ./simulate'");
    if (run->asked.keep && !gt_run_tunes(run->asked.mode))
        return cli_fail(CLI_USAGE, "--keep needs a mode that captures launches: tune or retune");
    return CLI_CONTINUE;
}

static int check_outputs(const running *run)
{
    const request *asked = &run->asked;
    size_t count = 0;
    while (run->words[count])
        count++;
    int status = asked->summary
                     ? cli_check_outputs(&(cli_files){.outputs = {asked->summary},
                                                      .cache = asked->options.cache,
                                                      .inputs = (const char *const *)run->words,
                                                      .input_count = count})
                     : CLI_DONE;
    if (status != CLI_DONE || !asked->keep)
        return status;
    gt_run_path inside;
    snprintf(inside.text, sizeof inside.text, "%s/.", asked->keep);
    if ((mkdir(asked->keep, 0700) != 0 && errno != EEXIST) || access(inside.text, W_OK) != 0)
        return cli_fail(CLI_USAGE, "cannot keep captures in '%s': %s", asked->keep,
                        strerror(errno));
    return CLI_DONE;
}

static gridtune_status prepare(running *run)
{
    const request *asked = &run->asked;
    GT_TRY(gt_run_folder_open(&run->folder));
    gt_profile *profile = run->folder.profile;
    const char *cache = run->groups.tuner->settings.cache;
    uint64_t limit = (uint64_t)asked->capture_limit_mib << 20;
    uint64_t room = gt_run_folder_room(&run->folder);
    snprintf(profile->cache, sizeof profile->cache, "%s", cache ? cache : GRIDTUNE_NO_CACHE);
    profile->mode = asked->mode;
    profile->effort = run->groups.tuner->settings.effort;
    profile->has_rows = asked->mode != GT_RUN_CACHED || asked->summary;
    profile->captures_all = asked->keep != NULL;
    profile->capture_limit = limit < room ? limit : room;
    return gt_answers_open(&run->answers, run->folder.scratch.folder, profile);
}

/* Never in place of another file. Returns -1 after a failure. */
static int create_kept(running *run, const gt_group *group, const char **path)
{
    gt_heap *heap = &run->groups.heap;
    char *name = gt_must_format(heap, "%s", cli_short_name(heap, group->name));
    for (char *at = name; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? *at : '_');
    for (unsigned number = 1;; number++) {
        *path =
            gt_must_format(heap, "%s/%s-%u" GT_CAPTURE_EXTENSION, run->asked.keep, name, number);
        int file = open(*path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (file >= 0 || errno != EEXIST)
            return file;
    }
}

static int keep_capture(running *run, const gt_group *group)
{
    const char *path;
    int from = open(group->capture, O_RDONLY | O_CLOEXEC), to = create_kept(run, group, &path);
    ssize_t copied = from < 0 || to < 0 ? -1 : 1;
    while (copied > 0)
        copied = sendfile(to, from, NULL, INT_MAX);
    bool is_kept = (to < 0 || close(to) == 0) && copied == 0;
    if (is_kept)
        cli_say("kept %s", path);
    else
        cli_say("cannot write '%s': %s", path, cli_write_error(errno));
    if (to >= 0 && !is_kept)
        unlink(path);
    if (from >= 0)
        close(from);
    return is_kept ? CLI_DONE : CLI_FAILED;
}

static void announce(void *user, gt_heap *heap, const gt_group *next)
{
    cli_progress *progress = user;
    cli_progress_clear(progress);
    if (!next)
        return;
    *progress = cli_progress_start(stderr, cli_short_name(heap, next->name));
    if (!progress->terminal)
        cli_say("tuning %s", progress->label);
}

static int learn(running *run, const cli_program_end *end)
{
    const request *asked = &run->asked;
    gt_groups *groups = &run->groups;
    gt_run_tuning tuning = {.each = {.tuner = groups->tuner,
                                     .effort = groups->tuner->settings.effort,
                                     .budget_ms = asked->options.budget_ms,
                                     .cancel = cli_run_is_cancelled,
                                     .progress = cli_progress_follow,
                                     .user = &run->progress},
                            .announce = announce,
                            .folder = run->folder.scratch.folder,
                            .retunes_before =
                                asked->mode == GT_RUN_RETUNE ? run->started_at + 1 : 0};
    bool was_stopped = WIFSIGNALED(end->status) || end->was_told_to_end;
    gt_choose_captures(groups, tuning.folder);
    for (gt_group *group = groups->items; group < groups->items + groups->count; group++) {
        cli_exit_status(gt_group_confirm(groups, group));
        if (was_stopped && group->capture)
            group->reason = "the program was ended by a signal";
    }
    if (!was_stopped)
        gt_tune_groups(groups, &tuning);
    int status = CLI_DONE;
    for (size_t i = 0; asked->keep && i < groups->count; i++)
        status |= groups->items[i].capture ? keep_capture(run, &groups->items[i]) : CLI_DONE;
    return status;
}

static gridtune_status write_json(FILE *file, const void *json)
{
    json_dumpf(json, file, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    fputc('\n', file);
    return GRIDTUNE_OK;
}

static int report(running *run)
{
    const request *asked = &run->asked;
    json_t *summary = cli_run_summary(&run->groups, run->words[0], mode_words[asked->mode]);
    if (run->groups.count) {
        fputc('\n', stderr);
        cli_exit_status(cli_print_run_summary(stderr, summary));
    } else if (run->folder.profile && run->folder.profile->has_rows) {
        cli_say("no launch of a CUDA kernel was seen");
    }
    const char *cache = run->groups.tuner->settings.cache;
    if (cache && run->groups.count && gt_run_tunes(asked->mode))
        cli_exit_status(cli_store_run(cache, summary));
    int status = asked->summary
                     ? cli_exit_status(cli_write_file(asked->summary, write_json, summary))
                     : CLI_DONE;
    json_decref(summary);
    return status;
}

int cli_run(int argc, char **argv)
{
    running run = {.progress = cli_progress_start(stderr, ""), .started_at = time(NULL)};
    int status = parse(argc, argv, &run);
    if (status != CLI_CONTINUE || (status = check_outputs(&run)) != CLI_DONE)
        return status;
    if (cli_open_tuner(run.asked.options, &run.progress, &run.groups.tuner) != GRIDTUNE_OK)
        return cli_fail(CLI_USAGE, "%s", gridtune_last_error());
    if (prepare(&run) != GRIDTUNE_OK) {
        cli_say("%s, so the program runs as it is", gridtune_last_error());
        gt_run_folder_close(&run.folder);
    }
    const gt_profile *profile = run.folder.profile;
    cli_program_end end =
        cli_run_program(run.words, profile ? run.folder.scratch.folder : NULL, &run.answers);
    gt_answers_close(&run.answers);
    if (profile)
        gt_groups_read(&run.groups, profile);
    if (profile && gt_run_tunes(run.asked.mode))
        status = learn(&run, &end);
    if (end.has_started)
        status |= report(&run);
    gt_run_folder_close(&run.folder);
    gt_groups_free(&run.groups);
    gridtune_close(run.groups.tuner);
    return end.status ? cli_end_like(&end) : status;
}
