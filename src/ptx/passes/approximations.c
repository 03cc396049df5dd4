/* Mixes a zero that ptxas cannot see into the input of an approximate instruction, if a variant
 * could make that input known: through an argument, an index register, an unrolled loop or a choice
 * that falls away. An input that is made of literals alone is as known in the original. */
#include "ptx/exact.h"
#include "ptx/passes/common.h"
#include "ptx/uses.h"

enum { MAY_BE_KNOWN = 1, MAY_VARY = 2 };

/* Most floating-point results are known only if all their inputs are. Elsewhere one may do. */
static uint64_t of_computation(const gt_spread *spread, const gt_instruction *instruction)
{
    uint64_t any = 0, all = MAY_BE_KNOWN;
    GT_EACH_OPERAND (operand, instruction) {
        uint64_t bits = operand->kind == GT_REGISTER ? spread->bits[operand->symbol->id]
                                                     : MAY_BE_KNOWN | MAY_VARY;
        if (operand->is_result || operand->kind == GT_LITERAL || operand->kind == GT_INTEGER ||
            operand == instruction->operands + instruction->count)
            continue;
        any |= bits;
        all &= bits;
    }
    if (instruction->is.op == GT_OP_selp)
        return any | all | MAY_VARY |
               (instruction->operands[1].kind != GT_REGISTER ||
                instruction->operands[2].kind != GT_REGISTER);
    /* ptxas also takes the reciprocal of a reciprocal for the number itself. */
    all |= instruction->is.op == GT_OP_rcp && gt_is_approximate(instruction);
    return (instruction->is.type.kind == 'f' ? any & MAY_VARY : any) | all;
}

static uint64_t through(gt_spread *spread, const gt_instruction *instruction)
{
    const gt_operation *is = &instruction->is;
    if (is->effect == GT_PURE) {
        const gt_operand *result = instruction->operands;
        bool is_only_writer = result->kind == GT_REGISTER && !instruction->is_predicated &&
                              spread->uses[result->symbol->id].write_count == 1;
        return of_computation(spread, instruction) | (is_only_writer ? 0 : MAY_VARY);
    }
    bool is_unknown =
        gt_loads_argument(instruction)
            ? is->type.kind == 'f'
            : is->effect != GT_CALL && !gt_has(instruction, GT_MOD(local) | GT_MOD(param));
    return MAY_VARY | !is_unknown;
}

/* No block has 2 GiB of shared memory. */
static void hide(gt_ir *ir, gt_instruction *instruction, gt_operand *input)
{
    gt_cursor at = gt_before(ir, instruction);
    unsigned bits = instruction->is.type.bits;
    gt_operand zero =
        GT_COMPUTE(&at, "mov.u#", 32, {GT_SPECIAL, .text = gt_span_of("%dynamic_smem_size")});
    zero = GT_COMPUTE(&at, "shr.u#", 32, zero, gt_integer(31));
    zero = GT_COMPUTE(&at, "cvt.u#.u32", bits, zero);
    if (bits == 64)
        zero = GT_COMPUTE(&at, "mul.lo.u#", 64, zero, gt_integer((INT64_C(1) << 32) + 1));
    gt_replace_operand(input, GT_COMPUTE(&at, "xor.b#", bits, gt_use(input->symbol), zero));
}

void gt_hide_known_inputs(gt_ir *ir)
{
    gt_spread spread = {ir, .through = through};
    gt_spread_start(&spread);
    GT_EACH (callee, ir->functions->next)
        GT_EACH (parameter, callee->parameters.first)
            gt_spread_add(&spread, parameter, MAY_BE_KNOWN | MAY_VARY);
    gt_spread_finish(&spread);
    GT_EACH (function, ir->functions) {
        GT_EACH_INSTRUCTION (instruction, function) {
            gt_operand *input = gt_is_approximate(instruction)
                                    ? &instruction->operands[instruction->count - 1]
                                    : NULL;
            if (input && gt_is_plain_register(input) &&
                spread.bits[input->symbol->id] == (MAY_BE_KNOWN | MAY_VARY))
                hide(ir, instruction, input);
        }
    }
}

static void rewrite(gt_rewrite *variant, unsigned level)
{
    (void)level;
    gt_hide_known_inputs(variant->ir);
}

const gt_pass gt_approximations_pass = {.name = "approximations", .rewrite = rewrite};
