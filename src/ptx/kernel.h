/* A kernel with all that it calls and uses: what the analysis hands to the rewriter. */
#ifndef GT_PTX_KERNEL_H
#define GT_PTX_KERNEL_H

#include "ptx/body.h"

/* Every name that the rewriter adds has this in it. */
#define GT_DERIVED_PREFIX "__gt_"

/* What a function must be told in a variant: a bit for each index register, and one for the
 * addresses of the module's variables. */
enum { GT_NEEDS_VARIABLES = 1 << 12 };

typedef struct gt_variable_use {
    bool copied;    /* the variant declares it itself */
    size_t address; /* otherwise its place among the addresses, from 1; 0 if it is not used */
} gt_variable_use;

typedef struct gt_ptx_kernel {
    const gt_ptx_module *module;
    gt_ptx_body *bodies; /* the kernel's, then its callees' */
    size_t body_count;
    unsigned *needs;       /* for each function of the module */
    gt_variable_use *uses; /* for each variable of the module */
} gt_ptx_kernel;

#endif
