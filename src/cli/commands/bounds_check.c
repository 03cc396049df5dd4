/* A file that includes its own bounds header was solved with the old one. This tries the new. */
#include "cli/formats/bounds_header.h"

#include "cli/cli.h"

#include <string.h>

static const char rule[] =
    "The header's macros must not size anything, such as a __shared__ array, "
    "because the answer depends on those sizes. Nothing was written";

/* The text that puts the new header in the old one's place, or NULL if no trial is needed. */
static gridtune_status find_prelude(gt_toolchain *toolchain, const char *path, const char *text,
                                    const char **prelude)
{
    char *old;
    bool exists = gt_read_file(toolchain->heap, path, &old, NULL) == GRIDTUNE_OK;
    const char *hook = exists ? strstr(old, CLI_BOUNDS_HOOK) : NULL, *replacement;
    *prelude = !hook && strstr(toolchain->source_text, basename(path)) ? text : NULL;
    if (!hook || strcmp(old, text) == 0)
        return GRIDTUNE_OK;
    hook = gt_must_copy(toolchain->heap, hook, strcspn(hook, " \r\n"));
    GT_TRY(gt_scratch_header(
        toolchain, gt_must_format(toolchain->heap, "#undef %s\n%s", hook, text), &replacement));
    *prelude = gt_must_format(toolchain->heap, "#define %s \"%s\"\n", hook, replacement);
    return GRIDTUNE_OK;
}

static int try_row(gt_solver *solver, const cli_bounds_row *row, const char *path)
{
    gt_solution again = row->solution;
    if (gt_measure_again(solver, row->entry, &again) != GRIDTUNE_OK) {
        if (!again.compiler_errors)
            return cli_fail(CLI_FAILED, "cannot try the new %s: %s", path, gridtune_last_error());
        fputs(again.compiler_errors, stderr);
        return cli_fail(
            CLI_FAILED,
            "%s does not compile with the new %s. If a macro is missing, leave out --kernel. %s",
            solver->toolchain->source, path, rule);
    }
    const gt_usage *before = &row->solution.usage, *after = &again.usage;
    bool shared = after->static_shared != before->static_shared;
    if (!shared && !after->spill_bytes && after->local_bytes == before->local_bytes)
        return CLI_DONE;
    return cli_fail(CLI_FAILED,
                    "%s on %s: the new %s would change its %s memory from %zu to %zu bytes. %s",
                    row->entry->label, row->arch->given, path, shared ? "shared" : "local",
                    shared ? before->static_shared : before->local_bytes,
                    shared ? after->static_shared : after->local_bytes, rule);
}

int cli_try_bounds_header(gt_toolchain *toolchain, const gt_wish *wish, const cli_bounds_row *rows,
                          size_t count, const char *path, const char *text)
{
    const char *prelude;
    int status = cli_exit_status(find_prelude(toolchain, path, text, &prelude));
    gt_solver *solvers = gt_must_array(toolchain->heap, count, sizeof *solvers);
    for (size_t i = 0; prelude && status == CLI_DONE && i < count; i++) {
        solvers[i] = (gt_solver){
            .toolchain = toolchain, .arch = rows[i].arch, .wish = wish, .prelude = prelude};
        gt_solver *first_of_arch = solvers;
        while (first_of_arch->arch != rows[i].arch)
            first_of_arch++;
        status = try_row(first_of_arch, &rows[i], path);
    }
    return status;
}
