/* Reads what the compilers print: a kernel's usage from ptxas -v, and their version. */
#ifndef GT_COMPILE_USAGE_H
#define GT_COMPILE_USAGE_H

#include "space/limits.h"

typedef struct gt_usage {
    unsigned registers, barriers;
    size_t static_shared;
    size_t spill_bytes; /* stored, by the kernel and the functions that it calls */
    size_t local_bytes; /* a thread's stack, spills included */
} gt_usage;

gridtune_status gt_usage_parse(const char *report, const char *symbol, gt_usage *usage);

/* What the driver would say of it, with shared memory opted in to. 0 threads is no bound. */
gt_function_limits gt_usage_limits(const gt_usage *usage, const gt_device_limits *device,
                                   unsigned max_threads);

/* 12020 for the output of `nvcc --version` or `ptxas --version` of CUDA 12.2; 0 for other text. */
int gt_toolkit_version(const char *banner);

/* The arguments for "%d.%d". */
#define GT_VERSION_PARTS(version) (version) / 1000, (version) % 1000 / 10

#endif
