/* Finds where a kernel computes blockIdx * blockDim + threadIdx. A reshaped variant has that sum
 * already, and would otherwise take it apart only to put it together again. */
#ifndef GT_CODE_FOLD_H
#define GT_CODE_FOLD_H

#include "code/derive.h"
#include "code/ptx_body.h"

typedef struct gt_fold {
    unsigned char bits; /* of the statement's result, or 0 if that is not such a sum */
    unsigned char dimension;
} gt_fold;

/* One for each statement, or NULL when memory is short. */
const gt_fold *gt_find_folds(gt_heap *heap, const gt_ptx_body *body,
                             const gt_derive_request *request);

#endif
