/* From sm_90, a kernel can be set up while the one before it in its stream finishes, which saves
 * about a microsecond. It must then wait for that one itself, as derived variants do. */
#ifndef GT_GPU_OVERLAP_H
#define GT_GPU_OVERLAP_H

#include "gpu/gpu.h"

static inline cudaError_t gt_gpu_launch_overlapping(const gridtune_plan *plan, cudaStream_t stream)
{
    static const cudaLaunchAttribute overlap = {
        .id = cudaLaunchAttributeProgrammaticStreamSerialization,
        .val.programmaticStreamSerializationAllowed = 1};
    return gt_gpu_launch(
        plan, &(gridtune_call){.stream = stream, .attributes = &overlap, .attribute_count = 1});
}

#endif
