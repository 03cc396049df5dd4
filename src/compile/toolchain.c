#include "compile/toolchain.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *new_path(gt_toolchain *toolchain, const char *extension)
{
    return gt_must(gt_scratch_path(&toolchain->scratch, toolchain->heap, extension));
}

/* A path that nvcc's shell would expand is reached through an #include instead. */
static gridtune_status choose_input(gt_toolchain *toolchain)
{
    const char *source = toolchain->source;
    char whole[PATH_MAX];
    if (!realpath(source, whole))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "cannot read %s: %s", source, strerror(errno));
    if (!strpbrk(whole, GT_SHELL_CHARACTERS) && !strpbrk(source, GT_SHELL_CHARACTERS)) {
        toolchain->input =
            gt_must_format(toolchain->heap, "%s%s", *source == '-' ? "./" : "", source);
        return GRIDTUNE_OK;
    }
    if (strpbrk(whole, ">\r\n"))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "nvcc cannot take the path %s", whole);
    return gt_scratch_write(&toolchain->scratch, toolchain->heap, "cu",
                            gt_must_format(toolchain->heap, "#include <%s>\n", whole),
                            &toolchain->input);
}

static gridtune_status find_nvcc(gt_toolchain *toolchain)
{
    const char *name = toolchain->nvcc ? toolchain->nvcc : "nvcc";
    char path[PATH_MAX];
    if (!gt_find_tool(name, path))
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "cannot start %s: %s; put nvcc on PATH, or name it with --nvcc", name,
                       strerror(errno));
    toolchain->program = gt_must_copy(toolchain->heap, path, strlen(path));
    return GRIDTUNE_OK;
}

gridtune_status gt_toolchain_open(gt_toolchain *toolchain)
{
    char *text;
    GT_TRY(gt_read_file(toolchain->heap, toolchain->source, &text, NULL));
    toolchain->source_text = text;
    for (size_t i = 0; i < toolchain->flag_count; i++)
        if (strpbrk(toolchain->flags[i], "$`\n"))
            return gt_fail(GRIDTUNE_ERROR_INVALID,
                           "nvcc would let a shell expand the flag '%s'; put that text in a header",
                           toolchain->flags[i]);
    if (!toolchain->parallel)
        toolchain->parallel = gt_core_count();
    GT_TRY(gt_scratch_open(&toolchain->scratch, true));
    return choose_input(toolchain);
}

void gt_toolchain_close(gt_toolchain *toolchain)
{
    gt_scratch_close(&toolchain->scratch);
}

/* nvcc, the user's flags, then `words`. */
static void set_command(gt_toolchain *toolchain, const char *const *words, size_t count,
                        gt_job *job)
{
    job->argv = gt_must_array(toolchain->heap, toolchain->flag_count + count + 2, sizeof *words);
    for (size_t i = 0; i < toolchain->flag_count; i++)
        job->argv[1 + i] = toolchain->flags[i];
    memcpy(job->argv + 1 + toolchain->flag_count, words, count * sizeof *words);
}

gridtune_status gt_scratch_header(gt_toolchain *toolchain, const char *text, const char **path)
{
    return gt_scratch_write(&toolchain->scratch, toolchain->heap, "h", text, path);
}

static gridtune_status ptx_job_for(gt_toolchain *toolchain, const char *arch, const char *prelude,
                                   const char *input, gt_job *job)
{
    const char *header;
    GT_TRY(gt_scratch_header(toolchain, prelude, &header));
    *job = (gt_job){.output = new_path(toolchain, "ptx")};
    const char *words[] = {"-ptx",     "-x",   "cu", "-arch",     arch,
                           "-include", header, "-o", job->output, input};
    set_command(toolchain, words, GT_COUNT(words), job);
    return GRIDTUNE_OK;
}

gridtune_status gt_ptx_job(gt_toolchain *toolchain, const char *arch, const char *prelude,
                           gt_job *job)
{
    return ptx_job_for(toolchain, arch, prelude, toolchain->input, job);
}

gridtune_status gt_instance_job(gt_toolchain *toolchain, const char *arch, const char *prelude,
                                const char *kernel, gt_job *job)
{
    char whole[PATH_MAX];
    if (!realpath(toolchain->source, whole) || strpbrk(whole, ">\r\n"))
        return gt_ptx_job(toolchain, arch, prelude, job);
    /* Host code, which leaves the PTX as it is if the file has the instance already. */
    const char *input,
        *text = gt_must_format(toolchain->heap,
                               "#include <%s>\nvoid *gridtune_instance() { return (void *)%s; }\n",
                               whole, kernel);
    GT_TRY(gt_scratch_write(&toolchain->scratch, toolchain->heap, "cu", text, &input));
    return ptx_job_for(toolchain, arch, prelude, input, job);
}

