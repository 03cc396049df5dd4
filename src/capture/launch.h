/* Captures a launch of this process that has not been made yet. It only reads the program's memory.
 */
#ifndef GT_CAPTURE_LAUNCH_H
#define GT_CAPTURE_LAUNCH_H

#include "binary/code.h"
#include "capture/capture.h"
#include "gpu/launch.h"
#include "ptx/derivable.h"

/* Adds the launch's arguments, the module's variables, and the allocations that those reach, as
 * they are after the stream's earlier work. The stream is not being captured into a graph.
 *
 * An allocation that the kernel only writes is captured as zeros. It may hold the result already,
 * and a variant that wrote nothing would then pass.
 *
 * GRIDTUNE_ERROR_ILLEGAL: an argument points to memory of the host or of another device or process.
 * GRIDTUNE_ERROR_TOO_LARGE: there are over `most_bytes`. */
gridtune_status gt_capture_launch(gt_capture *capture, cudaKernel_t kernel, const gt_code *code,
                                  const gt_derivable *derivable, const gt_launch *launch,
                                  uint64_t most_bytes);

#endif
