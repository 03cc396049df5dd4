#include "ptx/uses.h"

static void note(gt_ir *ir, gt_mention **list, gt_instruction *instruction)
{
    if (*list && (*list)->instruction == instruction)
        return;
    gt_mention *mention = GT_IR_NEW(ir, gt_mention, 1);
    *mention = (gt_mention){*list, instruction};
    *list = mention;
}

static void note_operands(gt_ir *ir, gt_uses *all, gt_instruction *instruction)
{
    GT_EACH_OPERAND (operand, instruction) {
        if (!gt_symbol_of(operand))
            continue;
        gt_uses *uses = &all[operand->symbol->id];
        note(ir, operand->is_result ? &uses->writes : &uses->reads, instruction);
        uses->write_count += operand->is_result;
    }
}

const gt_uses *gt_find_uses(gt_ir *ir)
{
    gt_uses *all = GT_IR_NEW(ir, gt_uses, ir->symbol_count);
    GT_EACH (function, ir->functions) {
        GT_EACH (parameter, function->parameters.first)
            all[parameter->id].write_count = 1;
        GT_EACH_INSTRUCTION (instruction, function)
            note_operands(ir, all, instruction);
    }
    return all;
}

void gt_spread_start(gt_spread *spread)
{
    gt_ir *ir = spread->ir;
    spread->uses = gt_find_uses(ir);
    spread->bits = GT_IR_NEW(ir, uint64_t, ir->symbol_count);
    spread->changed = GT_IR_NEW(ir, gt_symbol *, ir->symbol_count);
    spread->is_changed = GT_IR_NEW(ir, bool, ir->symbol_count);
    spread->repeats = true;
}

void gt_spread_add(gt_spread *spread, gt_symbol *symbol, uint64_t bits)
{
    if (!(bits & ~spread->bits[symbol->id]))
        return;
    spread->bits[symbol->id] |= bits;
    if (!spread->is_changed[symbol->id])
        spread->changed[spread->changed_count++] = symbol;
    spread->is_changed[symbol->id] = true;
}

uint64_t gt_spread_inputs(const gt_spread *spread, const gt_instruction *instruction,
                          unsigned kinds)
{
    uint64_t bits = 0;
    GT_EACH_OPERAND (operand, instruction) {
        gt_inputs kind = operand == instruction->operands + instruction->count ? GT_PREDICATE
                         : operand->in_address                                 ? GT_ADDRESSES
                                                                               : GT_VALUES;
        if (kind & kinds && !operand->is_result && gt_symbol_of(operand))
            bits |= spread->bits[operand->symbol->id];
    }
    return bits;
}

static void visit(gt_spread *spread, const gt_instruction *instruction)
{
    uint64_t bits = spread->through(spread, instruction);
    GT_EACH_OPERAND (operand, instruction)
        if (operand->is_result && gt_symbol_of(operand))
            gt_spread_add(spread, operand->symbol, bits);
}

/* A symbol can gain each bit only once, so the time is linear. */
void gt_spread_finish(gt_spread *spread)
{
    while (spread->repeats) {
        spread->repeats = false;
        GT_EACH (function, spread->ir->functions)
            GT_EACH_INSTRUCTION (instruction, function)
                visit(spread, instruction);
        while (spread->changed_count) {
            uint32_t id = spread->changed[--spread->changed_count]->id;
            spread->is_changed[id] = false;
            GT_EACH (read, spread->uses[id].reads)
                visit(spread, read->instruction);
            GT_EACH (write, spread->follows_results ? spread->uses[id].writes : NULL)
                visit(spread, write->instruction);
        }
    }
}
