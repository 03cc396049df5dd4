/* NVTX ranges, which profilers show. Some toolkits are packaged without NVTX, and then there are
 * none. */
#include "gpu/gpu.h"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) (void)(name)
#define nvtxRangePop() (void)0
#endif

void gt_gpu_range_begin(const char *name)
{
    nvtxRangePushA(name);
}

void gt_gpu_range_end(void)
{
    nvtxRangePop();
}
