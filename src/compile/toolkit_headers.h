/* The CUDA toolkit's headers, for kernels from source. */
#ifndef GT_COMPILE_TOOLKIT_HEADERS_H
#define GT_COMPILE_TOOLKIT_HEADERS_H

#include "compile/nvrtc.h"
#include "space/parameters.h"

/* A macro named T or BLOCK_THREADS would replace a template's parameter in those headers. So this
 * adds a header of the same name for each that the source includes, which hides the macros from it.
 * Call it before NVRTC's own options are added. */
gridtune_status gt_shield_toolkit_headers(gt_heap *heap, gt_nvrtc_input *input,
                                          const gt_nvrtc *nvrtc, const gt_parameters *parameters);

/* What those need besides the macros of gt_write_macros. */
void gt_write_macro_copies(const gt_parameters *parameters, const gt_places *places,
                           uint32_t template_arguments, gt_text *text);

#endif
