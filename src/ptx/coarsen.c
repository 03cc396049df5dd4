#include "ptx/coarsen.h"

#include "base/text.h"
#include "ptx/divergence.h"
#include "ptx/instructions.h"
#include "ptx/kernel.h"

#include <stdlib.h>

/* Longer code takes ptxas seconds, and has too many registers to gain. */
enum { MAX_STATEMENTS = 1500, MAX_WRITTEN_STATEMENTS = 4000 };

typedef struct coarsening {
    const gt_derive_request *request;
    unsigned parts;
    gt_ptx_module module;
    gt_ptx_body body;
    gt_flow_graph graph;
    gt_divergence divergence;
    gt_text out;
} coarsening;

/* Either the code that all parts run together, or one part's copy of a branch's region. */
typedef struct copy {
    bool is_alone;
    size_t branch;
    unsigned part;
} copy;

static bool differs(const coarsening *state, size_t node)
{
    return state->divergence.nodes[node] & GT_DIFFERS_BY_PART;
}

static bool parts_may_disagree(const coarsening *state, size_t node)
{
    return state->divergence.regions[node] && differs(state, node);
}

/* ---- What is allowed ---- */

/* Among whom an instruction makes a thread wait, as a bit of gt_divergence. Old code relies on a
 * warp's lanes keeping step at volatile shared memory. */
static unsigned waits_within(const gt_ptx_statement *statement)
{
    if (statement->kind != GT_STATEMENT_INSTRUCTION)
        return 0;
    if (gt_instruction_scope(statement) == GT_SCOPE_WARP || gt_ptx_modifier(statement, ".volatile"))
        return GT_DIFFERS_IN_WARP;
    return gt_ptx_does(statement, "bar") || gt_ptx_does(statement, "barrier")
               ? GT_DIFFERS_IN_WARP | GT_DIFFERS_IN_BLOCK
               : 0;
}

/* A region that parts run one after the other has its barriers and shuffles several times. That is
 * safe only if the threads that meet there all take the same way through the whole kernel. */
static bool keeps_threads_together(const coarsening *state)
{
    unsigned repeated = 0, divided = 0;
    for (size_t branch = 0; branch < state->graph.exit; branch++) {
        const bool *region = state->divergence.regions[branch];
        unsigned waits = 0;
        for (size_t i = 0; region && state->divergence.nodes[branch] && i < state->graph.exit; i++)
            for (const gt_ptx_statement *at = state->graph.nodes[i].first;
                 region[i] && at < state->graph.nodes[i].end; at++)
                waits |= waits_within(at);
        repeated |= differs(state, branch) ? waits : 0;
        divided |= state->divergence.nodes[branch] & waits;
    }
    return !(repeated & divided);
}

/* While one part spins, another may hold the lock that a neighbour spins on. */
static bool may_spin(const coarsening *state)
{
    for (size_t branch = 0; branch < state->graph.exit; branch++) {
        const bool *region = state->divergence.regions[branch];
        if (!region || !(state->divergence.nodes[branch] & GT_DIFFERS_IN_TIME))
            continue;
        for (size_t i = 0; i < state->graph.exit; i++)
            if (region[i] &&
                (state->graph.nodes[i].next == branch || state->graph.nodes[i].taken == branch))
                return true;
    }
    return false;
}

static size_t written_statements(const coarsening *state)
{
    size_t count = state->body.statement_count;
    for (size_t branch = 0; branch < state->graph.exit; branch++)
        for (size_t i = 0; parts_may_disagree(state, branch) && i < state->graph.exit; i++)
            if (state->divergence.regions[branch][i])
                count += (size_t)(state->graph.nodes[i].end - state->graph.nodes[i].first);
    return count * state->parts;
}

static gridtune_status refuse(const char *reason)
{
    return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "the kernel cannot be coarsened: %s", reason);
}

