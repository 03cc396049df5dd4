#include "ptx/flow_graph.h"

#include "ptx/token.h"

static size_t words_for(size_t members)
{
    return members / 64 + 1;
}

static void set_add(uint64_t *set, size_t member)
{
    set[member / 64] |= UINT64_C(1) << member % 64;
}

bool gt_is_jump(const gt_ptx_statement *statement)
{
    return gt_ptx_does(statement, "bra") || gt_ptx_does(statement, "ret") ||
           gt_ptx_does(statement, "exit");
}

static gridtune_status not_followed(void)
{
    return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "the kernel's control flow cannot be followed");
}

/* `depths` has, for each name, how deep the outermost open group is that declares it, or 0. Returns
 * whether the statement can be followed. */
static bool note_scope(gt_flow_graph *graph, const gt_ptx_statement *statement, size_t depth,
                       size_t *depths)
{
    const gt_ptx_body *body = graph->body;
    gt_ptx_space space = gt_ptx_space_of(statement->head->text);
    for (size_t i = 0; gt_token_is(statement->head->text, '}') && i < body->name_count; i++)
        depths[i] = depths[i] > depth ? 0 : depths[i];
    for (const gt_ptx_token *token = gt_ptx_first_token(statement);
         depth && token < gt_ptx_operands_end(statement); token++) {
        if (!token->name)
            continue;
        size_t *declared = &depths[token->name - body->names];
        if (space == GT_PTX_SHARED || space == GT_PTX_LOCAL ||
            (space == GT_PTX_REG && gt_token_is(token[1].text, '<')))
            return false;
        if (statement->kind == GT_STATEMENT_DIRECTIVE && !*declared)
            *declared = depth;
        graph->is_inner[token - body->tokens] = *declared != 0;
    }
    return !gt_ptx_does(statement, "brx");
}

/* `labels` gets, for each label outside the groups, its node's index plus 1. */
static gridtune_status find_nodes(gt_flow_graph *graph, size_t *depths, size_t *labels)
{
    const gt_ptx_body *body = graph->body;
    ptrdiff_t depth = 0;
    for (const gt_ptx_statement *at = body->statements;
         at < body->statements + body->statement_count; at++) {
        if (depth == 0)
            graph->nodes[graph->exit++].first = at;
        if (depth == 0 && at->kind == GT_STATEMENT_LABEL)
            labels[at->head->name - body->names] = graph->exit;
        graph->nodes[graph->exit - 1].end = at + 1;
        depth += gt_token_is(at->head->text, '{') - gt_token_is(at->head->text, '}');
        if (depth < 0 || !note_scope(graph, at, (size_t)depth, depths))
            return not_followed();
    }
    return GRIDTUNE_OK;
}

static gridtune_status link_node(gt_flow_graph *graph, size_t index, const size_t *labels)
{
    gt_flow_node *node = &graph->nodes[index];
    node->next = node->taken = index + 1;
    for (const gt_ptx_statement *at = node->first; at < node->end; at++) {
        if (!gt_is_jump(at))
            continue;
        const gt_ptx_name *label = at->operands->name;
        size_t after_target = !gt_ptx_does(at, "bra") ? graph->exit + 1
                              : label                 ? labels[label - graph->body->names]
                                                      : 0;
        bool is_in_group = at != node->first, leaves_node = after_target != 0;
        if (is_in_group == leaves_node)
            return not_followed();
        if (leaves_node)
            node->taken = after_target - 1;
        if (leaves_node && !at->guard)
            node->next = node->taken;
    }
    return GRIDTUNE_OK;
}

/* The first operand of a barrier is its number or its mask. */
static bool has_result(const gt_ptx_statement *statement)
{
    return !(gt_ptx_does(statement, "bar") || gt_ptx_does(statement, "barrier")) ||
           gt_ptx_modifier(statement, ".red");
}

/* A write that may be skipped, or that covers only part of a register, also counts as a read. */
static void note_accesses(const gt_flow_graph *graph, gt_flow_node *node)
{
    bool may_skip = false;
    for (const gt_ptx_statement *at = node->first; at < node->end; at++) {
        if (at->kind != GT_STATEMENT_INSTRUCTION)
            continue;
        may_skip |= gt_is_jump(at);
        const gt_ptx_token *results_end = at->operands + (has_result(at) ? at->result_count : 0);
        for (const gt_ptx_token *token = gt_ptx_first_token(at); token < gt_ptx_operands_end(at);
             token++) {
            size_t name = token->name ? (size_t)(token->name - graph->body->names) : 0;
            if (!token->name || token->name->kind != GT_NAME_REGISTER ||
                graph->is_inner[token - graph->body->tokens])
                continue;
            bool is_result = token >= at->operands && token < results_end;
            if (is_result)
                set_add(node->written, name);
            if (!is_result || may_skip || at->guard || token->text.size != token->name->text.size)
                set_add(node->live, name);
        }
    }
}

