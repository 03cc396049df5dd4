#include "ptx/coverage.h"

enum { FEW_INSTRUCTIONS = 32 };

/* A call counts as more than a few. */
static size_t size_of(const gt_instruction *instruction)
{
    return instruction->is.effect == GT_CALL ? FEW_INSTRUCTIONS + 1 : 1;
}

/* Where a branch may go, counted in instructions from the function's start. */
static size_t target_of(const gt_instruction *branch, const size_t *starts, size_t end)
{
    return branch->is.op == GT_OP_bra ? starts[branch->operands->block->id] : end;
}

/* A thread may leave before anything is written: if all do, the trial has no output, and fails. */
static bool skips_much(const gt_ir_function *function, size_t *starts)
{
    size_t end = 0, at = 0;
    GT_EACH (block, function->blocks) {
        starts[block->id] = end;
        GT_EACH (instruction, block->first)
            end += size_of(instruction);
    }
    bool may_leave = function->declared->kernel;
    GT_EACH_INSTRUCTION (instruction, function) {
        gt_effect effect = instruction->is.effect;
        at += size_of(instruction);
        may_leave &= effect != GT_STORE && effect != GT_ATOMIC && effect != GT_CALL;
        if (instruction->is.op == GT_OP_brx || (effect == GT_CALL && instruction->is_predicated))
            return true;
        size_t target = effect == GT_BRANCH ? target_of(instruction, starts, end) : at;
        if (target > at + FEW_INSTRUCTIONS && !(may_leave && target + 1 >= end))
            return true;
    }
    return false;
}

bool gt_runs_all_code(gt_ir *ir)
{
    size_t *starts = GT_IR_NEW(ir, size_t, ir->block_count);
    GT_EACH (function, ir->functions)
        if (skips_much(function, starts))
            return false;
    return true;
}