static gridtune_status analyze(gt_heap *heap, coarsening *state, gt_span ptx, gt_span symbol)
{
    const gt_derive_request *request = state->request;
    GT_TRY(gt_ptx_read(heap, ptx, &state->module));
    GT_TRY(gt_ptx_read_body(heap, &state->module, gt_ptx_function_named(&state->module, symbol),
                            &state->body));
    if (state->body.statement_count > MAX_STATEMENTS)
        return refuse("it is too long");
    GT_TRY(gt_flow_graph_of(heap, &state->body, &state->graph));
    GT_TRY(gt_find_divergence(heap, &state->module, &state->graph,
                              request->reshape ? request->real_block[0] : request->block[0],
                              &state->divergence));
    if (!keeps_threads_together(state))
        return refuse("a branch may separate threads that wait for each other");
    if (may_spin(state))
        return refuse("it may spin on shared memory");
    return written_statements(state) > MAX_WRITTEN_STATEMENTS ? refuse("it has too many branches")
                                                              : GRIDTUNE_OK;
}

/* ---- Writing ---- */

static void write_name(coarsening *state, gt_span name, unsigned part)
{
    if (part)
        gt_text_add(&state->out, "%%" GT_DERIVED_PREFIX "%u_", part);
    gt_text_add(&state->out, "%.*s", GT_SPAN(gt_span_after(name, part && *name.data == '%')));
}

static void write_token(coarsening *state, const gt_ptx_token *token, unsigned part)
{
    const gt_ptx_name *name = token->name;
    if (gt_span_is(token->text, GT_PART))
        gt_text_add(&state->out, "%u", part);
    else if (name->kind == GT_NAME_VARIABLE && state->module.variables[name->index].external)
        gt_text_add(&state->out, "%.*s+%u", GT_SPAN(token->text),
                    part * gt_shared_stride(state->request->shared_bytes));
    else
        write_name(state, token->text, part);
}

/* With the part's own names: those that differ, or in a declaration all of them. */
static void write_statement(coarsening *state, const gt_ptx_statement *statement, unsigned part)
{
    const char *written = statement->text.data;
    for (const gt_ptx_token *token = gt_ptx_first_token(statement);
         token < gt_ptx_operands_end(statement); token++) {
        size_t name = token->name ? (size_t)(token->name - state->body.names) : 0;
        if (!token->name || state->graph.is_inner[token - state->body.tokens] ||
            !(statement->kind == GT_STATEMENT_DIRECTIVE ||
              state->divergence.names[name] & GT_DIFFERS_BY_PART))
            continue;
        gt_text_add(&state->out, "%.*s", (int)(token->text.data - written), written);
        write_token(state, token, part);
        written = token->text.data + token->text.size;
    }
    gt_text_add(&state->out, "%.*s\n", (int)(statement->text.data + statement->text.size - written),
                written);
}

static bool is_declaration(const gt_ptx_statement *statement)
{
    return statement->kind == GT_STATEMENT_DIRECTIVE &&
           gt_ptx_space_of(statement->head->text) != GT_PTX_OTHER;
}

static void write_declarations(coarsening *state, unsigned part)
{
    for (size_t i = 0; i < state->graph.exit; i++)
        if (is_declaration(state->graph.nodes[i].first))
            write_statement(state, state->graph.nodes[i].first, part);
    for (size_t i = 0; part && i < state->module.variable_count; i++) {
        const gt_ptx_variable *variable = &state->module.variables[i];
        if (variable->space != GT_PTX_SHARED || variable->external)
            continue;
        gt_text_add(&state->out, ".shared .align %zu .b8 ", variable->align);
        write_name(state, variable->name, part);
        gt_text_add(&state->out, "[%zu];\n", variable->size);
    }
}

/* A part that reaches the join hands over to the next part, and the last to all together. */
static void write_label(coarsening *state, copy in, size_t node, const char *after)
{
    if (in.is_alone && node == state->graph.nodes[in.branch].join) {
        in.is_alone = ++in.part < state->parts;
        node = in.is_alone ? in.branch : node;
    }
    gt_text_add(&state->out, "$" GT_DERIVED_PREFIX "%zu", node);
    if (in.is_alone)
        gt_text_add(&state->out, "_%zu_%u", in.branch, in.part);
    gt_text_add(&state->out, "%s\n", after);
}

static void write_guard(coarsening *state, const gt_ptx_token *guard, unsigned part)
{
    bool is_own = state->divergence.names[guard->name - state->body.names] & GT_DIFFERS_BY_PART;
    write_name(state, guard->text, is_own ? part : 0);
}

