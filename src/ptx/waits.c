/* A value is "polled" if it may come from another thread while this one runs. Polled values are
 * followed through registers and memory, in any order of statements, and must decide no branch in a
 * loop. A callee may be called from a loop, so all of it counts as one. */
#include "ptx/waits.h"

#include "ptx/instructions.h"

/* The places, besides registers, through which a value can pass. */
enum { PARAM = 1, LOCAL = 2, SHARED = 4, GLOBAL = 8, CARRY = 16 };

/* Values mostly flow down the text, so few passes are needed. Past these, a wait is assumed. */
enum { MAX_PASSES = 64 };

typedef struct function_flow {
    bool *polled; /* for each name */
    bool *looped; /* for each statement */
} function_flow;

typedef struct flow {
    const gt_ptx_kernel *kernel;
    function_flow *functions;
    unsigned polled_places;
    bool fenced; /* a fence makes a plain load read again */
    bool changed, waits;
} flow;

static unsigned places_of(const gt_ptx_statement *access)
{
    if (gt_ptx_modifier(access, ".const") || gt_ptx_modifier(access, ".nc"))
        return 0;
    if (gt_ptx_modifier(access, ".param"))
        return PARAM;
    if (gt_ptx_modifier(access, ".local"))
        return LOCAL;
    if (gt_ptx_modifier(access, ".shared"))
        return SHARED;
    return gt_ptx_modifier(access, ".global") ? GLOBAL : LOCAL | SHARED | GLOBAL;
}

static bool polls(const flow *state, const gt_ptx_statement *statement)
{
    if (gt_ptx_does(statement, "atom"))
        return places_of(statement) & GLOBAL;
    return gt_ptx_does(statement, "ld") && places_of(statement) & GLOBAL &&
           (state->fenced || gt_ptx_modifier(statement, ".cv") ||
            gt_ptx_modifier(statement, ".cg"));
}

static unsigned places_read(const gt_ptx_body *body, const gt_ptx_statement *statement)
{
    if (gt_ptx_does(statement, "addc") || gt_ptx_does(statement, "subc") ||
        gt_ptx_does(statement, "madc"))
        return CARRY;
    if (!gt_ptx_does(statement, "ld") && !gt_ptx_does(statement, "atom"))
        return 0;
    const gt_ptx_name *base = statement->operands[statement->result_count + 2].name;
    bool argument = body->function->kernel && base && base->kind == GT_NAME_PARAMETER;
    return argument ? 0 : places_of(statement);
}

static bool is_polled(const gt_ptx_body *body, const bool *polled, const gt_ptx_token *token)
{
    return token && token->name && polled[token->name - body->names];
}

/* What a store leaves does not depend on its address. */
static bool reads_polled(const gt_ptx_body *body, const bool *polled,
                         const gt_ptx_statement *statement, bool with_address)
{
    size_t first = statement->result_count;
    for (size_t i = first; !with_address && i < statement->operand_count; i++) {
        if (gt_span_is(statement->operands[i].text, "]"))
            first = i;
    }
    for (size_t i = first; i < statement->operand_count; i++) {
        if (is_polled(body, polled, &statement->operands[i]))
            return true;
    }
    return is_polled(body, polled, statement->guard);
}

static void poll_places(flow *state, unsigned places)
{
    state->changed |= (places & ~state->polled_places) != 0;
    state->polled_places |= places;
}

static void follow(flow *state, size_t function, size_t index)
{
    const gt_ptx_body *body = &state->kernel->bodies[function];
    const gt_ptx_statement *statement = &body->statements[index];
    bool *polled = state->functions[function].polled;
    bool input = reads_polled(body, polled, statement, true);
    if (gt_ptx_does(statement, "bra") || gt_ptx_does(statement, "brx") ||
        gt_ptx_does(statement, "ret") || gt_ptx_does(statement, "exit")) {
        input |= is_polled(body, polled, statement->operands);
        state->waits |= input && (function || state->functions[0].looped[index]);
        return;
    }
    /* Arguments and results that are passed in registers are not followed. */
    state->waits |= input && gt_ptx_does(statement, "call");
    if ((gt_ptx_does(statement, "st") || gt_ptx_does(statement, "red") ||
         gt_ptx_does(statement, "atom")) &&
        reads_polled(body, polled, statement, false))
        poll_places(state, places_of(statement));
    if (input && gt_ptx_modifier(statement, ".cc"))
        poll_places(state, CARRY);
    if (!input && !polls(state, statement) &&
        !(state->polled_places & places_read(body, statement)))
        return;
    for (size_t i = 0; i < statement->result_count; i++) {
        const gt_ptx_name *name = statement->operands[i].name;
        if (!name || name->kind != GT_NAME_REGISTER)
            continue;
        state->changed |= !polled[name - body->names];
        polled[name - body->names] = true;
        state->waits |= function && name->passed;
    }
}

/* Every loop has a backward branch, and lies between such branches and their targets. */
static void mark_loops(const gt_ptx_body *body, bool *looped)
{
    size_t earliest = body->statement_count;
    for (size_t i = body->statement_count; i-- > 0;) {
        const gt_ptx_statement *statement = &body->statements[i];
        const gt_ptx_name *label = statement->operands->name;
        if (gt_ptx_does(statement, "brx"))
            earliest = 0;
        else if (gt_ptx_does(statement, "bra") && label && label->index < earliest)
            earliest = label->index;
        looped[i] = earliest <= i;
    }
}

static gridtune_status follow_polled_values(gt_heap *heap, flow *state)
{
    const gt_ptx_kernel *kernel = state->kernel;
    if (!(state->functions = gt_heap_array(heap, kernel->body_count, sizeof *state->functions)))
        return gt_no_memory();
    for (size_t f = 0; f < kernel->body_count; f++) {
        const gt_ptx_body *body = &kernel->bodies[f];
        function_flow *function = &state->functions[f];
        function->polled = gt_heap_array(heap, body->name_count, sizeof(bool));
        function->looped = gt_heap_array(heap, body->statement_count, sizeof(bool));
        if (!function->polled || !function->looped)
            return gt_no_memory();
        mark_loops(body, function->looped);
    }
    state->changed = true;
    for (int pass = 0; pass < MAX_PASSES && state->changed && !state->waits; pass++) {
        state->changed = false;
        for (size_t f = 0; f < kernel->body_count; f++) {
            for (size_t i = 0; i < kernel->bodies[f].statement_count; i++) {
                if (kernel->bodies[f].statements[i].kind == GT_STATEMENT_INSTRUCTION)
                    follow(state, f, i);
            }
        }
    }
    state->waits |= state->changed;
    return GRIDTUNE_OK;
}

gridtune_status gt_find_wait(const gt_ptx_kernel *kernel, const char **how)
{
    flow state = {.kernel = kernel};
    for (size_t f = 0; f < kernel->body_count; f++) {
        for (size_t i = 0; i < kernel->bodies[f].statement_count; i++) {
            const gt_ptx_statement *statement = &kernel->bodies[f].statements[i];
            if (gt_is_ordered_load(statement) && places_of(statement) & GLOBAL) {
                *how = "it has a volatile, relaxed or acquire load of global memory";
                return GRIDTUNE_OK;
            }
            state.fenced |= gt_ptx_does(statement, "membar") || gt_ptx_does(statement, "fence");
        }
    }
    gt_heap heap = {0};
    gridtune_status status = follow_polled_values(&heap, &state);
    gt_heap_free(&heap);
    *how =
        state.waits ? "an atomic, or an uncached or fenced load, decides a branch in a loop" : NULL;
    return status;
}
