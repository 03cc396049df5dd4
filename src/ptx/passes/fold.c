/* Does two things more cheaply than the kernel does, where ptxas would not see that it can.
 *
 * - blockIdx * blockDim + threadIdx: a reshaped variant has that sum already, and would otherwise
 *   take it apart only to put it together again.
 * - Division by what has become a constant.
 *
 * What is known about a register is kept only if one instruction writes it, so that it holds
 * wherever the register is read. */
#include "ptx/division.h"
#include "ptx/passes/common.h"
#include "ptx/uses.h"

typedef enum value_kind {
    UNKNOWN,
    NUMBER,      /* from 0 to INT32_MAX, so that it is the same in every integer type */
    THREAD,      /* threadIdx */
    BLOCK,       /* blockIdx */
    BLOCK_START, /* blockIdx * blockDim */
    POSITION     /* blockIdx * blockDim + threadIdx */
} value_kind;

typedef struct value {
    value_kind kind;
    int dimension;
    uint64_t number;
} value;

typedef struct folder {
    gt_rewrite *variant;
    const gt_uses *uses;
    value *values; /* for each symbol that there was at the start */
} folder;

static const value unknown = {UNKNOWN, 0, 0};

static value number(uint64_t n)
{
    return n <= INT32_MAX ? (value){NUMBER, 0, n} : unknown;
}

static value value_of(const folder *state, const gt_operand *operand)
{
    if (operand->kind == GT_INTEGER && !operand->bracket)
        return number((uint64_t)operand->number);
    return gt_is_plain_register(operand) ? state->values[operand->symbol->id] : unknown;
}

static value product(const folder *state, value a, value b)
{
    if (a.kind == NUMBER && b.kind == NUMBER)
        return number(a.number * b.number);
    value block = a.kind == BLOCK ? a : b, size = a.kind == BLOCK ? b : a;
    bool starts = block.kind == BLOCK && size.kind == NUMBER &&
                  size.number == state->variant->contract->block[block.dimension];
    return starts ? (value){BLOCK_START, block.dimension, 0} : unknown;
}

static value position(value a, value b)
{
    bool adds =
        (a.kind == BLOCK_START && b.kind == THREAD) || (a.kind == THREAD && b.kind == BLOCK_START);
    return adds && a.dimension == b.dimension ? (value){POSITION, a.dimension, 0} : unknown;
}

static value sum(value a, value b)
{
    return a.kind == NUMBER && b.kind == NUMBER ? number(a.number + b.number) : position(a, b);
}

static value evaluate(const folder *state, gt_op op, const value in[3])
{
    const gt_rewrite *variant = state->variant;
    uint32_t side = variant->contract->block[in[0].dimension];
    switch (op) {
    case GT_OP_mov:
        return in[0];
    case GT_OP_cvt: /* with 64-bit positions, the start of a block may not survive it */
        return in[0].kind == BLOCK_START && variant->positions[in[0].dimension].symbol->bits == 64
                   ? unknown
                   : in[0];
    case GT_OP_mul:
        return product(state, in[0], in[1]);
    case GT_OP_shl:
        return in[1].kind == NUMBER && in[1].number < 32
                   ? product(state, in[0], number(UINT64_C(1) << in[1].number))
                   : unknown;
    case GT_OP_mad:
        return sum(product(state, in[0], in[1]), in[2]);
    case GT_OP_add:
        return sum(in[0], in[1]);
    case GT_OP_sub:
        return in[0].kind == NUMBER && in[1].kind == NUMBER ? number(in[0].number - in[1].number)
                                                            : unknown;
    case GT_OP_or:
        return side & (side - 1) ? unknown : position(in[0], in[1]);
    default:
        return unknown;
    }
}

static bool is_wide_integer(gt_type type)
{
    return (type.bits == 32 || type.bits == 64) && type.lanes == 1 && type.kind != 'f';
}

/* It gives one whole register the low bits of an integer result. */
static bool is_simple(const gt_instruction *instruction)
{
    const gt_operation *is = &instruction->is;
    return is->effect == GT_PURE && !instruction->is_predicated && instruction->count <= 4 &&
           !(is->modifiers & ~(GT_MOD(lo) | GT_MOD(wide))) && is_wide_integer(is->type) &&
           is_wide_integer(is->first_type) && gt_is_plain_register(instruction->operands) &&
           (instruction->operands->symbol->bits == 32 ||
            instruction->operands->symbol->bits == 64) &&
           (is->op != GT_OP_cvt || instruction->operands->symbol->bits == is->first_type.bits);
}

static void fold(folder *state, gt_instruction *instruction)
{
    const gt_operation *is = &instruction->is;
    gt_symbol *target = instruction->operands->symbol;
    value in[3] = {unknown, unknown, unknown};
    for (unsigned i = 1; i < instruction->count; i++)
        in[i - 1] = value_of(state, &instruction->operands[i]);
    value result = evaluate(state, is->op, in);
    gt_cursor at = gt_before(state->variant->ir, instruction);
    if ((is->op == GT_OP_div || is->op == GT_OP_rem) && in[1].kind == NUMBER && in[1].number &&
        gt_is_plain_register(&instruction->operands[1])) {
        gt_division division = {is->type.bits, (uint32_t)in[1].number,
                                is->type.kind == 's' ? GT_DIVIDEND_SIGNED : GT_DIVIDEND_UNSIGNED,
                                is->op == GT_OP_rem};
        gt_operand quotient = gt_emit_division(&at, division, instruction->operands[1]);
        GT_EMIT(&at, "mov.b#", target->bits, gt_use(target), quotient);
        gt_remove(instruction);
    } else if (result.kind == POSITION) {
        gt_operand known = state->variant->positions[result.dimension];
        GT_EMIT(&at, known.symbol->bits == 64 ? "cvt.u#.u64" : "cvt.u#.u32", target->bits,
                gt_use(target), known);
        gt_remove(instruction);
    } else if (state->uses[target->id].write_count == 1 && !state->values[target->id].kind) {
        state->values[target->id] = result;
    }
}

static void rewrite(gt_rewrite *variant, unsigned level)
{
    (void)level;
    gt_ir *ir = variant->ir;
    folder state = {variant, gt_find_uses(ir), GT_IR_NEW(ir, value, ir->symbol_count)};
    for (int d = 0; gt_recipe_reshapes(variant->recipe) && d < 3; d++) {
        state.values[variant->indices[GT_TID + d].symbol->id] = (value){THREAD, d, 0};
        state.values[variant->indices[GT_CTAID + d].symbol->id] = (value){BLOCK, d, 0};
    }
    GT_EACH_INSTRUCTION (instruction, variant->kernel)
        if (is_simple(instruction))
            fold(&state, instruction);
}

const gt_pass gt_fold_pass = {.name = "fold", .rewrite = rewrite};
