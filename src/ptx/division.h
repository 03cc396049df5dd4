/* Integer division by a constant, as a multiplication. nvcc does this before it writes PTX, so
 * ptxas does not. The method is Granlund and Montgomery's. */
#ifndef GT_PTX_DIVISION_H
#define GT_PTX_DIVISION_H

#include "ptx/ir.h"

typedef enum gt_dividend {
    GT_DIVIDEND_UNSIGNED,
    GT_DIVIDEND_SIGNED,
    GT_DIVIDEND_SMALL /* its top bit is known to be clear */
} gt_dividend;

typedef struct gt_division {
    unsigned bits;    /* 32 or 64 */
    uint32_t divisor; /* from 1 to INT32_MAX */
    gt_dividend dividend;
    bool remainder; /* is wanted, in place of the quotient */
} gt_division;

/* Returns a new register with the result. */
gt_operand gt_emit_division(gt_cursor *at, gt_division division, gt_operand dividend);

#endif
