/* What every analysis and pass may rely on. It runs after parsing, and after each pass. */
#include "ptx/ir.h"

#include <stdlib.h>

static const char *check_symbol(const gt_instruction *instruction, const gt_operand *operand)
{
    const gt_symbol *symbol = operand->symbol;
    const gt_operation *is = &instruction->is;
    if (symbol->kind <= GT_PARAMETER && symbol->function != instruction->block->function)
        return "uses a name of another function";
    if ((symbol->space == GT_PTX_REG) != (operand->kind == GT_REGISTER))
        return "takes a register for memory, or memory for a register";
    if (is->flags & GT_SAME_WIDTH && is->type.bits == is->first_type.bits && is->type.bits &&
        operand < instruction->operands + instruction->count && gt_is_plain_register(operand) &&
        symbol->bits && symbol->bits != is->type.bits)
        return "has a register of another width";
    return NULL;
}

static const char *check_operand(const gt_instruction *instruction, const gt_operand *operand)
{
    bool branches = instruction->is.op == GT_OP_bra || instruction->is.op == GT_OP_branchtargets;
    if (operand->kind == GT_LABEL)
        return branches && operand->block->function == instruction->block->function
                   ? NULL
                   : "has a label that is out of place";
    if (operand->is_result && operand->kind != GT_REGISTER && operand->kind != GT_SPECIAL &&
        instruction->is.op != GT_OP_call && instruction->is.op != GT_OP_unknown)
        return "has a result that is no register";
    return gt_symbol_of(operand) ? check_symbol(instruction, operand) : NULL;
}

static const char *check_call(const gt_instruction *call)
{
    const gt_operand *callee = gt_callee_of(call);
    if (callee->bracket)
        return "calls nothing";
    if (callee->kind != GT_ADDRESS_OF || callee->symbol->kind != GT_FUNCTION)
        return NULL;
    size_t results = 0, arguments = 0;
    for (const gt_operand *operand = call->operands; operand < call->operands + call->count;
         operand++) {
        if (operand != callee &&
            (operand->bracket != '(' || abs(operand->position - callee->position) != 1))
            return "has an operand outside its lists";
        *(operand < callee ? &results : &arguments) +=
            operand != callee && operand->kind != GT_NOTHING;
    }
    const gt_ir_function *function = callee->symbol->function;
    return results == function->results.count && arguments == function->parameters.count
               ? NULL
               : "does not match the function's parameters";
}

static const char *check_instruction(const gt_instruction *instruction)
{
    const gt_operand *end = instruction->operands + instruction->count;
    unsigned positions = instruction->count ? end[-1].position + 1U : 0;
    bool is_jump = instruction->is.op == GT_OP_bra || instruction->is.op == GT_OP_ret ||
                   instruction->is.op == GT_OP_exit;
    if (is_jump ? positions != instruction->is.operands : positions < instruction->is.operands)
        return "has the wrong number of operands";
    if (instruction->is.effect == GT_BRANCH && instruction->next)
        return "is not the last of its block";
    if (instruction->is_predicated && end->kind != GT_SPECIAL &&
        (end->kind != GT_REGISTER || end->symbol->bits != 1))
        return "depends on something that is no predicate";
    if (instruction->is.effect >= GT_LOAD && instruction->is.effect <= GT_ATOMIC &&
        !gt_address_in(instruction))
        return "has no address";
    const char *fault = instruction->is.op == GT_OP_call ? check_call(instruction) : NULL;
    GT_EACH_OPERAND (operand, instruction)
        fault = fault ? fault : check_operand(instruction, operand);
    return fault;
}

static bool is_linked(const gt_ir_block *block, const gt_instruction *instruction)
{
    return instruction->block == block &&
           (instruction->next ? instruction->next->previous : block->last) == instruction &&
           (instruction->previous ? instruction->previous->next : block->first) == instruction;
}

static void verify_function(gt_ir *ir, const gt_ir_function *function, const bool *is_placed)
{
    GT_EACH_INSTRUCTION (instruction, function) {
        const char *fault = is_linked(instruction_block, instruction)
                                ? check_instruction(instruction)
                                : "is not linked to its block";
        GT_EACH_OPERAND (operand, instruction)
            if (!fault && operand->kind == GT_LABEL && !is_placed[operand->block->id])
                fault = "leads to a block that is gone";
        if (fault)
            gt_ir_fail(ir, GRIDTUNE_ERROR_INVALID, "a %.*s in the PTX %s",
                       GT_SPAN(instruction->is.text), fault);
    }
}

void gt_ir_verify(gt_ir *ir)
{
    bool *is_placed = GT_IR_NEW(ir, bool, ir->block_count);
    GT_EACH (function, ir->functions) {
        GT_EACH (block, function->blocks)
            is_placed[block->id] = true;
        verify_function(ir, function, is_placed);
    }
}
