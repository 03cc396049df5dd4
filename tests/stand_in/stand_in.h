/* A scripted GPU behind src/gpu/gpu.h. Its kernels are host functions, its memory is the host's,
 * and its clock advances by what each kernel's script says. Work happens as it is queued. */
#ifndef GT_TESTS_STAND_IN_H
#define GT_TESTS_STAND_IN_H

#include "gpu/gpu.h"

#include <stdatomic.h>

typedef struct fake_kernel {
    const char *name;
    unsigned registers; /* 32 if 0 */
    uint64_t code;      /* stands for the binary's device code; 0 if that cannot be read */
    void (*run)(const gridtune_plan *plan);
    double (*time_ms)(const gridtune_plan *plan);
    /* May be NULL. cudaErrorIllegalAddress is a fault; anything else refuses the launch. */
    cudaError_t (*outcome)(const gridtune_plan *plan);
} fake_kernel;

gridtune_function fake_function(const fake_kernel *kernel);

typedef struct fake_gpu {
    /* The script. */
    const char *name;
    int device_count; /* 0: there is no GPU */
    unsigned char uuid;
    size_t device_room, pinned_room; /* the largest allocation that succeeds */
    const void *unreachable;
    cudaError_t pending;
    bool capturing;
    double slowdown;   /* multiplies every time */
    double noise;      /* a time is longer by up to this share */
    unsigned lag;      /* an event passes after this many more launches, or a wait */
    long failing_call; /* the call of this number, from 1, fails */
    uint64_t context;

    /* What has happened. */
    atomic_long calls, launches, waits, fills, events_recorded, gates, gate_timeouts;
    atomic_long live_allocations, live_events, open_ranges, ranges, pinned_bytes;
    atomic_bool faulted;
} fake_gpu;

extern fake_gpu fake;
extern _Thread_local int fake_current_device;
extern _Thread_local double fake_clock_ms; /* each thread stands for a stream of its own */
extern _Thread_local gridtune_plan fake_last_launch;

#endif
