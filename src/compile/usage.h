/* Reads what the compilers print: a kernel's usage from ptxas -v, and their version. */
#ifndef GT_COMPILE_USAGE_H
#define GT_COMPILE_USAGE_H

#include "base/span.h"
#include "space/limits.h"

typedef struct gt_usage {
    unsigned registers, barriers;
    size_t static_shared;
    size_t spill_bytes; /* stored, by the kernel and the functions that it calls */
    size_t local_bytes; /* a thread's stack, spills included */
} gt_usage;

/* From the report, and from the cubin what older versions of ptxas leave out of it. */
gridtune_status gt_usage_read(const char *report, gt_span cubin, const char *symbol,
                              gt_usage *usage);

/* From the report alone, which before CUDA 12.6 has no count of barriers. */
gridtune_status gt_usage_parse(const char *report, const char *symbol, gt_usage *usage);

/* What the driver would say of it, with shared memory opted in to. 0 threads is no bound. */
gt_function_limits gt_usage_limits(const gt_usage *usage, const gt_device_limits *device,
                                   unsigned max_threads);

/* The most threads with which a block launches, or 0. It need not be a whole number of warps. */
unsigned gt_largest_block(const gt_device_limits *device, const gt_function_limits *function,
                          size_t shared_fixed, size_t shared_per_thread);

/* 12020 for the output of `nvcc --version` or `ptxas --version` of CUDA 12.2; 0 for other text. */
int gt_toolkit_version(const char *banner);

/* The arguments for "%d.%d". */
#define GT_VERSION_PARTS(version) (version) / 1000, (version) % 1000 / 10

#endif
