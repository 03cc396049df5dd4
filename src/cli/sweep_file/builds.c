/* Compiles builds on demand: to PTX, which names the kernel and its parameters, then to a cubin. */
#include "cli/sweep_file/sweep.h"

#include "cli/formats/header.h"
#include "cli/options/expression.h"
#include "cli/options/source.h"

#include <inttypes.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static const char *prelude_of(const cli_file_sweep *sweep, size_t build)
{
    const cli_file_options *options = &sweep->options;
    const char *text =
        gt_must_format(sweep->heap, "#define GRIDTUNE_SWEEPING 1\n%s",
                       options->axis_count > options->macro_count
                           ? gt_bounds_prelude(sweep->heap, cli_bounds_of(options, build))
                           : "");
    for (size_t i = 0; i < options->macro_count; i++)
        text = gt_must_format(sweep->heap, "%s#define %s %s\n", text, options->axes[i].name,
                              cli_value_of(options, build, i)->text);
    return text;
}

/* --kernel with the build's values for its macros: "relax<float, UNROLL>". */
static const char *kernel_name_of(const cli_file_sweep *sweep, size_t build)
{
    const cli_file_options *options = &sweep->options;
    const char *name = options->kernel ? "" : NULL;
    for (const char *at = options->kernel; at && *at;) {
        size_t length = cli_identifier_length(at) ? cli_identifier_length(at) : 1;
        const char *word = gt_must_copy(sweep->heap, at, length), *replacement = word;
        for (size_t i = 0; i < options->macro_count; i++)
            if (strcmp(options->axes[i].name, word) == 0)
                replacement = cli_value_of(options, build, i)->text;
        name = gt_must_format(sweep->heap, "%s%s", name, replacement);
        at += length;
    }
    return name;
}