static void find_live(gt_flow_graph *graph)
{
    size_t words = words_for(graph->body->name_count);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = graph->exit; i-- > 0;) {
            const gt_flow_node *node = &graph->nodes[i];
            for (size_t w = 0; w < words; w++) {
                uint64_t after =
                    graph->nodes[node->next].live[w] | graph->nodes[node->taken].live[w];
                uint64_t added = after & ~node->written[w] & ~node->live[w];
                node->live[w] |= added;
                changed |= added != 0;
            }
        }
    }
}

/* Row N of `avoidable` gets the nodes that some path from N to the exit does not pass. */
static void find_avoidable(const gt_flow_graph *graph, uint64_t *avoidable, size_t words)
{
    for (size_t i = 0; i < graph->exit; i++)
        set_add(avoidable + graph->exit * words, i);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = graph->exit; i-- > 0;) {
            const gt_flow_node *node = &graph->nodes[i];
            for (size_t w = 0; w < words; w++) {
                uint64_t own = w == i / 64 ? UINT64_C(1) << i % 64 : 0;
                uint64_t row =
                    (avoidable[node->next * words + w] | avoidable[node->taken * words + w]) & ~own;
                changed |= row != avoidable[i * words + w];
                avoidable[i * words + w] = row;
            }
        }
    }
}

/* Of two nodes that cannot be avoided, the earlier cannot avoid the later. */
static gridtune_status find_joins(gt_heap *heap, gt_flow_graph *graph)
{
    size_t words = words_for(graph->exit);
    uint64_t *avoidable = gt_heap_array(heap, (graph->exit + 1) * words, sizeof *avoidable);
    if (!avoidable)
        return gt_no_memory();
    find_avoidable(graph, avoidable, words);
    for (size_t i = 0; i < graph->exit; i++) {
        gt_flow_node *node = &graph->nodes[i];
        node->join = graph->exit;
        for (size_t other = 0; node->next != node->taken && other < graph->exit; other++)
            if (other != i && !gt_set_has(avoidable + i * words, other) &&
                !gt_set_has(avoidable + other * words, node->join))
                node->join = other;
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_flow_graph_of(gt_heap *heap, const gt_ptx_body *body, gt_flow_graph *graph)
{
    size_t most = body->statement_count + 1, words = words_for(body->name_count);
    *graph = (gt_flow_graph){.body = body,
                             .nodes = gt_heap_array(heap, most, sizeof *graph->nodes),
                             .is_inner = gt_heap_array(heap, body->token_count, sizeof(bool))};
    size_t *depths = gt_heap_array(heap, body->name_count, sizeof *depths);
    size_t *labels = gt_heap_array(heap, body->name_count, sizeof *labels);
    uint64_t *sets = gt_heap_array(heap, 2 * most * words, sizeof *sets);
    if (!graph->nodes || !graph->is_inner || !depths || !labels || !sets)
        return gt_no_memory();
    GT_TRY(find_nodes(graph, depths, labels));
    for (size_t i = 0; i <= graph->exit; i++) {
        graph->nodes[i].live = sets + 2 * i * words;
        graph->nodes[i].written = graph->nodes[i].live + words;
    }
    for (size_t i = 0; i < graph->exit; i++) {
        GT_TRY(link_node(graph, i, labels));
        note_accesses(graph, &graph->nodes[i]);
    }
    find_live(graph);
    return find_joins(heap, graph);
}

const bool *gt_flow_region(gt_heap *heap, const gt_flow_graph *graph, size_t branch)
{
    bool *region = gt_heap_array(heap, graph->exit + 1, sizeof *region);
    if (!region)
        return NULL;
    region[branch] = true;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < graph->exit; i++) {
            const size_t successors[] = {graph->nodes[i].next, graph->nodes[i].taken};
            for (size_t s = 0; region[i] && s < GT_COUNT(successors); s++) {
                if (region[successors[s]] || successors[s] == graph->nodes[branch].join)
                    continue;
                region[successors[s]] = true;
                changed |= successors[s] < i;
            }
        }
    }
    return region;
}
