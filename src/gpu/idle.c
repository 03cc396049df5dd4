#include "gpu/idle.h"

#include "gpu/driver.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool gt_gpu_sees_all_streams(void)
{
    return gt_driver_load() == cudaSuccess && gt_driver.CtxRecordEvent;
}

static gt_idleness idleness_of(cudaError_t error)
{
    return error == cudaSuccess ? GT_IDLE : error == cudaErrorNotReady ? GT_BUSY : GT_CANNOT_TELL;
}

/* Asking a captured stream would break its capture. */
static gt_idleness ask_stream(cudaStream_t stream)
{
    bool capturing;
    if (gt_gpu_is_capturing(stream, &capturing) != cudaSuccess || capturing)
        return GT_CANNOT_TELL;
    return idleness_of(gt_gpu_stream_query(stream));
}

static cudaError_t ask_context(void)
{
    CUcontext context;
    CUevent event;
    GT_CUDA_TRY(GT_DRIVER(CtxGetCurrent, &context));
    GT_CUDA_TRY(GT_DRIVER(EventCreate, &event, CU_EVENT_DISABLE_TIMING));
    cudaError_t error = GT_DRIVER(CtxRecordEvent, context, event);
    if (error == cudaSuccess)
        error = GT_DRIVER(EventQuery, event);
    gt_driver.EventDestroy(event);
    return error;
}

/* The legacy stream is busy while any blocking one is. */
gt_idleness gt_gpu_context_idleness(void)
{
    return gt_gpu_sees_all_streams() ? idleness_of(ask_context()) : ask_stream(cudaStreamLegacy);
}

/* Before CUDA 13.1 only a graph's drawing shows its number. 0 if that cannot be had. */
static unsigned long number_of(CUgraph graph)
{
    static const char label[] = "\"graph_";
    char path[32], drawing[256] = "";
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return 0;
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[1]);
    bool is_drawn = gt_driver.GraphDebugDotPrint(graph, path, 0) == CUDA_SUCCESS &&
                    read(ends[0], drawing, sizeof drawing - 1) > 0;
    close(ends[0]);
    close(ends[1]);
    const char *found = is_drawn ? strstr(drawing, label) : NULL;
    return found ? strtoul(found + strlen(label), NULL, 10) : 0;
}

/* No call tells whether some stream is being captured, short of breaking that capture. But each
 * capture makes a graph, and the driver numbers a process's graphs from 1. So there has been none
 * as long as the graphs that are made here get all the numbers. */
static bool has_never_captured(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static unsigned long made, latest_number;
    CUgraph graph;
    pthread_mutex_lock(&lock);
    bool has_all = latest_number <= made && gt_driver.GraphCreate(&graph, 0) == CUDA_SUCCESS;
    if (has_all) {
        has_all = (latest_number = number_of(graph)) == ++made;
        gt_driver.GraphDestroy(graph);
    }
    pthread_mutex_unlock(&lock);
    return has_all;
}

gt_idleness gt_gpu_idleness_around(cudaStream_t stream)
{
    gt_idleness own = ask_stream(stream);
    if (own != GT_IDLE)
        return own;
    return gt_gpu_sees_all_streams() && !has_never_captured() ? GT_CANNOT_TELL
                                                              : gt_gpu_context_idleness();
}
