/* The hash that tells whether stored code is still that of a source. */
#ifndef GT_COMPILE_SOURCE_HASH_H
#define GT_COMPILE_SOURCE_HASH_H

#include "compile/nvrtc.h"

/* Continues `*hash` with the text, the headers and the options. It also covers the files that
 * #include lines name, beside the including file and in the options' folders. Lines that #if leaves
 * out count too, but not names that come from a macro. */
gridtune_status gt_hash_source(const gt_nvrtc_input *input, uint64_t *hash);

#endif
