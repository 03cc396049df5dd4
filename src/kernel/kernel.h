/* The objects behind the public handles. */
#ifndef GT_KERNEL_KERNEL_H
#define GT_KERNEL_KERNEL_H

#include "gpu/status.h"
#include "kernel/settings.h"
#include "kernel/winners.h"

typedef struct gt_device {
    struct gt_device *next;
    int ordinal;
    gt_gpu_device gpu;
    char identity[320];
    struct gt_stored_row *rows; /* what the caches held at the first registration */
} gt_device;

struct gridtune {
    gt_settings settings;
    pthread_mutex_t lock; /* for registration */
    gt_heap heap;
    gt_device *devices;
    _Atomic(gridtune_kernel *) kernels;
    atomic_bool cache_unreadable, cache_unwritable, shipped_unreadable;
};

/* What trials need to know of a kernel, in this process or in a worker. */
typedef struct gt_trial_options {
    const char *name;
    const gt_space *space; /* the baseline's, whose flags apply */
    const gt_logger *logger;
    int device;
    gridtune_allocator allocator;
    bool audit;
} gt_trial_options;

struct gridtune_kernel {
    /* What every launch reads comes first. */
    _Atomic(const gt_shape *) pin;
    bool checks_device, learns, logs_serving;
    bool serves_plainly; /* it logs nothing, and any size may take the nearest winner */
    _Atomic uintptr_t last_logged;
    gt_winners winners;
    gt_shape baseline;

    gridtune *tuner;
    gridtune_kernel *next;
    const gt_device *device;
    gt_space space;
    gt_identity identity;
    gt_trial_options trial_options;
    bool is_stored; /* false if its code could not be fingerprinted */
    bool pinned_by_setting;
    atomic_uint samplers;
    atomic_bool has_failed, has_paused, has_too_many_samplers; /* each is logged once */
};

static inline const gt_identity *gt_kernel_identity(const gridtune_kernel *kernel)
{
    return &kernel->identity;
}

static inline const gt_logger *gt_kernel_logger(const gridtune_kernel *kernel)
{
    return &kernel->tuner->settings.logger;
}

/* The handle for a descriptor: a new one, or that of an equal descriptor. */
gridtune_status gt_kernel_register(gridtune *tuner, const gridtune_kernel_desc *desc,
                                   gridtune_kernel **kernel);
void gt_kernel_destroy(gridtune_kernel *kernel);

/* The shape of a configuration that a program gave, if the kernel's space admits it. */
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
