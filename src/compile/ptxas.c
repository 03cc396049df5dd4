#include "compile/ptxas.h"

#include <stdio.h>
#include <string.h>

/* One call of gt_ptxas_assemble. */
typedef struct batch {
    gt_ptxas *ptxas;
    gt_heap *heap;
    gt_scratch scratch;
    gt_ptxas_options options;
} batch;

#define set_obstacle(ptxas, kind, ...)                                                             \
    ((ptxas)->obstacle = (kind), snprintf((ptxas)->reason, sizeof(ptxas)->reason, __VA_ARGS__))

static gridtune_status ask_version(batch *b)
{
    gt_ptxas *ptxas = b->ptxas;
    gt_job job = {.argv = (const char *[]){ptxas->path, "--version", NULL}};
    GT_TRY(gt_jobs_run(&b->scratch, b->heap, &ptxas->limits, &job, 1));
    if (job.state == GT_JOB_WAITING)
        return GRIDTUNE_OK;
    ptxas->version = gt_toolkit_version(job.log);
    /* A driver loads the code of every toolkit up to the last one of its own major version. */
    if (!ptxas->version)
        set_obstacle(ptxas, GT_PTXAS_MISSING, "%.160s does not give its version", ptxas->path);
    else if (ptxas->driver_version && ptxas->version / 1000 > ptxas->driver_version / 1000)
        set_obstacle(ptxas, GT_PTXAS_TOO_NEW,
                     "ptxas is from CUDA %d.%d, and the driver loads code only up to CUDA %d",
                     GT_VERSION_PARTS(ptxas->version), ptxas->driver_version / 1000);
    return GRIDTUNE_OK;
}

static gridtune_status make_job(batch *b, const gt_assembly *assembly, gt_job *job)
{
    const char *input;
    GT_TRY(gt_scratch_write(&b->scratch, b->heap, "ptx", assembly->ptx, &input));
    job->output = gt_scratch_path(&b->scratch, b->heap, "cubin");
    const char *words[] = {b->ptxas->path, "-v", "-arch", b->ptxas->arch, "-o", job->output, input};
    job->argv = gt_heap_array(b->heap, GT_COUNT(words) + b->options.count + 2, sizeof *words);
    if (!job->output || !job->argv)
        return gt_no_memory();
    memcpy(job->argv, words, sizeof words);
    for (size_t i = 0; i < b->options.count; i++)
        job->argv[GT_COUNT(words) + i] = b->options.words[i];
    if (assembly->is_relocatable)
        job->argv[GT_COUNT(words) + b->options.count] = "--compile-only";
    return GRIDTUNE_OK;
}

/* Whether a job failed for the age of ptxas, and not for a mistake in the PTX. */
static bool met_obstacle(gt_ptxas *ptxas, const char *log)
{
    if (strstr(log, "is not defined for option 'gpu-name'"))
        set_obstacle(ptxas, GT_PTXAS_UNKNOWN_ARCH, "the ptxas of CUDA %d.%d does not know %.16s",
                     GT_VERSION_PARTS(ptxas->version), ptxas->arch);
    else if (strstr(log, "Unsupported .version"))
        set_obstacle(ptxas, GT_PTXAS_TOO_OLD, "the ptxas of CUDA %d.%d is older than the PTX",
                     GT_VERSION_PARTS(ptxas->version));
    else
        return false;
    return true;
}

static gridtune_status take_result(batch *b, const gt_job *job, gt_assembly *assembly)
{
    if (job->state == GT_JOB_FAILED && met_obstacle(b->ptxas, job->log))
        return GRIDTUNE_OK;
    if (job->state == GT_JOB_DONE) {
        char *cubin;
        GT_TRY(gt_read_file(b->heap, job->output, &cubin, &assembly->cubin_size));
        assembly->cubin = cubin;
        if (assembly->entry)
            GT_TRY(gt_usage_read(job->log, (gt_span){cubin, assembly->cubin_size}, assembly->entry,
                                 &assembly->usage));
    }
    assembly->state = job->state;
    assembly->log = job->log;
    return GRIDTUNE_OK;
}

static gridtune_status assemble_all(batch *b, gt_assembly *assemblies, size_t count)
{
    if (!b->ptxas->version)
        GT_TRY(ask_version(b));
    if (!b->ptxas->version || b->ptxas->obstacle)
        return GRIDTUNE_OK;
    gt_job *jobs = gt_heap_array(b->heap, count, sizeof *jobs);
    if (!jobs)
        return gt_no_memory();
    for (size_t i = 0; i < count; i++)
        GT_TRY(make_job(b, &assemblies[i], &jobs[i]));
    GT_TRY(gt_jobs_run(&b->scratch, b->heap, &b->ptxas->limits, jobs, count));
    for (size_t i = 0; i < count; i++)
        GT_TRY(take_result(b, &jobs[i], &assemblies[i]));
    return GRIDTUNE_OK;
}

gridtune_status gt_ptxas_assemble(gt_ptxas *ptxas, gt_heap *heap, gt_assembly *assemblies,
                                  size_t count)
{
    for (size_t i = 0; i < count; i++)
        assemblies[i] = (gt_assembly){.ptx = assemblies[i].ptx,
                                      .entry = assemblies[i].entry,
                                      .is_relocatable = assemblies[i].is_relocatable};
    batch b = {.ptxas = ptxas, .heap = heap};
    GT_TRY(gt_ptxas_options_parse(ptxas->options, &b.options));
    if (!ptxas->obstacle && !ptxas->version && !gt_find_tool("ptxas", ptxas->path))
        set_obstacle(ptxas, GT_PTXAS_MISSING, "there is no ptxas on PATH or under CUDA_HOME");
    if (ptxas->obstacle)
        return GRIDTUNE_OK;
    GT_TRY(gt_scratch_open(&b.scratch, false));
    gridtune_status status = assemble_all(&b, assemblies, count);
    gt_scratch_close(&b.scratch);
    return status;
}