/* The line of a compiler's output that is worth keeping as a trial's reason. */
static const char *first_error(gt_heap *heap, const char *log)
{
    const char *line = strstr(log, "error");
    line = line ? line : log;
    size_t length = strcspn(line, "\r\n");
    char *reason = gt_must_copy(heap, line, length < 300 ? length : 300);
    for (char *at = reason; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    return *reason ? reason : "nvcc failed";
}

/* Shows the failure as the compiler gave it. */
static void fail_build(cli_file_sweep *sweep, size_t index, const char *log)
{
    cli_build *build = &sweep->builds[index];
    cli_progress_clear(&sweep->progress);
    cli_say("%s does not compile; the sweep goes on without it", build->label);
    cli_show_compiler_log(log, &sweep->last_log);
    build->attempted = true;
    const char *reason = first_error(sweep->heap, log);
    for (uint32_t i = build->first; i < build->first + build->count; i++) {
        cli_trial *trial = &sweep->trials[i];
        trial->tried = !trial->reason;
        sweep->result.tried += trial->tried;
        cli_reject(sweep, trial, GT_TRIAL_COMPILE_FAILED, reason);
    }
}

/* Turns a PTX job that is done into the job for its cubin. */
static gridtune_status accept_ptx(cli_file_sweep *sweep, size_t index, gt_job *job)
{
    cli_file_options *options = &sweep->options;
    cli_build *build = &sweep->builds[index];
    GT_TRY(gt_read_ptx(&options->toolchain, job, &build->ptx));
    GT_TRY(gt_ptx_find(sweep->heap, &build->ptx, kernel_name_of(sweep, index), &build->entry));
    GT_TRY(cli_arguments_check(sweep->heap, options->arguments, options->argument_count,
                               build->entry));
    *job = gt_cubin_job(&options->toolchain, sweep->arch, &build->ptx, build->entry, NULL);
    return GRIDTUNE_OK;
}

static gridtune_status accept_cubin(cli_build *build, const gt_job *job)
{
    GT_TRY(gt_usage_parse(job->log, build->entry->symbol, &build->usage));
    build->attempted = true;
    build->cubin = job->output;
    return GRIDTUNE_OK;
}

static gridtune_status compile_builds(cli_file_sweep *sweep, const size_t *builds, size_t count)
{
    gt_toolchain *toolchain = &sweep->options.toolchain;
    gt_job *jobs = gt_must_array(sweep->heap, count, sizeof *jobs);
    size_t *survivors = gt_must_array(sweep->heap, count, sizeof *survivors), left = 0;
    for (size_t i = 0; i < count; i++)
        GT_TRY(gt_ptx_job(toolchain, sweep->arch, prelude_of(sweep, builds[i]), &jobs[i]));
    GT_TRY(gt_run_jobs(toolchain, jobs, count));
    for (size_t i = 0; i < count; i++) {
        if (jobs[i].state == GT_JOB_FAILED) {
            fail_build(sweep, builds[i], jobs[i].log);
        } else if (jobs[i].state == GT_JOB_DONE) {
            survivors[left] = builds[i];
            jobs[left] = jobs[i];
            if (accept_ptx(sweep, builds[i], &jobs[left]) == GRIDTUNE_OK)
                left++;
            else
                fail_build(sweep, builds[i],
                           gt_must_format(sweep->heap, "%s\n", gridtune_last_error()));
        }
    }
    GT_TRY(gt_run_jobs(toolchain, jobs, left));
    for (size_t i = 0; i < left; i++) {
        if (jobs[i].state == GT_JOB_FAILED) {
            fail_build(sweep, survivors[i], jobs[i].log);
        } else if (jobs[i].state == GT_JOB_DONE) {
            GT_TRY(accept_cubin(&sweep->builds[survivors[i]], &jobs[i]));
            cli_judge_build(sweep, survivors[i]);
        }
    }
    return GRIDTUNE_OK;
}

int cli_compile_builds(cli_file_sweep *sweep, const size_t *builds, size_t count)
{
    return cli_exit_status(compile_builds(sweep, builds, count));
}

/* Alone and first, so that a mistake in the command is told once, and early. */
int cli_compile_baseline(cli_file_sweep *sweep)
{
    gt_toolchain *toolchain = &sweep->options.toolchain;
    gt_job job;
    int status;
    if ((status =
             cli_exit_status(gt_ptx_job(toolchain, sweep->arch, prelude_of(sweep, 0), &job))) ||
        (status = cli_compile(toolchain, &job, 1)))
        return status;
    cli_show_compiler_log(job.log, &sweep->last_log);
    if (accept_ptx(sweep, 0, &job) != GRIDTUNE_OK)
        return cli_fail(CLI_USAGE, "%s", gridtune_last_error());
    status = cli_compile(toolchain, &job, 1);
    return status ? status : cli_exit_status(accept_cubin(sweep->builds, &job));
}

/* Leaves out the lines that change with the file's path or from one run of nvcc to the next. */
static uint64_t digest_of(const gt_ptx *ptx)
{
    static const char *const unstable[] = {"_GLOBAL__N_", "_INTERNAL_", "__nv_static_", ".file"};
    uint64_t digest = 0;
    for (const char *line = ptx->text; *line;) {
        size_t length = strcspn(line, "\n");
        bool stable = true;
        for (size_t i = 0; i < GT_COUNT(unstable); i++)
            stable = stable && !memmem(line, length, unstable[i], strlen(unstable[i]));
        if (stable)
            digest = XXH64(line, length, digest);
        line += length + (line[length] != '\0');
    }
    return digest;
}

const char *cli_version_of(const cli_file_sweep *sweep, size_t build)
{
    const char *text = sweep->options.toolchain.source_text, *label = sweep->builds[build].label;
    const char *kernel = sweep->builds[build].entry->signature;
    uint64_t digest = digest_of(&sweep->builds[build].ptx);
    digest = XXH64(text, strlen(text), XXH64(kernel, strlen(kernel), digest));
    return gt_must_format(sweep->heap, "%016" PRIx64,
                          (uint64_t)XXH64(label, strlen(label), digest));
}

bool cli_macro_had_no_effect(const cli_file_sweep *sweep, size_t axis)
{
    const cli_file_options *options = &sweep->options;
    size_t stride = 1;
    for (size_t i = 0; i < axis; i++)
        stride *= options->axes[i].count;
    bool compared = false;
    for (size_t i = 1; i < options->build_count; i++) {
        /* These two differ in this macro alone. */
        const cli_build *other = &sweep->builds[i];
        const cli_build *first = other - stride * cli_value_index(options, i, axis);
        if (other == first || !other->attempted || !first->attempted ||
            (!other->cubin && !first->cubin))
            continue;
        if (!other->cubin || !first->cubin ||
            strcmp(other->entry->signature, first->entry->signature) != 0 ||
            digest_of(&other->ptx) != digest_of(&first->ptx))
            return false;
        compared = true;
    }
    return compared;
}
