/* The provider that compiles a source file with nvcc: each build to PTX, which names the kernel and
 * its parameters, and then to a cubin. For the executable alone, like the toolchain. */
#ifndef GT_COMPILE_NVCC_PROVIDER_H
#define GT_COMPILE_NVCC_PROVIDER_H

#include "compile/provider.h"
#include "compile/toolchain.h"
#include "compile/usage.h"

typedef struct gt_nvcc_build {
    const char *prelude;  /* text that goes ahead of the source */
    const char *kernel;   /* as gt_ptx_find takes it */
    unsigned max_threads; /* of launch bounds in the prelude, or 0 */
    gt_space space;

    /* Once it is compiled. */
    gt_ptx ptx;
    const gt_ptx_entry *entry;
    gt_usage usage;
    uint64_t code_hash;
    const char *version; /* a hash of the source, the build's label and its device code */
} gt_nvcc_build;

typedef struct gt_nvcc_provider {
    gt_provider provider;
    gt_nvcc_build *builds; /* beside the provider's */
    gt_toolchain *toolchain;
    const char *arch;
    gt_device_limits device;
    bool instantiates;           /* each build's kernel, whether or not the file does */
    uint32_t template_arguments; /* a bit for each macro that names a template's parameter */

    /* May refuse a build's kernel, with a message. */
    gridtune_status (*check)(void *user, const gt_ptx_entry *entry);
    /* Hears of each build that the loop has had compiled; `log` is NULL unless it failed. */
    void (*compiled)(void *user, uint32_t build, const char *log);
    void *user;
} gt_nvcc_provider;

/* The provider's `compile`. */
gridtune_status gt_nvcc_compile(gt_provider *provider, const uint32_t *builds, size_t count,
                                int (*cancel)(void *user), void *user);

/* Its steps, for a caller that compiles the baseline itself to report its errors. The second turns
 * a PTX job that is done into the job for its cubin. */
gridtune_status gt_nvcc_ptx_job(gt_nvcc_provider *nvcc, uint32_t build, gt_job *job);
gridtune_status gt_nvcc_accept_ptx(gt_nvcc_provider *nvcc, uint32_t build, gt_job *job);
gridtune_status gt_nvcc_accept_cubin(gt_nvcc_provider *nvcc, uint32_t build, const gt_job *job);

/* Gives a build's space the device, and its function's limits as far as they are known. */
void gt_nvcc_set_limits(gt_nvcc_provider *nvcc, uint32_t build);

#endif
