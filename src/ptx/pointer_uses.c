/* Each register has a bit for each argument that its value may have been computed from. The order
 * of instructions is ignored, which can only find more. */
#include "ptx/pointer_uses.h"

#include "ptx/instructions.h"
#include "ptx/kernel.h"

#include <stdlib.h>

#define FROM_A_VARIABLE (UINT64_C(1) << GT_MAX_POINTER_USES)

enum { MAX_PASSES = 16 };

typedef struct flow {
    const gt_ptx_body *body;
    uint64_t *origins; /* for each name */
    gt_pointer_use *uses;
    size_t count;
    uint64_t read, written;
    bool has_grown, is_in_doubt;
} flow;

static void add_origins(flow *state, const gt_ptx_token *token, uint64_t origins)
{
    uint64_t *known = token->name ? &state->origins[token->name - state->body->names] : &origins;
    state->has_grown |= (origins & ~*known) != 0;
    *known |= origins;
}

static void load_arguments(flow *state, const gt_parameter_load *load)
{
    for (size_t i = 0; load->size == sizeof(uint64_t) && i < load->count; i++) {
        size_t offset = load->offset + i * load->size, use = 0;
        while (use < state->count &&
               (state->uses[use].parameter != load->parameter || state->uses[use].offset != offset))
            use++;
        if (use == GT_MAX_POINTER_USES) {
            state->is_in_doubt = true;
            return;
        }
        state->count += use == state->count;
        state->uses[use] = (gt_pointer_use){.parameter = load->parameter, .offset = offset};
        add_origins(state, &load->results[2 * i], UINT64_C(1) << use);
    }
}

static bool may_be_global(const gt_ptx_statement *access)
{
    return !gt_ptx_modifier(access, ".shared") && !gt_ptx_modifier(access, ".local") &&
           !gt_ptx_modifier(access, ".const") && !gt_ptx_modifier(access, ".param");
}

/* Of the operands outside brackets, and inside. Returns whether there are any inside. */
static bool find_origins(const flow *state, const gt_ptx_statement *statement, uint64_t origins[2])
{
    bool has_address = false, in_address = false;
    for (size_t i = statement->result_count; i < statement->operand_count; i++) {
        const gt_ptx_token *operand = &statement->operands[i];
        if (gt_span_is(operand->text, "[") || gt_span_is(operand->text, "]"))
            has_address |= in_address = gt_span_is(operand->text, "[");
        else if (operand->name)
            origins[in_address] |= operand->name->kind == GT_NAME_VARIABLE
                                       ? FROM_A_VARIABLE
                                       : state->origins[operand->name - state->body->names];
    }
    return has_address;
}

static void follow(flow *state, const gt_ptx_statement *statement, bool is_last_pass)
{
    gt_parameter_load load;
    uint64_t origins[2] = {0};
    if (gt_loads_parameter(state->body->function, statement, &load)) {
        load_arguments(state, &load);
    } else if (!find_origins(state, statement, origins)) {
        for (size_t i = 0; i < statement->result_count; i++)
            add_origins(state, &statement->operands[i], origins[0]);
    } else if (gt_ptx_does(statement, "st")) {
        /* A pointer that is stored, or passed to a callee, may be read through later. */
        state->written |= origins[1];
        state->read |= origins[0];
    } else {
        state->read |= origins[0] | origins[1];
        state->is_in_doubt |= is_last_pass && !origins[1] && may_be_global(statement);
    }
}

static void follow_all(flow *state, bool is_last_pass)
{
    state->has_grown = false;
    for (size_t i = 0; i < state->body->statement_count; i++)
        if (state->body->statements[i].kind == GT_STATEMENT_INSTRUCTION)
            follow(state, &state->body->statements[i], is_last_pass);
}

size_t gt_pointer_uses(const gt_derivable *derivable, gt_pointer_use uses[GT_MAX_POINTER_USES])
{
    flow state = {.body = derivable->kernel->bodies, .uses = uses, .has_grown = true};
    if (!(state.origins = calloc(state.body->name_count + 1, sizeof *state.origins)))
        return 0;
    for (int pass = 0; pass < MAX_PASSES && state.has_grown; pass++)
        follow_all(&state, false);
    follow_all(&state, true);
    free(state.origins);
    for (size_t i = 0; i < state.count; i++) {
        uses[i].is_read = state.read >> i & 1;
        uses[i].is_written = state.written >> i & 1;
    }
    return state.has_grown || state.is_in_doubt ? 0 : state.count;
}
