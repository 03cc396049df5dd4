#include "cli/shared/tuning.h"

#include "cli/shared/interrupt.h"
#include "handle/tuner.h"

#include <stdlib.h>

bool cli_take_unproved(const cli_value *value, void *field)
{
    (void)value, (void)field;
    return setenv("GRIDTUNE_UNPROVED", "1", 1) == 0;
}

/* Errors also come back as statuses, and are reported there. */
static void log_message(void *progress, gridtune_log_level level, const char *message)
{
    if (level == GRIDTUNE_LOG_ERROR)
        return;
    cli_progress_clear(progress);
    cli_say("%s", message);
}

gridtune_status cli_open_tuner(gridtune_options options, bool has_mode_flag, cli_progress *progress,
                               gridtune **tuner)
{
    const char *const already_read[] = {CLI_OPTION_VARIABLES,
                                        has_mode_flag ? "GRIDTUNE_MODE" : NULL, NULL};
    options.mode = GRIDTUNE_MODE_RETUNE;
    options.require_cache = 1;
    options.log = log_message;
    options.log_user = progress;
    return gt_tuner_open(&options, already_read, tuner);
}

bool cli_read_mode(bool *forbids_trials)
{
    const char *word = cli_getenv("GRIDTUNE_MODE");
    int mode = GRIDTUNE_MODE_RETUNE;
    if (word && gt_name_parse(&gt_mode_names, "GRIDTUNE_MODE", word, &mode) != GRIDTUNE_OK)
        return cli_fail(false, "%s", gridtune_last_error());
    *forbids_trials = mode == GRIDTUNE_MODE_CACHED || mode == GRIDTUNE_MODE_OFF;
    return true;
}

bool cli_may_run_trials(const char *what)
{
    bool is_forbidden;
    return cli_read_mode(&is_forbidden) &&
           (!is_forbidden ||
            cli_fail(false, "%s runs trials, which this GRIDTUNE_MODE forbids; unset it", what));
}

typedef struct watcher {
    const gridtune_kernel *kernel;
    cli_progress *progress;
} watcher;

static void show_progress(void *user, const gridtune_result *so_far)
{
    const watcher *watching = user;
    char best[GRIDTUNE_MAX_CONFIG_TEXT];
    bool known = so_far->time_ms > 0 && gridtune_config_to_text(watching->kernel, &so_far->config,
                                                                best, sizeof best) == GRIDTUNE_OK;
    cli_progress_update(watching->progress, so_far, known ? best : NULL);
}

gridtune_status cli_tune(gridtune_kernel *kernel, const gridtune_call *call, const char *label,
                         cli_progress *progress, gridtune_result *result)
{
    *progress = cli_progress_start(stderr, label);
    *result = (gridtune_result)GRIDTUNE_RESULT_INIT;
    watcher watching = {kernel, progress};
    gridtune_tune_options options = GRIDTUNE_TUNE_OPTIONS_INIT;
    options.result = result;
    options.cancel = cli_interrupted;
    options.progress = show_progress;
    options.user = &watching;
    gridtune_status status = gridtune_tune(kernel, call, &options);
    cli_progress_finish(progress, status == GRIDTUNE_OK ? result : NULL);
    return status;
}
