/* A register holds "data" if any instruction may give it a value that came from memory. */
#include "ptx/data_flow.h"

#include "ptx/uses.h"

typedef struct question {
    const gt_ptx_function *kernel;
    bool depends;
} question;

/* Data must not decide whether an instruction runs, or what it touches. */
static uint64_t through(gt_spread *spread, const gt_instruction *instruction)
{
    gt_effect effect = instruction->is.effect;
    bool is_known = effect <= GT_ATOMIC && !(instruction->is.flags & (GT_TAKES_CARRY | GT_TEXTURE));
    bool takes_data = gt_spread_inputs(spread, instruction, GT_VALUES);
    ((question *)spread->user)->depends |=
        effect == GT_CALL || (takes_data && !is_known) ||
        gt_spread_inputs(spread, instruction, GT_ADDRESSES | GT_PREDICATE);
    bool reads_a_constant = effect == GT_LOAD && gt_has(instruction, GT_MOD(param) | GT_MOD(const));
    return takes_data || !((effect == GT_PURE && is_known) || reads_a_constant);
}

/* An unknown instruction may read its first operand. */
static void ask(gt_ir *ir, void *user)
{
    question *asked = user;
    gt_ir_parse(ir, asked->kernel, 1);
    gt_spread spread = {ir, through, .user = asked};
    gt_spread_start(&spread);
    gt_spread_finish(&spread);
    GT_EACH_INSTRUCTION (instruction, ir->functions)
        asked->depends |= instruction->is.op == GT_OP_unknown && instruction->count &&
                          instruction->operands->kind == GT_REGISTER;
}

bool gt_ptx_is_data_independent(const gt_ptx_module *module, const char *symbol)
{
    question asked = {gt_ptx_function_named(module, gt_span_of(symbol)), false};
    gt_heap heap = {0};
    bool is_read = asked.kernel && asked.kernel->body.data &&
                   gt_ir_try(&(gt_ir){.heap = &heap, .module = module}, ask, &asked) == GRIDTUNE_OK;
    gt_heap_free(&heap);
    return is_read && !asked.depends;
}
