/* Captures a launch of this process that has not been made yet. It only reads the program's memory.
 */
#ifndef GT_TRIAL_CAPTURE_LAUNCH_H
#define GT_TRIAL_CAPTURE_LAUNCH_H

#include "kernel/derived.h"
#include "trial/capture.h"

/* Adds the launch's arguments, the module's variables, and the allocations that those reach, as
 * they are after the stream's earlier work. The stream is not being captured into a graph.
 *
 * GRIDTUNE_ERROR_ILLEGAL: an argument points to memory of the host or of another device or process.
 * GRIDTUNE_ERROR_TOO_LARGE: there are over `most_bytes`. */
gridtune_status gt_capture_launch(gt_capture *capture, cudaKernel_t kernel, const gt_code *code,
                                  const gt_launch *launch, uint64_t most_bytes);

#endif
