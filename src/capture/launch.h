/* Captures a launch of this process that has not been made yet. It only reads the program's memory.
 */
#ifndef GT_CAPTURE_LAUNCH_H
#define GT_CAPTURE_LAUNCH_H

#include "binary/code.h"
#include "capture/capture.h"
#include "capture/needed.h"

/* Waits for the stream's earlier work. That may itself be waiting for something that the program
 * does only after this launch, so the wait lasts at most a second more than the work is thought to
 * take. After three in vain it only looks. */
gridtune_status gt_capture_await(cudaStream_t stream, double queued_ms);

/* How many bytes a worker can be given while the program runs. The program may need its free memory
 * at any moment, so the worker leaves it three quarters. GRIDTUNE_ERROR_NO_ROOM if that is none. */
gridtune_status gt_capture_room(uint64_t *bytes);

/* Adds the launch's settings and arguments, the module's variables, and the allocations that those
 * reach, as they are after the stream's earlier work. The stream is not being captured into a
 * graph. With `seen_pointers`, pointers that the kernel never loads are left out, and pools are
 * narrowed. Memory of the host becomes memory of the worker's GPU.
 *
 * An allocation that the kernel only writes is captured as zeros. It may hold the result already,
 * and a variant that wrote nothing would then pass.
 *
 * GRIDTUNE_ERROR_ILLEGAL: an argument points to memory of another device or process.
 * GRIDTUNE_ERROR_TOO_LARGE: there are over `most_bytes` to copy, or a capture in memory exceeds the
 * room.
 */
gridtune_status gt_capture_launch(gt_capture *capture, cudaKernel_t kernel, const gt_code *code,
                                  const gt_derivable *derivable, const gt_launch *launch,
                                  const gt_seen_pointers *seen_pointers, uint64_t most_bytes);

#endif