static void write_agreement_test(coarsening *state, size_t branch)
{
    const gt_ptx_token *guard = state->graph.nodes[branch].first->guard;
    for (unsigned part = 1; part < state->parts; part++) {
        gt_text_add(&state->out, "xor.pred %%__gt_%s, %.*s, ", part > 1 ? "differs" : "apart",
                    GT_SPAN(guard->text));
        write_guard(state, guard, part);
        gt_text_add(&state->out,
                    part > 1 ? ";\nor.pred %%__gt_apart, %%__gt_apart, %%__gt_differs;\n" : ";\n");
    }
    gt_text_add(&state->out, "@%%__gt_apart bra ");
    write_label(state, (copy){true, branch, 0}, branch, ";");
}

static void write_jump(coarsening *state, copy in, size_t index)
{
    const gt_flow_node *node = &state->graph.nodes[index];
    const gt_ptx_token *guard = node->first->guard;
    if (!in.is_alone && parts_may_disagree(state, index))
        write_agreement_test(state, index);
    if (guard) {
        gt_text_add(&state->out, "@%s", gt_span_is(guard[-1].text, "!") ? "!" : "");
        write_guard(state, guard, in.part);
    }
    gt_text_add(&state->out, " bra ");
    write_label(state, in, node->taken, ";");
}

static void write_node(coarsening *state, copy in, size_t index)
{
    const gt_flow_node *node = &state->graph.nodes[index];
    /* What follows a loop's last branch is a join, and may have had no label. */
    bool is_entry =
        in.is_alone ? index == in.branch : index && state->divergence.regions[index - 1];
    if (is_entry || node->first->kind == GT_STATEMENT_LABEL)
        write_label(state, in, index, ":");
    if (gt_is_jump(node->first)) {
        write_jump(state, in, index);
    } else if (node->first->kind != GT_STATEMENT_LABEL && !is_declaration(node->first)) {
        unsigned last = in.is_alone || !differs(state, index) ? in.part : state->parts - 1;
        for (unsigned part = in.part; part <= last; part++)
            for (const gt_ptx_statement *at = node->first; at < node->end; at++)
                write_statement(state, at, part);
    }
    if (in.is_alone && index + 1 == state->graph.nodes[in.branch].join && node->next == index + 1) {
        gt_text_add(&state->out, "bra ");
        write_label(state, in, node->next, ";");
    }
}

static void write_body(coarsening *state)
{
    const gt_flow_graph *graph = &state->graph;
    gt_text_add(&state->out, "\n.reg .pred %%__gt_apart, %%__gt_differs;\n");
    for (unsigned part = 0; part < state->parts; part++)
        write_declarations(state, part);
    for (size_t i = 0; i < graph->exit; i++)
        write_node(state, (copy){0}, i);
    write_label(state, (copy){0}, graph->exit, ":\nret;");
    for (size_t branch = 0; branch < graph->exit; branch++)
        for (unsigned part = 0; parts_may_disagree(state, branch) && part < state->parts; part++)
            for (size_t i = 0; i < graph->exit; i++)
                if (state->divergence.regions[branch][i])
                    write_node(state, (copy){true, branch, part}, i);
}

static void write_module(coarsening *state, const char *ptx)
{
    gt_span body = state->body.function->body;
    gt_text_add(&state->out, "%.*s", (int)(body.data - ptx), ptx);
    write_body(state);
    gt_text_add(&state->out, "%s", body.data + body.size);
}

gridtune_status gt_coarsen(const gt_derive_request *request, gt_span symbol, char **ptx)
{
    gt_heap heap = {0};
    coarsening state = {.request = request, .parts = gt_derive_parts(request)};
    char *coarsened = NULL;
    gridtune_status status = analyze(&heap, &state, gt_span_of(*ptx), symbol);
    if (status == GRIDTUNE_OK) {
        write_module(&state, *ptx);
        coarsened = malloc(state.out.length + 1);
        status = coarsened ? GRIDTUNE_OK : gt_no_memory();
    }
    if (coarsened) {
        state.out = gt_text_in(coarsened, state.out.length + 1);
        write_module(&state, *ptx);
    }
    gt_heap_free(&heap);
    free(*ptx);
    *ptx = coarsened;
    return status;
}
