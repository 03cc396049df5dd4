#include "ptx/flow.h"

/* About a tenth of a second. */
enum { MAX_STEPS = 20 * 1000 * 1000 };

void gt_flow_spend(gt_flow *flow, size_t steps)
{
    if (steps > flow->steps_left)
        gt_ir_fail(flow->ir, GRIDTUNE_ERROR_ILLEGAL, "has too many branches");
    flow->steps_left -= steps;
}

static void add_edge(gt_ir *ir, gt_node *from, gt_node *to)
{
    gt_edge *edge = GT_IR_NEW(ir, gt_edge, 1);
    *edge = (gt_edge){to->entries, from};
    to->entries = edge;
}

static void link_node(gt_flow *flow, gt_node *node)
{
    const gt_instruction *last = node->block->last;
    node->next = node->taken = node + 1;
    if (last && last->is.effect == GT_BRANCH) {
        node->taken =
            last->is.op == GT_OP_bra ? flow->of_block[last->operands->block->id] : flow->exit;
        node->next = last->is_predicated ? node->next : node->taken;
    }
    add_edge(flow->ir, node, node->next);
    if (node->taken != node->next)
        add_edge(flow->ir, node, node->taken);
}

/* Every loop has a backward branch, and lies between such branches and their targets. */
static void mark_loops(gt_flow *flow)
{
    const gt_node *earliest = flow->exit;
    for (gt_node *node = flow->exit; node > flow->nodes;) {
        const gt_instruction *last = (--node)->block->last;
        const gt_node *target = last && last->is.op == GT_OP_brx ? flow->nodes : node->taken;
        earliest = target < earliest ? target : earliest;
        node->may_repeat = earliest <= node;
    }
}

gt_flow gt_find_flow(gt_ir *ir, const gt_ir_function *function)
{
    size_t count = 0;
    GT_EACH (block, function->blocks)
        count++;
    gt_flow flow = {.ir = ir,
                    .nodes = GT_IR_NEW(ir, gt_node, count + 1),
                    .of_block = GT_IR_NEW(ir, gt_node *, ir->block_count),
                    .steps_left = MAX_STEPS};
    flow.exit = flow.nodes;
    GT_EACH (block, function->blocks) {
        flow.of_block[block->id] = flow.exit;
        flow.exit++->block = block;
    }
    for (gt_node *node = flow.nodes; node < flow.exit; node++)
        link_node(&flow, node);
    mark_loops(&flow);
    return flow;
}

/* The nodes that lead to the exit, each before the one through which a walk back first met it.
 * `ranks` gets their places, from 1. Returns their number. */
static size_t order_backwards(gt_flow *flow, gt_node **order, size_t *ranks)
{
    size_t count = (size_t)(flow->exit - flow->nodes) + 1, done = 0, depth = 0;
    gt_edge *stack = GT_IR_NEW(flow->ir, gt_edge, count);
    stack[depth++] = (gt_edge){flow->exit->entries, flow->exit};
    while (depth) {
        gt_edge *top = &stack[depth - 1];
        gt_node *from = top->next ? top->next->from : NULL;
        if (!from) {
            order[done++] = top->from;
            ranks[top->from - flow->nodes] = done;
            depth--;
            continue;
        }
        top->next = top->next->next;
        if (!ranks[from - flow->nodes]) {
            ranks[from - flow->nodes] = SIZE_MAX;
            stack[depth++] = (gt_edge){from->entries, from};
        }
    }
    return done;
}

/* The nearest join of both. One that has no join yet does not count. */
static gt_node *meet(gt_flow *flow, const size_t *ranks, gt_node *a, gt_node *b)
{
    if (!a->join || !b->join)
        return a->join ? a : b;
    while (a != b) {
        gt_flow_spend(flow, 1);
        if (ranks[a - flow->nodes] < ranks[b - flow->nodes])
            a = a->join;
        else
            b = b->join;
    }
    return a;
}

/* Cooper, Harvey and Kennedy's method, on the reversed graph. */
void gt_find_joins(gt_flow *flow)
{
    size_t count = (size_t)(flow->exit - flow->nodes) + 1;
    gt_node **order = GT_IR_NEW(flow->ir, gt_node *, count);
    size_t *ranks = GT_IR_NEW(flow->ir, size_t, count);
    size_t reached = order_backwards(flow, order, ranks);
    flow->exit->join = flow->exit;
    for (bool changed = true; changed;) {
        changed = false;
        gt_flow_spend(flow, reached);
        for (size_t i = reached - 1; i-- > 0;) {
            gt_node *join = meet(flow, ranks, order[i]->next, order[i]->taken);
            changed |= join != order[i]->join;
            order[i]->join = join;
        }
    }
    for (gt_node *node = flow->nodes; node < flow->exit; node++)
        node->join = node->join ? node->join : flow->exit;
}

