#include "compile/measure.h"

#include <stdio.h>
#include <string.h>

static bool same_bounds(gt_bounds a, gt_bounds b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

const gt_ptx_build *gt_want_build(gt_measurer *measurer, const gt_arch *arch, gt_bounds bounds)
{
    gt_ptx_build **link = &measurer->builds;
    for (; *link; link = &(*link)->next)
        if ((*link)->arch == arch && same_bounds((*link)->bounds, bounds))
            return *link;
    *link = gt_must_array(measurer->toolchain->heap, 1, sizeof **link);
    **link = (gt_ptx_build){.arch = arch, .bounds = bounds};
    return *link;
}

const gt_measurement *gt_want_usage(gt_measurer *measurer, const gt_ptx_build *build,
                                    const gt_ptx_entry *entry, unsigned threads)
{
    gt_measurement **link = &measurer->measurements;
    for (; *link; link = &(*link)->next)
        if ((*link)->build == build && (*link)->entry == entry && (*link)->threads == threads)
            return *link;
    *link = gt_must_array(measurer->toolchain->heap, 1, sizeof **link);
    **link = (gt_measurement){.build = build, .entry = entry, .threads = threads};
    return *link;
}

static gridtune_status run_to_the_end(gt_toolchain *toolchain, gt_job *jobs, size_t count)
{
    GT_TRY(gt_run_jobs(toolchain, jobs, count));
    for (size_t i = 0; i < count; i++)
        if (jobs[i].state == GT_JOB_WAITING)
            return gt_fail(GRIDTUNE_ERROR_INVALID, "interrupted");
    return GRIDTUNE_OK;
}

static gridtune_status make_builds(gt_measurer *measurer)
{
    gt_toolchain *toolchain = measurer->toolchain;
    gt_heap *heap = toolchain->heap;
    gt_ptx_build *first = measurer->builds; /* those that wait are at the end */
    while (first && first->state != GT_JOB_WAITING)
        first = first->next;
    gt_job *jobs = NULL;
    size_t count = 0;
    for (const gt_ptx_build *build = first; build; build = build->next) {
        const char *bounds =
            same_bounds(build->bounds, GT_AS_WRITTEN) ? "" : gt_bounds_prelude(heap, build->bounds);
        const char *prelude =
            gt_must_format(heap, "%s%s", bounds, measurer->prelude ? measurer->prelude : "");
        jobs = gt_must_grow(heap, jobs, count, sizeof *jobs);
        GT_TRY(gt_ptx_job(toolchain, build->arch->name, prelude, &jobs[count++]));
    }
    GT_TRY(run_to_the_end(toolchain, jobs, count));
    for (gt_ptx_build *build = first; build; build = build->next, jobs++) {
        if (jobs->state == GT_JOB_DONE)
            GT_TRY(gt_read_ptx(toolchain, jobs, &build->ptx));
        build->state = jobs->state;
        build->log = jobs->log;
    }
    return GRIDTUNE_OK;
}

/* A symbol with internal linkage may change from one run of nvcc to the next. */
static const gt_ptx_entry *same_kernel_in(const gt_ptx *ptx, const gt_ptx_entry *entry)
{
    const gt_ptx_entry *found = NULL;
    for (size_t i = 0; i < ptx->count; i++) {
        if (strcmp(ptx->entries[i].symbol, entry->symbol) == 0)
            return &ptx->entries[i];
        if (strcmp(ptx->entries[i].signature, entry->signature) == 0)
            found = &ptx->entries[i];
    }
    return found;
}

/* Writes a copy of the PTX with a smaller .maxntid. Older versions of ptxas have no option for it.
 */
static gridtune_status lower_threads(gt_toolchain *toolchain, unsigned from, unsigned to,
                                     gt_ptx *ptx)
{
    char before[32], after[32];
    size_t length = (size_t)snprintf(before, sizeof before, ".maxntid %u", from);
    snprintf(after, sizeof after, ".maxntid %-10u", to);
    char *text = gt_must_copy(toolchain->heap, ptx->text, strlen(ptx->text));
    for (char *at = text; (at = strstr(at, before)); at += length)
        memcpy(at, after, length);
    return gt_scratch_write(&toolchain->scratch, toolchain->heap, "ptx", text, &ptx->path);
}

/* The kernel in the measurement's own build. Without one, the measurement has failed. */
static const gt_ptx_entry *find_or_fail(gt_heap *heap, gt_measurement *measurement)
{
    const gt_ptx_build *build = measurement->build;
    const gt_ptx_entry *entry = same_kernel_in(&build->ptx, measurement->entry);
    if (entry && !entry->undefined_callee)
        return entry;
    measurement->state = GT_JOB_FAILED;
    if (build->state == GT_JOB_FAILED)
        measurement->log = build->log;
    else if (entry)
        measurement->log = gt_must_format(
            heap, "error: %s calls %s, which is not in this file, so its registers are unknown\n",
            entry->label, entry->undefined_callee);
    else
        measurement->log = gt_must_format(heap, "error: the file no longer has the kernel %s\n",
                                          measurement->entry->label);
    return NULL;
}

static gridtune_status assemble_kernels(gt_measurer *measurer)
{
    gt_toolchain *toolchain = measurer->toolchain;
    gt_job *jobs = NULL;
    size_t count = 0;
    for (gt_measurement *m = measurer->measurements; m; m = m->next) {
        const gt_ptx_entry *entry =
            m->state == GT_JOB_WAITING ? find_or_fail(toolchain->heap, m) : NULL;
        if (!entry)
            continue;
        gt_ptx ptx = m->build->ptx;
        if (m->threads)
            GT_TRY(lower_threads(toolchain, m->build->bounds.max_threads, m->threads, &ptx));
        jobs = gt_must_grow(toolchain->heap, jobs, count, sizeof *jobs);
        jobs[count++] = gt_cubin_job(toolchain, m->build->arch->name, &ptx, entry,
                                     ptx.needs_linking ? "--extensible-whole-program" : NULL);
    }
    GT_TRY(run_to_the_end(toolchain, jobs, count));
    for (gt_measurement *m = measurer->measurements; m && jobs; m = m->next) {
        if (m->state != GT_JOB_WAITING)
            continue;
        const gt_job *job = jobs++;
        if (job->state == GT_JOB_DONE)
            GT_TRY(
                gt_read_usage(toolchain, job, same_kernel_in(&m->build->ptx, m->entry), &m->usage));
        m->state = job->state;
        m->log = job->log;
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_measure_wanted(gt_measurer *measurer)
{
    GT_TRY(make_builds(measurer));
    return assemble_kernels(measurer);
}
