#include "compile/nvcc_provider.h"

#include "ptx/data_flow.h"

#include <inttypes.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Leaves out the lines that change with the file's path or from one run of nvcc to the next. */
static uint64_t hash_of(const gt_ptx *ptx)
{
    static const char *const unstable[] = {"_GLOBAL__N_", "_INTERNAL_", "__nv_static_", ".file"};
    uint64_t hash = 0;
    for (const char *line = ptx->text; *line;) {
        size_t length = strcspn(line, "\n");
        bool stable = true;
        for (size_t i = 0; i < GT_COUNT(unstable); i++)
            stable = stable && !memmem(line, length, unstable[i], strlen(unstable[i]));
        if (stable)
            hash = XXH64(line, length, hash);
        line += length + (line[length] != '\0');
    }
    return hash;
}

static uint64_t with_text(uint64_t hash, const char *text)
{
    return XXH64(text, strlen(text), hash);
}

gridtune_status gt_nvcc_ptx_job(gt_nvcc_provider *nvcc, uint32_t index, gt_job *job)
{
    const gt_nvcc_build *build = &nvcc->builds[index];
    return nvcc->instantiates
               ? gt_instance_job(nvcc->toolchain, nvcc->arch, build->prelude, build->kernel, job)
               : gt_ptx_job(nvcc->toolchain, nvcc->arch, build->prelude, job);
}

gridtune_status gt_nvcc_accept_ptx(gt_nvcc_provider *nvcc, uint32_t index, gt_job *job)
{
    gt_toolchain *toolchain = nvcc->toolchain;
    gt_nvcc_build *build = &nvcc->builds[index];
    GT_TRY(gt_read_ptx(toolchain, job, &build->ptx));
    GT_TRY(gt_ptx_find(toolchain->heap, &build->ptx, build->kernel, &build->entry));
    GT_TRY(nvcc->check(nvcc->user, build->entry));
    gt_ptx_module module;
    GT_TRY(gt_ptx_read(toolchain->heap, gt_span_of(build->ptx.text), &module));
    if (gt_ptx_is_data_independent(&module, build->entry->symbol))
        build->space.flags |= GRIDTUNE_REPEATABLE;
    build->code_hash = with_text(hash_of(&build->ptx), build->entry->signature);
    build->version = gt_must_format(toolchain->heap, "%016" PRIx64,
                                    with_text(with_text(build->code_hash, toolchain->source_text),
                                              nvcc->provider.builds[index].label));
    *job = gt_cubin_job(toolchain, nvcc->arch, &build->ptx, build->entry, NULL);
    return GRIDTUNE_OK;
}

void gt_nvcc_set_limits(gt_nvcc_provider *nvcc, uint32_t index)
{
    gt_nvcc_build *build = &nvcc->builds[index];
    bool is_ready = nvcc->provider.builds[index].state == GT_BUILD_READY;
    /* Until it is compiled, the baseline's registers are the best guess at what is resident. */
    gt_usage usage =
        is_ready ? build->usage : (gt_usage){.registers = nvcc->builds[0].usage.registers};
    unsigned bound =
        !build->max_threads && is_ready ? build->entry->max_threads : build->max_threads;
    build->space.device = nvcc->device;
    build->space.variants[0].limits = gt_usage_limits(&usage, &nvcc->device, bound);
}

gridtune_status gt_nvcc_accept_cubin(gt_nvcc_provider *nvcc, uint32_t index, const gt_job *job)
{
    gt_nvcc_build *build = &nvcc->builds[index];
    gt_image *image = &build->space.variants[0].image;
    char *cubin;
    GT_TRY(gt_read_file(nvcc->toolchain->heap, job->output, &cubin, &image->size));
    GT_TRY(gt_usage_read(job->log, (gt_span){cubin, image->size}, build->entry->symbol,
                         &build->usage));
    image->bytes = cubin;
    image->symbol = build->entry->symbol;
    nvcc->provider.builds[index].state = GT_BUILD_READY;
    gt_nvcc_set_limits(nvcc, index);
    return GRIDTUNE_OK;
}

/* The line of a compiler's output that is worth keeping as a trial's reason. */
static const char *first_error(gt_heap *heap, const char *log)
{
    const char *line = strstr(log, "error");
    line = line ? line : log;
    char *reason = gt_must_copy(heap, line, strcspn(line, "\r\n"));
    for (char *at = reason; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    return *reason ? reason : "nvcc failed";
}

static void fail_build(gt_nvcc_provider *nvcc, uint32_t index, const char *log)
{
    nvcc->provider.builds[index].state = GT_BUILD_FAILED;
    nvcc->provider.builds[index].failure = first_error(nvcc->toolchain->heap, log);
    nvcc->compiled(nvcc->user, index, log);
}

/* Returns whether the build goes on, with `job` as its next. */
static bool after_ptx(gt_nvcc_provider *nvcc, uint32_t build, gt_job *job)
{
    if (job->state == GT_JOB_FAILED)
        fail_build(nvcc, build, job->log);
    if (job->state != GT_JOB_DONE)
        return false;
    if (gt_nvcc_accept_ptx(nvcc, build, job) == GRIDTUNE_OK)
        return true;
    fail_build(nvcc, build, gt_must_format(nvcc->toolchain->heap, "%s\n", gridtune_last_error()));
    return false;
}

gridtune_status gt_nvcc_compile(gt_provider *provider, const uint32_t *builds, size_t count,
                                int (*cancel)(void *user), void *user)
{
    gt_nvcc_provider *nvcc = (gt_nvcc_provider *)provider;
    gt_toolchain *toolchain = nvcc->toolchain;
    toolchain->cancel = cancel;
    toolchain->user = user;
    gt_job *jobs = gt_must_array(toolchain->heap, count, sizeof *jobs);
    uint32_t *going_on = gt_must_array(toolchain->heap, count, sizeof *going_on), left = 0;
    for (size_t i = 0; i < count; i++)
        GT_TRY(gt_nvcc_ptx_job(nvcc, builds[i], &jobs[i]));
    GT_TRY(gt_run_jobs(toolchain, jobs, count));
    for (size_t i = 0; i < count; i++) {
        going_on[left] = builds[i];
        jobs[left] = jobs[i];
        left += after_ptx(nvcc, builds[i], &jobs[left]);
    }
    GT_TRY(gt_run_jobs(toolchain, jobs, left));
    for (size_t i = 0; i < left; i++) {
        if (jobs[i].state == GT_JOB_FAILED)
            fail_build(nvcc, going_on[i], jobs[i].log);
        if (jobs[i].state != GT_JOB_DONE)
            continue;
        GT_TRY(gt_nvcc_accept_cubin(nvcc, going_on[i], &jobs[i]));
        nvcc->compiled(nvcc->user, going_on[i], NULL);
    }
    return GRIDTUNE_OK;
}
