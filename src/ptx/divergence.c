#include "ptx/divergence.h"

enum { WARP_SIZE = 32 };
enum { BY_LANE = GT_DIFFERS_IN_WARP | GT_DIFFERS_IN_BLOCK, ALWAYS = BY_LANE | GT_DIFFERS_BY_PART };

static unsigned of_special(const gt_divergence *found, const gt_operand *operand)
{
    if (operand->kind == GT_SPECIAL)
        return gt_special_register_scope(operand->text) == GT_WARP_WIDE ? BY_LANE : 0;
    if (operand->kind != GT_INDEX || operand->number >= GT_CTAID)
        return 0;
    bool is_along_warp = operand->number == GT_TID || !found->row || found->row % WARP_SIZE;
    return is_along_warp ? BY_LANE : GT_DIFFERS_IN_BLOCK;
}

/* An atomic or a call must happen once for each part, whatever its operands. So must whatever
 * writes a register of which each part has its own. */
unsigned gt_divergence_of(const gt_divergence *found, const gt_instruction *instruction)
{
    gt_effect effect = instruction->is.effect;
    unsigned bits = instruction->is.scope == GT_WARP_WIDE ? BY_LANE : 0;
    if (effect == GT_ATOMIC || effect == GT_CALL)
        bits |= ALWAYS;
    if (instruction->is.op == GT_OP_atom || gt_is_ordered_load(instruction))
        bits |= GT_DIFFERS_IN_TIME;
    GT_EACH_OPERAND (operand, instruction)
        bits |= gt_symbol_of(operand) ? (unsigned)found->spread.bits[operand->symbol->id]
                                      : of_special(found, operand);
    return bits;
}

bool gt_is_of_call(const gt_instruction *instruction)
{
    GT_EACH_OPERAND (operand, instruction)
        if (operand->kind == GT_ADDRESS_OF && operand->symbol->kind == GT_DECLARED_HERE &&
            operand->symbol->space == GT_PTX_PARAM)
            return true;
    return instruction->is.effect == GT_CALL;
}

static void note_live(gt_divergence *found, const gt_node *node, const gt_node *branch)
{
    GT_EACH (live, node->live) {
        gt_flow_spend(&found->flow, 1);
        found->is_live[live->symbol->id] = branch;
    }
}

/* Where threads may part ways, what they write differs too, unless it is only a temporary there. */
static void follow_control(gt_divergence *found, gt_node *branch, unsigned bits)
{
    unsigned char *followed = &found->followed[branch - found->flow.nodes];
    if (branch->next == branch->taken || bits == *followed)
        return;
    *followed = (unsigned char)bits;
    note_live(found, branch, branch);
    note_live(found, branch->join, branch);
    gt_find_region(&found->flow, branch, &found->region);
    for (size_t i = 0; i < found->region.count; i++)
        GT_EACH (instruction, found->region.nodes[i]->block->first)
            GT_EACH_OPERAND (operand, instruction)
                if (operand->is_result && gt_symbol_of(operand) &&
                    found->is_live[operand->symbol->id] == branch)
                    gt_spread_add(&found->spread, operand->symbol, bits);
}

static uint64_t through(gt_spread *spread, const gt_instruction *instruction)
{
    gt_divergence *found = spread->user;
    if (instruction->block->function != spread->ir->functions)
        return 0;
    unsigned bits = gt_divergence_of(found, instruction);
    if (instruction->is.effect == GT_BRANCH)
        follow_control(found, found->flow.of_block[instruction->block->id], bits);
    return bits;
}

static void mark_memory(gt_divergence *found, const gt_symbols *symbols)
{
    GT_EACH (symbol, symbols->first) {
        if (symbol->space == GT_PTX_SHARED)
            gt_spread_add(&found->spread, symbol, GT_DIFFERS_BY_PART);
        else if (symbol->space == GT_PTX_LOCAL || symbol->space == GT_PTX_PARAM)
            gt_spread_add(&found->spread, symbol, ALWAYS);
    }
}

void gt_find_divergence(gt_ir *ir, gt_symbol *part, uint32_t row, gt_divergence *found)
{
    *found = (gt_divergence){.spread = {ir, through, .user = found, .follows_results = true},
                             .flow = gt_find_flow(ir, ir->functions),
                             .row = row,
                             .is_live = GT_IR_NEW(ir, const gt_node *, ir->symbol_count)};
    found->followed = gt_ir_array(ir, (size_t)(found->flow.exit - found->flow.nodes), 1);
    gt_spread_start(&found->spread);
    gt_find_joins(&found->flow);
    gt_find_live(&found->flow, ir->functions, found->spread.uses);
    gt_spread_add(&found->spread, part, GT_DIFFERS_BY_PART);
    mark_memory(found, &ir->variables);
    mark_memory(found, &ir->functions->locals);
    gt_spread_finish(&found->spread);
}
