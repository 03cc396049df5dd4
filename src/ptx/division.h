/* Integer division by a constant, as a multiplication. nvcc does this before it writes PTX, so
 * ptxas does not. The method is Granlund and Montgomery's. */
#ifndef GT_PTX_DIVISION_H
#define GT_PTX_DIVISION_H

#include "base/span.h"
#include "base/text.h"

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

/* Writes PTX that sets the register `result` from the register `dividend`. */
void gt_write_division(gt_text *out, gt_division division, gt_span result, gt_span dividend);

#endif
