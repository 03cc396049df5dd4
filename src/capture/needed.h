/* Narrows the memory that a launch can reach to what it probably touches. The rest is not mapped in
 * the worker, so a replay that strays there faults, and the kernel is not tuned on that capture. */
#ifndef GT_CAPTURE_NEEDED_H
#define GT_CAPTURE_NEEDED_H

#include "gpu/launch.h"
#include "ptx/derivable.h"
#include "verify/reach.h"

#include <stdatomic.h>

/* A smaller allocation is taken whole. */
#define GT_POOL_BYTES ((size_t)256 << 20)

enum { GT_SEEN_POINTER_SLOTS = 1 << 14 };

/* Pointers that the program has passed to any kernel. In an allocation that holds many arrays, they
 * show where each begins. It starts as zeros, and any thread may add to it. */
typedef struct gt_seen_pointers {
    atomic_uintptr_t places[GT_SEEN_POINTER_SLOTS];
} gt_seen_pointers;

void gt_seen_pointers_add(gt_seen_pointers *seen_pointers, void *const *args,
                          const gt_code_parameter *parameters, size_t count);

/* A copy of the arguments, with zeros for whatever pointers the kernel never loads. NULL when
 * memory is short. Like the next, it sets `*has_narrowed` if that leaves anything out. */
void **gt_loaded_arguments(gt_heap *heap, const gt_code *code, const gt_derivable *derivable,
                           void *const *args, bool *has_narrowed);

/* Replaces each large allocation with the arrays in it that the arguments point to. */
gridtune_status gt_narrow_pools(gt_reach *reach, const gt_seen_pointers *seen_pointers,
                                const gt_launch *launch, bool *has_narrowed);

#endif
