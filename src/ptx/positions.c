#include "ptx/positions.h"

#include "ptx/uses.h"

/* What a register holds, with a bit for each dimension: an index register, or the first position of
 * the block. Each of those depends on the block. */
#define INDEX(kind, d) (UINT64_C(1) << ((kind) + (d)))
enum { BLOCK_START = GT_INDEX_REGISTERS };

static uint64_t value_of(const gt_spread *spread, const gt_operand *operand)
{
    if (operand->kind == GT_INDEX)
        return INDEX(operand->number, 0);
    return gt_symbol_of(operand) ? spread->bits[operand->symbol->id] : 0;
}

static bool are(const uint64_t *values, uint64_t one, uint64_t other)
{
    return (values[0] == one && values[1] == other) || (values[0] == other && values[1] == one);
}

/* Returns false if a value that depends on the block is put to any other use. */
static bool follow(const gt_spread *spread, const gt_instruction *instruction, uint64_t *result)
{
    uint64_t in[3] = {0}, any = 0;
    GT_EACH_OPERAND (operand, instruction) {
        uint64_t value = operand->is_result ? 0 : value_of(spread, operand);
        any |= value;
        if (operand->position >= 1 && operand->position <= GT_COUNT(in) && !operand->sign)
            in[operand->position - 1] |= value;
    }
    *result = 0;
    gt_op op = instruction->is.op;
    if (!any || instruction->is_predicated || instruction->is.type.kind == 'f' ||
        instruction->is.type.bits < 32 ||
        memmem(instruction->is.text.data, instruction->is.text.size, ".hi", strlen(".hi")) ||
        !gt_is_plain_register(instruction->operands))
        return !any;
    if ((op == GT_OP_mov || op == GT_OP_cvt) && instruction->count == 2)
        *result = in[0];
    for (int d = 0; d < 3; d++) {
        bool is_start = are(in, INDEX(GT_CTAID, d), INDEX(GT_NTID, d));
        if (op == GT_OP_mul && is_start)
            *result = INDEX(BLOCK_START, d);
        if ((op == GT_OP_mad && is_start && in[2] == INDEX(GT_TID, d)) ||
            (op == GT_OP_add && are(in, INDEX(BLOCK_START, d), INDEX(GT_TID, d))) ||
            ((op == GT_OP_mul || op == GT_OP_mad) && !in[2] &&
             are(in, INDEX(GT_NCTAID, d), INDEX(GT_NTID, d))))
            return true;
    }
    return *result && spread->uses[instruction->operands->symbol->id].write_count == 1;
}

static uint64_t through(gt_spread *spread, const gt_instruction *instruction)
{
    uint64_t result;
    follow(spread, instruction, &result);
    return result;
}

bool gt_sees_only_positions(gt_ir *ir)
{
    GT_EACH (directive, ir->functions->directives)
        if (gt_span_is(directive->name, ".maxntid") || gt_span_is(directive->name, ".reqntid"))
            return false;
    gt_spread spread = {.ir = ir, .through = through};
    gt_spread_start(&spread);
    gt_spread_finish(&spread);
    uint64_t result;
    GT_EACH (function, ir->functions)
        GT_EACH_INSTRUCTION (instruction, function)
            if (!follow(&spread, instruction, &result))
                return false;
    return true;
}
