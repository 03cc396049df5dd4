#include "ptx/divergence.h"

#include "ptx/instructions.h"

enum { WARP_SIZE = 32 };
enum { BY_LANE = GT_DIFFERS_IN_WARP | GT_DIFFERS_IN_BLOCK, ALWAYS = BY_LANE | GT_DIFFERS_BY_PART };

typedef struct search {
    const gt_flow_graph *graph;
    gt_divergence *found;
    uint32_t row;
    unsigned char *spread; /* for each branch: the bits that its region's registers have got */
    bool changed;
} search;

static unsigned of_token(const search *state, const gt_ptx_token *token)
{
    if (!token->name || state->graph->is_inner[token - state->graph->body->tokens])
        return 0;
    int index = gt_index_register(token);
    if (index >= 0 && index / 3 == GT_TID)
        return index % 3 && state->row && state->row % WARP_SIZE == 0 ? GT_DIFFERS_IN_BLOCK
                                                                      : BY_LANE;
    return state->found->names[token->name - state->graph->body->names];
}

/* An atomic or a call must happen once for each part, whatever its operands. */
static unsigned of_instruction(const search *state, const gt_ptx_statement *statement)
{
    unsigned bits = gt_instruction_scope(statement) == GT_SCOPE_WARP ? BY_LANE : 0;
    if (gt_ptx_does(statement, "atom") || gt_ptx_does(statement, "red") ||
        gt_ptx_does(statement, "sured") || gt_ptx_does(statement, "call"))
        bits |= ALWAYS;
    if (gt_ptx_does(statement, "atom") || gt_is_ordered_load(statement))
        bits |= GT_DIFFERS_IN_TIME;
    for (const gt_ptx_token *token = gt_ptx_first_token(statement);
         token < gt_ptx_operands_end(statement); token++)
        bits |= of_token(state, token);
    return bits;
}

static void add_bits(search *state, size_t name, unsigned bits)
{
    state->changed |= (bits & ~state->found->names[name]) != 0;
    state->found->names[name] |= bits;
}

static void follow_data(search *state, size_t index)
{
    const gt_flow_node *node = &state->graph->nodes[index];
    unsigned bits = 0;
    for (const gt_ptx_statement *at = node->first; at < node->end; at++)
        bits |= at->kind == GT_STATEMENT_INSTRUCTION ? of_instruction(state, at) : 0;
    if (bits == state->found->nodes[index])
        return;
    state->found->nodes[index] = (unsigned char)bits;
    for (size_t name = 0; name < state->graph->body->name_count; name++)
        if (gt_set_has(node->written, name))
            add_bits(state, name, bits);
}

/* Where threads may part ways, what they write differs too, unless it is only a temporary there. */
static void follow_control(search *state, size_t branch)
{
    const gt_flow_graph *graph = state->graph;
    const gt_flow_node *nodes = graph->nodes;
    const bool *region = state->found->regions[branch];
    unsigned bits = state->found->nodes[branch];
    if (!region || bits == state->spread[branch])
        return;
    state->spread[branch] = (unsigned char)bits;
    for (size_t name = 0; name < graph->body->name_count; name++) {
        if (!gt_set_has(nodes[branch].live, name) &&
            !gt_set_has(nodes[nodes[branch].join].live, name))
            continue;
        for (size_t i = 0; i < graph->exit; i++)
            if (region[i] && gt_set_has(nodes[i].written, name))
                add_bits(state, name, bits);
    }
}

static void mark_sources(search *state, const gt_ptx_module *module)
{
    const gt_ptx_body *body = state->graph->body;
    unsigned char *names = state->found->names;
    for (size_t i = 0; i < body->name_count; i++) {
        const gt_ptx_name *name = &body->names[i];
        if (gt_span_is(name->text, GT_PART) ||
            (name->kind == GT_NAME_VARIABLE &&
             module->variables[name->index].space == GT_PTX_SHARED))
            names[i] = GT_DIFFERS_BY_PART;
        else if (name->kind == GT_NAME_UNKNOWN &&
                 gt_special_register_scope(name->text) == GT_SCOPE_WARP)
            names[i] = BY_LANE;
        else if (name->kind == GT_NAME_LOCAL)
            names[i] = ALWAYS;
    }
    for (size_t i = 0; i < body->statement_count; i++) {
        const gt_ptx_statement *statement = &body->statements[i];
        for (size_t t = 0;
             gt_span_is(statement->head->text, ".shared") && t < statement->operand_count; t++)
            if (statement->operands[t].name)
                names[statement->operands[t].name - body->names] = GT_DIFFERS_BY_PART;
    }
}

gridtune_status gt_find_divergence(gt_heap *heap, const gt_ptx_module *module,
                                   const gt_flow_graph *graph, uint32_t row, gt_divergence *found)
{
    *found = (gt_divergence){.names = gt_heap_array(heap, graph->body->name_count, 1),
                             .nodes = gt_heap_array(heap, graph->exit, 1),
                             .regions = gt_heap_array(heap, graph->exit, sizeof(bool *))};
    search state = {graph, found, row, gt_heap_array(heap, graph->exit, 1), true};
    if (!found->names || !found->nodes || !found->regions || !state.spread)
        return gt_no_memory();
    for (size_t i = 0; i < graph->exit; i++)
        if (graph->nodes[i].next != graph->nodes[i].taken &&
            !(found->regions[i] = gt_flow_region(heap, graph, i)))
            return gt_no_memory();
    mark_sources(&state, module);
    while (state.changed) {
        state.changed = false;
        for (size_t i = 0; i < graph->exit; i++) {
            follow_data(&state, i);
            follow_control(&state, i);
        }
    }
    return GRIDTUNE_OK;
}
