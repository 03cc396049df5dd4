/* Whether a context has work. Loading a module waits for all of that, and holds up every thread's
 * launches meanwhile. Loading a function returns at once, but then the function waits for that work
 * on the GPU. And a kernel may be waiting for one of those launches. */
#ifndef GT_GPU_IDLE_H
#define GT_GPU_IDLE_H

#include "gpu/gpu.h"

typedef enum gt_idleness { GT_IDLE, GT_BUSY, GT_CANNOT_TELL } gt_idleness;

/* None of these waits, and the thread's capture mode must be relaxed. */

/* False before CUDA 12.5. The next two then do not see non-blocking streams. */
bool gt_gpu_sees_all_streams(void);

/* Of the current context. The caller knows that none of its streams is being captured, since asking
 * would break that capture. */
gt_idleness gt_gpu_context_idleness(void);

/* For a caller that does not know. It cannot tell once the process has made a graph. `stream` is
 * one of the context's. */
gt_idleness gt_gpu_idleness_around(cudaStream_t stream);

#endif
