#include "cli/bounds/trial.h"

#include "cli/bounds/header.h"
#include "cli/shared/cli.h"
#include "cli/shared/header.h"

#include <string.h>

static const char rule[] =
    "The header's macros must not size anything, such as a __shared__ array, "
    "because the answer depends on those sizes. Nothing was written";

/* The text that puts the new header in the old one's place, or NULL if no trial is needed. */
static gridtune_status find_prelude(gt_toolchain *toolchain, const char *path, const char *text,
                                    const char **prelude)
{
    char *old;
    bool exists = cli_read_header(toolchain->heap, path, &old) == GRIDTUNE_OK;
    const char *hook = exists ? strstr(old, CLI_BOUNDS_HOOK) : NULL, *replacement;
    *prelude = !hook && strstr(toolchain->source_text, basename(path)) ? text : NULL;
    if (!hook || strcmp(old, text) == 0)
        return GRIDTUNE_OK;
    hook = gt_must_copy(toolchain->heap, hook, strcspn(hook, " \n"));
    GT_TRY(gt_scratch_header(
        toolchain, gt_must_format(toolchain->heap, "#undef %s\n%s", hook, text), &replacement));
    *prelude = gt_must_format(toolchain->heap, "#define %s \"%s\"\n", hook, replacement);
    return GRIDTUNE_OK;
}

static int check_row(const gt_bounds_row *row, const gt_measurement *again, const char *source,
                     const char *path)
{
    if (again->state == GT_JOB_FAILED) {
        fputs(again->log, stderr);
        return cli_fail(
            CLI_FAILED,
            "%s does not compile with the new %s. If a macro is missing, leave out --kernel, or "
            "see below why its kernel has no answer. %s",
            source, path, rule);
    }
    const gt_usage *before = &row->solution.usage, *after = &again->usage;
    bool shared = after->static_shared != before->static_shared;
    if (!shared && after->spill_bytes <= before->spill_bytes &&
        after->local_bytes == before->local_bytes)
        return CLI_DONE;
    return cli_fail(CLI_FAILED,
                    "%s on %s: the new %s would change its %s memory from %zu to %zu bytes. %s",
                    row->entry->label, row->arch->given, path, shared ? "shared" : "local",
                    shared ? before->static_shared : before->local_bytes,
                    shared ? after->static_shared : after->local_bytes, rule);
}

static const gt_measurement *want_answer(gt_measurer *measurer, const gt_bounds_goal *goal,
                                         const gt_bounds_row *row)
{
    gt_bounds answer = {.max_threads = row->solution.max_threads, .min_blocks = goal->min_blocks};
    return gt_want_usage(measurer, gt_want_build(measurer, row->arch, answer), row->entry, 0);
}

int cli_try_bounds_header(gt_toolchain *toolchain, const gt_bounds_goal *goal,
                          const gt_bounds_row *rows, size_t count, const char *path,
                          const char *text)
{
    gt_measurer measurer = {.toolchain = toolchain};
    int status = cli_exit_status(find_prelude(toolchain, path, text, &measurer.prelude));
    if (status != CLI_DONE || !measurer.prelude)
        return status;
    for (size_t i = 0; i < count; i++)
        if (rows[i].solution.max_threads)
            want_answer(&measurer, goal, &rows[i]);
    status = cli_exit_status(gt_measure_wanted(&measurer));
    for (size_t i = 0; status == CLI_DONE && i < count; i++)
        if (rows[i].solution.max_threads)
            status = check_row(&rows[i], want_answer(&measurer, goal, &rows[i]), toolchain->source,
                               path);
    return status;
}
