/* The part of the stand-in that lives in a suite. The linker sends three of the library's calls
 * through here, for what no driver sees: a launch's configuration, and NVTX ranges. */
#include "stand_in/stand_in.h"

static cudaError_t pending_error(void)
{
    return fake.pending;
}

gridtune_function fake_function(const fake_kernel *kernel)
{
    return (gridtune_function){(cudaKernel_t)kernel, kernel, pending_error, cudaSuccess};
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes these names. */
cudaError_t __real_gt_gpu_launch(const gridtune_plan *plan, const gridtune_call *call);

cudaError_t __wrap_gt_gpu_launch(const gridtune_plan *plan, const gridtune_call *call)
{
    fake_launching = plan;
    cudaError_t error = __real_gt_gpu_launch(plan, call);
    fake_launching = NULL;
    return error;
}

void __wrap_gt_gpu_range_begin(const char *name)
{
    (void)name;
    atomic_fetch_add_explicit(&fake.ranges, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&fake.open_ranges, 1, memory_order_relaxed);
}

void __wrap_gt_gpu_range_end(void)
{
    atomic_fetch_sub_explicit(&fake.open_ranges, 1, memory_order_relaxed);
}
/* NOLINTEND(bugprone-reserved-identifier) */
