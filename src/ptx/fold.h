/* Finds the statements of a kernel that a variant can do more cheaply, where ptxas would not see
 * it.
 *
 * - blockIdx * blockDim + threadIdx: a reshaped variant has that sum already, and would otherwise
 *   take it apart only to put it together again.
 * - Division by what has become a constant. */
#ifndef GT_PTX_FOLD_H
#define GT_PTX_FOLD_H

#include "ptx/derive.h"
#include "ptx/division.h"
#include "ptx/instructions.h"

typedef struct gt_fold {
    enum { GT_FOLD_NONE, GT_FOLD_POSITION, GT_FOLD_DIVISION } kind;
    int dimension; /* of the position */
    gt_division division;
} gt_fold;

/* One for each statement, or NULL when memory is short. */
const gt_fold *gt_find_folds(gt_heap *heap, const gt_ptx_body *body,
                             const gt_derive_request *request);

/* Whether the load's result at `index` is one of the request's constants. If so, `bits` has the
 * value that its register gets. */
bool gt_loads_constant(const gt_derive_request *request, const gt_parameter_load *load,
                       size_t index, uint64_t *bits);

#endif
