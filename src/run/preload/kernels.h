/* A function of the program's in one context: what can be done for it, and its stored variants. */
#ifndef GT_RUN_PRELOAD_KERNELS_H
#define GT_RUN_PRELOAD_KERNELS_H

#include "derive/serve.h"
#include "run/preload/modules.h"

typedef struct gt_seen_kernel {
    /* What every launch reads comes first. */
    struct gt_seen_kernel *next;
    uint64_t context;
    gt_original *original; /* NULL if it has no variants and can get none */
    gt_function *function;
    _Atomic(struct gt_watched *) watched;
    size_t parameter_count;       /* this and the parameters are known only with `original` */
    atomic_uint mirrored_changes; /* of the function's attributes */

    cudaKernel_t handle;
    const gt_device *device;
    size_t argument_bytes;
    atomic_size_t packed_bytes; /* a size of packed arguments that the driver accepts */
    gt_code_parameter parameters[GT_MAX_DERIVED_PARAMETERS];
    char obstacle[GT_CODE_REASON_SIZE]; /* why it can get no variant, or "" */
} gt_seen_kernel;

/* For the current context. NULL if the handle is unknown there, or there is nothing to do. */
gt_seen_kernel *gt_seen_kernel_of(const void *handle);

/* After the driver has launched a handle whose origin was not seen, so that it can be counted. */
gt_seen_kernel *gt_seen_kernel_adopt(const void *handle);

/* Points `args` into the buffer that the `extra` of cuLaunchKernel gives. Returns the buffer's
 * size, or 0 if it is not understood. */
size_t gt_unpack_arguments(const gt_seen_kernel *kernel, void **extra,
                           void *args[GT_MAX_DERIVED_PARAMETERS]);

/* The entry for a launch, with any variants given the function's attributes. NULL if there is none.
 * A graph's variant is loaded without delay, as there is no later chance. */
gt_derived_entry *gt_seen_entry(gt_seen_kernel *kernel, const gt_launch *launch, bool is_in_graph);

/* Whether a variant can stand for the launch. */
bool gt_seen_plan(const gt_seen_kernel *kernel, gt_derived_entry *entry, const gt_launch *launch,
                  gt_derived_plan *plan);

#endif
