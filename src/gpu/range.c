/* NVTX ranges, which profilers show. Some toolkits are packaged without NVTX, and then there are
 * none.
 *
 * A range surrounds each trial. A launcher makes its trials through the program's own runtime, so
 * this is also where `gridtune run` is told to leave them alone. */
#include "gpu/driver.h"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) (void)(name)
#define nvtxRangePop() (void)0
#endif

void gt_gpu_range_begin(const char *name)
{
    nvtxRangePushA(name);
    if (gt_driver.ignore_launches)
        gt_driver.ignore_launches(1);
}

void gt_gpu_range_end(void)
{
    if (gt_driver.ignore_launches)
        gt_driver.ignore_launches(-1);
    nvtxRangePop();
}