/* ---- Liveness, one register at a time ---- */

typedef struct liveness {
    gt_flow *flow;
    gt_edge **read_first; /* for each register: the nodes that may read it before they write it */
    gt_edge **written;    /* and those that are sure to write all of it */
    gt_symbol **writers;  /* for each node: the latest register that it was found to write */
    gt_node **stack;
} liveness;

static void note_node(liveness *state, gt_edge **list, gt_node *node)
{
    if (*list && (*list)->from == node)
        return;
    gt_edge *added = GT_IR_NEW(state->flow->ir, gt_edge, 1);
    *added = (gt_edge){*list, node};
    *list = added;
}

/* A write that may be skipped, or that covers only part of a register, counts as a read. */
static void note_accesses(liveness *state, gt_node *node, const gt_instruction *instruction,
                          bool of_writes)
{
    GT_EACH_OPERAND (operand, instruction) {
        bool writes = operand->is_result && !instruction->is_predicated && !operand->text.size;
        if (operand->kind != GT_REGISTER || writes != of_writes)
            continue;
        gt_edge **written = &state->written[operand->symbol->id];
        if (writes)
            note_node(state, written, node);
        else if (!*written || (*written)->from != node)
            note_node(state, &state->read_first[operand->symbol->id], node);
    }
}

static void mark_live(liveness *state, gt_node *node, gt_symbol *symbol, size_t *depth)
{
    /* An entry in the list costs memory too. */
    enum { STEPS_OF_AN_ENTRY = 4 };
    if (node->live && node->live->symbol == symbol)
        return;
    gt_flow_spend(state->flow, STEPS_OF_AN_ENTRY);
    gt_live *live = GT_IR_NEW(state->flow->ir, gt_live, 1);
    *live = (gt_live){node->live, symbol};
    node->live = live;
    state->stack[(*depth)++] = node;
}

static void walk_back(liveness *state, gt_symbol *symbol)
{
    const gt_node *nodes = state->flow->nodes;
    size_t depth = 0;
    GT_EACH (writer, state->written[symbol->id])
        state->writers[writer->from - nodes] = symbol;
    GT_EACH (reader, state->read_first[symbol->id])
        mark_live(state, reader->from, symbol, &depth);
    while (depth) {
        const gt_node *node = state->stack[--depth];
        GT_EACH (entry, node->entries)
            if (state->writers[entry->from - nodes] != symbol)
                mark_live(state, entry->from, symbol, &depth);
    }
}

void gt_find_live(gt_flow *flow, const gt_ir_function *function, const gt_uses *uses)
{
    gt_ir *ir = flow->ir;
    size_t count = (size_t)(flow->exit - flow->nodes);
    liveness state = {flow, GT_IR_NEW(ir, gt_edge *, ir->symbol_count),
                      GT_IR_NEW(ir, gt_edge *, ir->symbol_count), GT_IR_NEW(ir, gt_symbol *, count),
                      GT_IR_NEW(ir, gt_node *, count)};
    GT_EACH_INSTRUCTION (instruction, function) {
        note_accesses(&state, flow->of_block[instruction->block->id], instruction, false);
        note_accesses(&state, flow->of_block[instruction->block->id], instruction, true);
    }
    GT_EACH (symbol, function->locals.first)
        if (uses[symbol->id].writes)
            walk_back(&state, symbol);
}

/* ---- Regions ---- */

static void add_to_region(gt_flow *flow, gt_flow_region *region, gt_node *node)
{
    if (node == flow->exit || gt_region_has(flow, region, node))
        return;
    region->marks[node - flow->nodes] = region->mark;
    region->nodes[region->count++] = node;
    GT_EACH (instruction, node->block->first)
        region->instructions++;
}

void gt_find_region(gt_flow *flow, gt_node *branch, gt_flow_region *region)
{
    if (!region->nodes) {
        size_t count = (size_t)(flow->exit - flow->nodes) + 1;
        region->nodes = GT_IR_NEW(flow->ir, gt_node *, count);
        region->marks = GT_IR_NEW(flow->ir, uint32_t, count);
    }
    region->mark++;
    region->count = region->instructions = 0;
    add_to_region(flow, region, branch);
    for (size_t i = 0; i < region->count; i++) {
        if (region->nodes[i]->next != branch->join)
            add_to_region(flow, region, region->nodes[i]->next);
        if (region->nodes[i]->taken != branch->join)
            add_to_region(flow, region, region->nodes[i]->taken);
    }
    gt_flow_spend(flow, region->count + region->instructions);
}
