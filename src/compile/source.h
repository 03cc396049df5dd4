/* The code of a kernel from source: a copy of what the program gave, the compiler for it, and the
 * job that compiles each build. */
#ifndef GT_COMPILE_SOURCE_H
#define GT_COMPILE_SOURCE_H

#include "compile/axes.h"
#include "compile/nvrtc.h"

typedef struct gt_source_code {
    gt_nvrtc_input input;
    const char *function; /* "gemm<TILE>" */
    gt_nvrtc nvrtc;
    const char *no_compiler; /* NULL, or why there is none */
} gt_source_code;

gridtune_status gt_source_copy(gt_heap *heap, const char *name, const gridtune_source *source,
                               gt_source_code *code);

/* Loads NVRTC, and adds its options and the device's. To find none is no failure. */
gridtune_status gt_source_find_compiler(gt_heap *heap, gt_source_code *code,
                                        const gt_parameters *parameters, int driver_version,
                                        const gt_device_limits *device);

/* A parameter that the function names is a template argument, and any other a macro. */
gridtune_status gt_source_job(gt_heap *heap, const gt_source_code *code,
                              const gt_parameters *parameters, uint32_t build, gt_nvrtc_job *job);

#endif
