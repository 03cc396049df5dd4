/* The program's streams, and the moments at which none of them has work. */
#ifndef GT_RUN_PRELOAD_STREAMS_H
#define GT_RUN_PRELOAD_STREAMS_H

#include "gpu/idle.h"

void gt_streams_add(cudaStream_t stream);
void gt_streams_remove(cudaStream_t stream);
void gt_streams_note_green_context(void);
bool gt_streams_may_be_green(void);

/* A capture has begun, with 1, or has ended, with -1. */
void gt_streams_count_captures(int change);

/* Whether work on the stream would go into a graph, or would break one's capture. */
bool gt_stream_is_captured(cudaStream_t stream);

/* Around each call of the program's that begins a capture, or queues work that could wait for the
 * program. While code is loaded they are held off, as the load would otherwise wait for that work.
 */
bool gt_work_begin(void);
void gt_work_end(bool from_begin);

/* For gt_idle_watch. */
gt_idleness gt_streams_hold_if_idle(cudaStream_t unused);
void gt_streams_release(void);

#endif
