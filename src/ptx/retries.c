#include "ptx/retries.h"

enum { MOST_STEPS_BACK = 4 };

typedef struct loop {
    const gt_flow *flow;
    const gt_flow_region *region;
    const gt_uses *uses;
    const gt_instruction *swap;
} loop;

/* NOLINTBEGIN(misc-no-recursion): to MOST_STEPS_BACK. */

/* Whether the loop gives the register nothing but results of the swap. */
static bool was_read(const loop *around, const gt_operand *operand, int steps)
{
    if (!gt_is_plain_register(operand) || steps == MOST_STEPS_BACK)
        return false;
    unsigned writers = 0;
    GT_EACH (write, around->uses[operand->symbol->id].writes) {
        const gt_instruction *writer = write->instruction;
        if (!gt_region_has(around->flow, around->region, around->flow->of_block[writer->block->id]))
            continue;
        if (++writers > 1 ||
            (writer != around->swap &&
             (writer->is.op != GT_OP_mov || writer->count != 2 || writer->is_predicated ||
              !was_read(around, &writer->operands[1], steps + 1))))
            return false;
    }
    return writers == 1;
}

/* Whether the predicate has this value only after a failure. */
static bool shows_failure(const loop *around, const gt_operand *predicate, bool value, int steps)
{
    const gt_uses *uses =
        predicate->kind == GT_REGISTER ? &around->uses[predicate->symbol->id] : NULL;
    const gt_instruction *writer =
        uses && uses->write_count == 1 && uses->writes ? uses->writes->instruction : NULL;
    if (!writer || writer->block != around->swap->block || writer->is_predicated ||
        writer->count != 3 || steps == MOST_STEPS_BACK)
        return false;
    const gt_operand *inputs = writer->operands + 1;
    value ^= predicate->sign == '!';
    if (writer->is.op == GT_OP_setp)
        return gt_has(writer, value ? GT_MOD(ne) : GT_MOD(eq)) && was_read(around, &inputs[0], 0) &&
               was_read(around, &inputs[1], 0);
    return writer->is.op == (value ? GT_OP_and : GT_OP_or) &&
           (shows_failure(around, &inputs[0], value, steps + 1) ||
            shows_failure(around, &inputs[1], value, steps + 1));
}

/* NOLINTEND(misc-no-recursion) */

const gt_node *gt_find_retry(gt_flow *flow, const gt_uses *uses, gt_node *node,
                             gt_flow_region *region)
{
    enum { EXPECTED = 2 };
    loop around = {flow, region, uses, NULL};
    GT_EACH (instruction, node->block->first)
        if (gt_has(instruction, GT_MOD(cas)) && !instruction->is_predicated &&
            instruction->count == 4)
            around.swap = instruction;
    if (!around.swap || node->next == node->taken)
        return NULL;
    gt_find_region(flow, node, region);
    const gt_operand *predicate = &node->block->last->operands[node->block->last->count];
    if (!was_read(&around, &around.swap->operands[EXPECTED], 0))
        return NULL;
    return shows_failure(&around, predicate, true, 0)    ? node->taken
           : shows_failure(&around, predicate, false, 0) ? node->next
                                                         : NULL;
}
