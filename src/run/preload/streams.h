/* The program's streams. A running kernel may be waiting for something that the program does only
 * after the launch in hand, so nothing here waits without a bound. */
#ifndef GT_RUN_PRELOAD_STREAMS_H
#define GT_RUN_PRELOAD_STREAMS_H

#include "gpu/gpu.h"

void gt_streams_add(cudaStream_t stream);
void gt_streams_remove(cudaStream_t stream);

/* Until this is first called, no stream needs asking whether it is captured. */
void gt_streams_note_capture(void);

/* Whether work on the stream would go into a graph, or would break one's capture. */
bool gt_stream_is_captured(cudaStream_t stream);

/* Whether the stream, or every stream of the current context, has finished its work within a
 * second. Once three waits have been in vain, the next ones only look. */
bool gt_stream_becomes_idle(cudaStream_t stream);
bool gt_context_becomes_idle(void);

#endif
