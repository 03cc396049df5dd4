#include "ptx/division.h"

/* The low 64 bits of 2^power / divisor + 1, by long division. */
static uint64_t multiplier(uint32_t divisor, unsigned power)
{
    uint64_t quotient = 0, rest = 1;
    for (unsigned i = 0; i < power; i++) {
        bool fits = 2 * rest >= divisor;
        quotient = 2 * quotient + fits;
        rest = 2 * rest - (fits ? divisor : 0);
    }
    return quotient + 1;
}

static gt_operand unsigned_quotient(gt_cursor *at, gt_division division, gt_operand value)
{
    unsigned bits = division.bits, shift = 0;
    while (UINT32_C(1) << shift < division.divisor)
        shift++;
    if (UINT32_C(1) << shift == division.divisor)
        return GT_COMPUTE(at, "shr.u#", bits, value, gt_integer(shift));
    /* A dividend that needs every bit needs a multiplier with one more, which is added apart. */
    bool is_full = division.dividend == GT_DIVIDEND_UNSIGNED;
    uint64_t factor = multiplier(division.divisor, bits + --shift + is_full) &
                      (bits == 64 ? UINT64_MAX : UINT32_MAX);
    gt_operand high = GT_COMPUTE(at, "mul.hi.u#", bits, value, gt_integer((int64_t)factor));
    if (is_full) {
        gt_operand rest = GT_COMPUTE(at, "sub.u#", bits, value, high);
        rest = GT_COMPUTE(at, "shr.u#", bits, rest, gt_integer(1));
        high = GT_COMPUTE(at, "add.u#", bits, rest, high);
    }
    return GT_COMPUTE(at, "shr.u#", bits, high, gt_integer(shift));
}

gt_operand gt_emit_division(gt_cursor *at, gt_division division, gt_operand dividend)
{
    unsigned bits = division.bits;
    int64_t divisor = division.divisor;
    bool is_signed = division.dividend == GT_DIVIDEND_SIGNED;
    if (division.remainder && !is_signed && !(divisor & (divisor - 1)))
        return GT_COMPUTE(at, "and.b#", bits, dividend, gt_integer(divisor - 1));
    gt_operand quotient = unsigned_quotient(
        at, division, is_signed ? GT_COMPUTE(at, "abs.s#", bits, dividend) : dividend);
    if (is_signed) {
        gt_operand is_negative = GT_COMPUTE(at, "setp.lt.s#", bits, dividend, gt_integer(0));
        gt_set_predicate(at->ir, GT_EMIT(at, "neg.s#", bits, quotient, quotient), is_negative);
    }
    return division.remainder
               ? GT_COMPUTE(at, "mad.lo.s#", bits, quotient, gt_integer(-divisor), dividend)
               : quotient;
}
