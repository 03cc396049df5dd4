/* A variant's constants are stored, and an argument may be a secret. So only those count that ptxas
 * can do something with: a divisor, a stride, or a bound or a condition that no data takes part in.
 * Each register has a bit for each scalar that index arithmetic has brought into it. */
#include "ptx/arguments.h"
#include "ptx/uses.h"

#define FROM_DATA (UINT64_C(1) << GT_MAX_WORTH_KNOWING)
#define FROM_A_COUNTER (FROM_DATA << 1) /* an index register, or one that is written again */

typedef struct following {
    gt_spread indices, strides;
    gt_scalar *scalars;
    size_t count;
    uint64_t gaining;
} following;

static uint64_t bit_of(following *state, gt_scalar scalar)
{
    size_t i = 0;
    while (i < state->count && !gt_same_place(&state->scalars[i], &scalar))
        i++;
    if (i == GT_MAX_WORTH_KNOWING)
        return 0;
    state->scalars[i] = scalar;
    state->count += i == state->count;
    return UINT64_C(1) << i;
}

static bool is_integer(const gt_instruction *instruction)
{
    return instruction->is.type.kind != 'f' && instruction->is.first_type.kind != 'f';
}

static bool is_linear(const gt_instruction *instruction)
{
    gt_op op = instruction->is.op;
    return is_integer(instruction) &&
           (op == GT_OP_mov || op == GT_OP_cvt || op == GT_OP_cvta || op == GT_OP_add ||
            op == GT_OP_sub || op == GT_OP_neg || op == GT_OP_mul || op == GT_OP_mad ||
            op == GT_OP_shl || op == GT_OP_selp);
}

static bool is_index_arithmetic(const gt_instruction *instruction)
{
    gt_op op = instruction->is.op;
    return is_linear(instruction) ||
           (is_integer(instruction) &&
            (op == GT_OP_and || op == GT_OP_or || op == GT_OP_not || op == GT_OP_shr ||
             op == GT_OP_min || op == GT_OP_max || op == GT_OP_abs || op == GT_OP_div ||
             op == GT_OP_rem || op == GT_OP_setp));
}

static uint64_t through_indices(gt_spread *spread, const gt_instruction *instruction)
{
    if (gt_loads_argument(instruction))
        return 0;
    if (!is_index_arithmetic(instruction))
        return FROM_DATA;
    uint64_t bits = gt_spread_inputs(spread, instruction, GT_VALUES);
    GT_EACH_OPERAND (operand, instruction)
        if (operand->kind == GT_INDEX ? operand->number < GT_NTID
                                      : operand->is_result && gt_symbol_of(operand) &&
                                            spread->uses[operand->symbol->id].write_count > 1)
            bits |= FROM_A_COUNTER;
    return bits;
}

/* The scalars in an operand, if it is made of nothing else. */
static uint64_t scalars_in(const following *state, const gt_instruction *instruction,
                           unsigned operand)
{
    const gt_symbol *symbol = gt_symbol_of(&instruction->operands[operand]);
    uint64_t bits = symbol ? state->indices.bits[symbol->id] : 0;
    return bits & (FROM_DATA | FROM_A_COUNTER) ? 0 : bits;
}

static uint64_t through_strides(gt_spread *spread, const gt_instruction *instruction)
{
    following *state = spread->user;
    gt_op op = instruction->is.op;
    state->gaining |= gt_spread_inputs(spread, instruction, GT_ADDRESSES);
    if (!is_index_arithmetic(instruction))
        return 0;
    uint64_t compared =
        op == GT_OP_setp ? gt_spread_inputs(&state->indices, instruction, GT_VALUES) : 0;
    state->gaining |= compared & FROM_DATA ? 0 : compared;
    state->gaining |= op == GT_OP_div || op == GT_OP_rem ? scalars_in(state, instruction, 2) : 0;
    uint64_t strides =
        is_linear(instruction) ? gt_spread_inputs(spread, instruction, GT_VALUES) : 0;
    if (op == GT_OP_mul || op == GT_OP_mad)
        return strides | scalars_in(state, instruction, 1) | scalars_in(state, instruction, 2);
    return strides | (op == GT_OP_shl ? scalars_in(state, instruction, 2) : 0);
}

size_t gt_find_worth_knowing(gt_ir *ir, gt_scalar scalars[GT_MAX_WORTH_KNOWING])
{
    following state = {{ir, .through = through_indices},
                       {ir, through_strides, .user = &state},
                       .scalars = scalars};
    gt_spread_start(&state.indices);
    GT_EACH_INSTRUCTION (instruction, ir->functions) {
        GT_EACH_OPERAND (result, instruction) {
            gt_scalar scalar;
            if (gt_loads_scalar(instruction, result, &scalar) && is_integer(instruction))
                gt_spread_add(&state.indices, result->symbol, bit_of(&state, scalar));
        }
    }
    gt_spread_finish(&state.indices);
    gt_spread_start(&state.strides);
    gt_spread_finish(&state.strides);
    size_t count = 0;
    for (size_t i = 0; i < state.count; i++)
        if (state.gaining >> i & 1)
            scalars[count++] = scalars[i];
    return count;
}
