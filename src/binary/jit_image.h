/* Bare cubins, as JIT compilers load them, and the PTX that they were built from. Any bytes are
 * safe to read. */
#ifndef GT_BINARY_JIT_IMAGE_H
#define GT_BINARY_JIT_IMAGE_H

#include "binary/elf_file.h"

/* False unless the image is a cubin, outside any fatbin, that can be loaded as it is. */
bool gt_bare_cubin_open(gt_span image, gt_elf *cubin);

/* A hash of its kernels' names and fingerprints, or 0 if it has none. So it is the same for two
 * compiles of one source that differ only in a temporary path. */
uint64_t gt_bare_cubin_key(const gt_elf *cubin);

/* The copy of its PTX that ptxas leaves with line information, or NULL. */
const char *gt_bare_cubin_ptx(gt_heap *heap, const gt_elf *cubin);

/* A fatbin of both. `options` are for ptxas, and count only if the cubin does not record its own.
 * With no data when memory is short. */
gt_span gt_bare_cubin_join(gt_heap *heap, const gt_elf *cubin, const char *ptx,
                           const char *options);

#endif
