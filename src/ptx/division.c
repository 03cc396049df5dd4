#include "ptx/division.h"

#include <inttypes.h>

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

/* Divides %__gt_q in place, as an unsigned number. */
static void write_quotient(gt_text *out, gt_division division)
{
    unsigned bits = division.bits, shift = 0;
    while (UINT32_C(1) << shift < division.divisor)
        shift++;
    if (UINT32_C(1) << shift != division.divisor) {
        /* A dividend that needs every bit needs a multiplier with one more, which is added apart.
         */
        bool full = division.dividend == GT_DIVIDEND_UNSIGNED;
        shift--;
        gt_text_add(out, "\tmul.hi.u%u %s, %%__gt_q, 0x%" PRIx64 ";\n", bits,
                    full ? "%__gt_t" : "%__gt_q",
                    multiplier(division.divisor, bits + shift + full) &
                        (bits == 64 ? UINT64_MAX : UINT32_MAX));
        if (full)
            gt_text_add(out,
                        "\tsub.u%u %%__gt_q, %%__gt_q, %%__gt_t;\n"
                        "\tshr.u%u %%__gt_q, %%__gt_q, 1;\n"
                        "\tadd.u%u %%__gt_q, %%__gt_q, %%__gt_t;\n",
                        bits, bits, bits);
    }
    gt_text_add(out, "\tshr.u%u %%__gt_q, %%__gt_q, %u;\n", bits, shift);
}

void gt_write_division(gt_text *out, gt_division division, gt_span result, gt_span dividend)
{
    unsigned bits = division.bits;
    uint32_t divisor = division.divisor;
    bool is_signed = division.dividend == GT_DIVIDEND_SIGNED;
    if (division.remainder && !is_signed && !(divisor & (divisor - 1))) {
        gt_text_add(out, "\tand.b%u %.*s, %.*s, %u;\n", bits, GT_SPAN(result), GT_SPAN(dividend),
                    divisor - 1);
        return;
    }
    gt_text_add(out, "\t{\n\t.reg .b%u %%__gt_q, %%__gt_t;\n\t%s.s%u %%__gt_q, %.*s;\n", bits,
                is_signed ? "abs" : "mov", bits, GT_SPAN(dividend));
    write_quotient(out, division);
    if (is_signed)
        gt_text_add(out,
                    "\t.reg .pred %%__gt_negative;\n"
                    "\tsetp.lt.s%u %%__gt_negative, %.*s, 0;\n"
                    "\t@%%__gt_negative neg.s%u %%__gt_q, %%__gt_q;\n",
                    bits, GT_SPAN(dividend), bits);
    if (division.remainder)
        gt_text_add(out, "\tmad.lo.s%u %%__gt_q, %%__gt_q, -%u, %.*s;\n", bits, divisor,
                    GT_SPAN(dividend));
    gt_text_add(out, "\tmov.b%u %.*s, %%__gt_q;\n\t}\n", bits, GT_SPAN(result));
}
