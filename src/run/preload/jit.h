/* The PTX of what JIT compilers make. The hooks in src/run/python hand it in, with the cubin that
 * was built from it. It is kept beside the cache, and found again by that machine code, so the
 * program loads just what it would in a plain run. */
#ifndef GT_RUN_PRELOAD_JIT_H
#define GT_RUN_PRELOAD_JIT_H

#include "base/span.h"

/* For a bare cubin whose PTX is known and needed: a fatbin of both, in `heap`. Otherwise `image`.
 */
gt_span gt_jit_complete(gt_heap *heap, gt_span image);

/* Exported for those hooks. The first says whether compiling this image again could help. */
bool gridtune_run_lacks_ptx(const char *image, size_t size);
void gridtune_run_add_ptx(const char *image, size_t size, const char *ptx, const char *options);

#endif