const char *gt_bounds_prelude(gt_heap *heap, gt_bounds bounds)
{
    const char *attribute = "";
    if (bounds.max_registers)
        attribute = gt_must_format(heap, "maxnreg(%u)", bounds.max_registers);
    else if (bounds.min_blocks)
        attribute =
            gt_must_format(heap, "launch_bounds(%u, %u)", bounds.max_threads, bounds.min_blocks);
    else if (bounds.max_threads)
        attribute = gt_must_format(heap, "launch_bounds(%u)", bounds.max_threads);
    return gt_must_format(heap,
                          "#undef __launch_bounds__\n#define __launch_bounds__(...)\n"
                          "#undef __maxnreg__\n#define __maxnreg__(...)\n"
                          "#undef __global__\n"
                          "#define __global__ __attribute__((global)) __attribute__((%s))\n",
                          attribute);
}

gt_job gt_cubin_job(gt_toolchain *toolchain, const char *arch, const gt_ptx *ptx,
                    const gt_ptx_entry *entry, const char *ptxas_option)
{
    gt_job job = {.output = new_path(toolchain, "cubin")};
    const char *options = strpbrk(entry->symbol, GT_SHELL_CHARACTERS)
                              ? "-v"
                              : gt_must_format(toolchain->heap, "-v,--entry=%s", entry->symbol);
    if (ptxas_option)
        options = gt_must_format(toolchain->heap, "%s,%s", options, ptxas_option);
    /* Relocatable code cannot be loaded, and its report leaves out the functions that it calls. */
    const char *words[] = {"-cubin", "-rdc=false", "-arch",    arch,     "-Xptxas",
                           options,  "-o",         job.output, ptx->path};
    set_command(toolchain, words, GT_COUNT(words), &job);
    return job;
}

/* nvcc has one message for an architecture that it has dropped, and one for any that it never had.
 */
static gridtune_status check_architecture(const gt_job *job)
{
    if (job->state != GT_JOB_FAILED)
        return GRIDTUNE_OK;
    const char *refusal = strstr(job->log, "Unsupported gpu architecture '");
    if (!refusal && strstr(job->log, "is not defined for option 'gpu-architecture'"))
        refusal = strstr(job->log, "Value '");
    char arch[16];
    if (!refusal || sscanf(refusal, "%*[^']'%15[a-z0-9_]", arch) != 1)
        return GRIDTUNE_OK;
    return gt_fail(GRIDTUNE_ERROR_INVALID,
                   "this CUDA toolkit does not support %s; 'nvcc --list-gpu-code' lists what it "
                   "does, and --nvcc names another",
                   arch);
}

gridtune_status gt_run_jobs(gt_toolchain *toolchain, gt_job *jobs, size_t count)
{
    if (!toolchain->program)
        GT_TRY(find_nvcc(toolchain));
    for (size_t i = 0; i < count; i++)
        jobs[i].argv[0] = toolchain->program;
    gt_job_limits limits = {toolchain->parallel, toolchain->limit_ms, toolchain->cancel,
                            toolchain->user};
    GT_TRY(gt_jobs_run(&toolchain->scratch, toolchain->heap, &limits, jobs, count));
    for (size_t i = 0; i < count; i++)
        GT_TRY(check_architecture(&jobs[i]));
    return GRIDTUNE_OK;
}

gridtune_status gt_toolchain_require(gt_toolchain *toolchain, int version, const char *feature)
{
    gt_job job = {.argv = (const char *[]){NULL, "--version", NULL}};
    GT_TRY(gt_run_jobs(toolchain, &job, 1));
    int found = job.state == GT_JOB_DONE ? gt_toolkit_version(job.log) : 0;
    if (!found)
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "%s needs CUDA %d.%d, and %s did not give its version", feature,
                       GT_VERSION_PARTS(version), toolchain->program);
    if (found < version)
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "%s needs CUDA %d.%d or later, and %s is from %d.%d; --nvcc names another",
                       feature, GT_VERSION_PARTS(version), toolchain->program,
                       GT_VERSION_PARTS(found));
    return GRIDTUNE_OK;
}

gridtune_status gt_read_ptx(gt_toolchain *toolchain, const gt_job *job, gt_ptx *ptx)
{
    char *text;
    GT_TRY(gt_read_file(toolchain->heap, job->output, &text, NULL));
    GT_TRY(gt_ptx_parse(toolchain->heap, text, ptx));
    ptx->path = job->output;
    return GRIDTUNE_OK;
}

gridtune_status gt_read_usage(gt_toolchain *toolchain, const gt_job *job, const gt_ptx_entry *entry,
                              gt_usage *usage)
{
    char *cubin;
    size_t size;
    GT_TRY(gt_read_file(toolchain->heap, job->output, &cubin, &size));
    return gt_usage_read(job->log, (gt_span){cubin, size}, entry->symbol, usage);
}
