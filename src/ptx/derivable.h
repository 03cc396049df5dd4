/* What may be derived from a kernel, judged by everything that it can call. docs/derived.md has the
 * rules. */
#ifndef GT_PTX_DERIVABLE_H
#define GT_PTX_DERIVABLE_H

#include "ptx/arguments.h"
#include "ptx/constant_memory.h"

typedef enum gt_reshape { GT_RESHAPE_NONE, GT_RESHAPE_WARPS, GT_RESHAPE_ANY } gt_reshape;

enum { GT_LIMIT_TEXT = 256 };

/* It is never changed, so threads may share it. */
typedef struct gt_derivable {
    bool allowed;               /* if false, no variant at all, and only `reason` holds */
    gt_reshape reshape;         /* which other blocks */
    bool loops;                 /* a real thread may run several original ones */
    bool coarsens;              /* or several at once, if its branches allow */
    bool keeps_launch;          /* its grid and its block, and as many resident blocks */
    char reason[GT_LIMIT_TEXT]; /* for the strongest limit ("uses shared memory"), or "" */

    bool can_overlap; /* its PTX may be compiled for sm_90, which can wait for the kernel before */
    bool needs_proof; /* ptxas has had a say in its results: see exact.h */
    bool runs_all;    /* see gt_runs_all_code */
    bool takes_any_block; /* even as it is written: see positions.h */
    bool atomics;         /* its results may depend on the order of threads */

    gt_constant_use constant_use;
    gt_textures textures;

    const gt_ptx_module *module;
    const gt_ptx_function *kernel;
    const gt_pointer_use *pointers; /* see gt_find_pointer_uses */
    size_t pointer_count;
    const gt_scalar *worth_knowing; /* with no values */
    size_t worth_knowing_count;
} gt_derivable;

/* A kernel that allows nothing is no failure; one that the module lacks is. The result lives in
 * `heap` and refers to `module`. */
gridtune_status gt_derive_analyze(gt_heap *heap, const gt_ptx_module *module, const char *symbol,
                                  gt_derivable *derivable);

/* Forbids all that would change how it is launched. */
void gt_keep_launch(gt_derivable *derivable);

/* Whether threads of the original block may run in blocks of `real`. */
bool gt_derive_allows_block(const gt_derivable *derivable, const uint32_t original[3],
                            const uint32_t real[3]);

/* Whether a variant has a copy of the module's variable. Otherwise it is told the address. */
bool gt_is_copied(const struct gt_symbol *variable);

#endif
