/* The PTX around a variant's body that sets the original index registers, and loops if it must.
 *
 * It declares and sets %__gt_tid_x, %__gt_ctaid_x, %__gt_ntid_x, %__gt_nctaid_x and their twins in
 * y and z. A reshaped variant also has each dimension's position in %__gt_position_x. */
#ifndef GT_PTX_POSITIONS_H
#define GT_PTX_POSITIONS_H

#include "base/text.h"
#include "ptx/derive.h"

/* Where an original thread goes when it has finished, in a variant that loops. */
#define GT_NEXT_THREAD "$__gt_next"

unsigned gt_position_bits(const gt_derive_request *request, int dimension);

void gt_write_prologue(gt_text *out, const gt_derive_request *request);
void gt_write_epilogue(gt_text *out, const gt_derive_request *request);

#endif
