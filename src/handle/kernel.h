/* The objects behind the public handles. */
#ifndef GT_HANDLE_KERNEL_H
#define GT_HANDLE_KERNEL_H

#include "gpu/status.h"
#include "handle/settings.h"
#include "handle/winners.h"
#include "store/rows.h"
#include "verify/options.h"

#define GT_NO_ORDINAL (-1)

typedef struct gt_device {
    struct gt_device *next;
    int ordinal;
    gt_gpu_device gpu;
    gt_model model;

    /* What the caches held at the first registration; under the tuner's lock. */
    gt_rows rows;
    bool has_rows;
} gt_device;

enum { GT_KERNEL_CHAINS = 256, GT_ORIGINAL_CHAINS = 256 };

struct gridtune {
    gt_settings settings;
    pthread_mutex_t lock; /* for registration */
    gt_heap heap;
    gt_device *devices;
    gridtune_kernel *kernels[GT_KERNEL_CHAINS]; /* by the hash of their names; under the lock */
    gt_store store;
    _Atomic(struct gt_original *) originals[GT_ORIGINAL_CHAINS]; /* see derived.h */
};

struct gridtune_kernel {
    /* What every launch reads comes first. */
    _Atomic(const gt_shape *) pin;
    bool checks_device, learns, logs_serving;
    _Atomic uint64_t bound_context; /* its id, or 0: see bind_variants in register.c */
    cudaKernel_t *bound;            /* each variant's function in that context */
    _Atomic uintptr_t last_logged;
    gt_winners winners;
    gt_shape baseline;
    gt_ready_plan ready_baseline;

    gridtune *tuner;
    gridtune_kernel *next;
    const gt_device *device;
    gt_space space;
    struct gt_source_builds *builds; /* NULL unless it is from source */
    unsigned registrations;          /* that have not been released; under the tuner's lock */
    gt_identity identity;
    const char *family; /* as in a gt_winner_record */
    gt_rows rows;       /* its name's share of the device's */
    gt_trial_options trial_options;
    bool is_stored; /* false if its code could not be fingerprinted */
    bool pinned_by_setting;
    atomic_uint samplers;
    /* Each is logged once. */
    atomic_bool has_failed, has_paused, has_too_many_samplers, has_other_buffers,
        has_named_undeclared;
};

static inline const gt_logger *gt_kernel_logger(const gridtune_kernel *kernel)
{
    return &kernel->tuner->settings.logger;
}

/* The handle for a descriptor: a new one, or that of an equal descriptor. */
gridtune_status gt_kernel_register(gridtune *tuner, const gridtune_kernel_desc *desc,
                                   gridtune_kernel **kernel);

gridtune_status gt_kernel_register_source(gridtune *tuner, const gridtune_kernel_desc *desc,
                                          const gridtune_source *source, gridtune_kernel **kernel);

/* Undoes one registration. True after the last: the kernel has then left its tuner's list. */
bool gt_kernel_unregister(gridtune_kernel *kernel);

/* What registration would ask CUDA, for a process that makes no CUDA call. */
typedef struct gt_description {
    const gt_gpu_device *gpu;
    const gt_function_limits *limits; /* one for each variant */
    const char *family;               /* as in a gt_winner_record: the swept file's name, say */
} gt_description;

/* The descriptor has a version, and its functions are not looked at. Nothing can be launched
 * through the handle, but it has its identity, space, stored winners and faults like any other. */
gridtune_status gt_kernel_register_described(gridtune *tuner, const gridtune_kernel_desc *desc,
                                             const gt_description *description,
                                             gridtune_kernel **kernel);

void gt_kernel_destroy(gridtune_kernel *kernel);

/* The normal form of a configuration that a program gave, if the kernel's space admits it. */
gridtune_status gt_kernel_admit(const gridtune_kernel *kernel, const gridtune_config *config,
                                gridtune_config *normal);

/* Likewise its shape, for which a source's build is compiled. */
gridtune_status gt_kernel_shape(const gridtune_kernel *kernel, const gridtune_config *config,
                                gt_shape *shape);

/* Puts the kernel's name before the message of a failure, and passes the status on. */
static inline gridtune_status gt_about(const char *kernel_name, gridtune_status status)
{
    if (status != GRIDTUNE_OK)
        gt_set_error("%s: %s", kernel_name, gridtune_last_error());
    return status;
}

/* Logs a failure, for the programs that check no status, and passes the status on. */
static inline gridtune_status gt_logged(const gt_logger *logger, gridtune_status status)
{
    if (status != GRIDTUNE_OK)
        gt_log(logger, GRIDTUNE_LOG_ERROR, "%s", gridtune_last_error());
    return status;
}

#endif
