/* A register holds "data" if any instruction may give it a value that came from memory. The order
 * of instructions is ignored, which can only find more data than there is. */
#include "ptx/data_flow.h"

#include "ptx/body.h"
#include "ptx/token.h"

/* Each pass follows data around one more loop. */
enum { MAX_PASSES = 16 };

typedef struct flow {
    const gt_ptx_body *body;
    bool *is_data; /* for each name */
    bool has_grown;
} flow;

static bool does_one_of(const gt_ptx_statement *statement, const char *const *operations)
{
    while (*operations && !gt_ptx_does(statement, *operations))
        operations++;
    return *operations;
}

/* Its result depends on its operands alone, and it has no other effect. */
static bool only_computes(const gt_ptx_statement *statement)
{
    static const char *const operations[] = {
        "abs",   "add",  "and", "bfe",   "bfi",  "bfind", "brev", "clz",   "copysign", "cos",
        "cvt",   "cvta", "div", "dp2a",  "dp4a", "ex2",   "fma",  "lg2",   "lop3",     "mad",
        "mad24", "max",  "min", "mov",   "mul",  "mul24", "neg",  "not",   "or",       "popc",
        "prmt",  "rcp",  "rem", "rsqrt", "sad",  "selp",  "set",  "setp",  "shf",      "shfl",
        "shl",   "shr",  "sin", "slct",  "sqrt", "sub",   "tanh", "testp", "xor",      NULL};
    return does_one_of(statement, operations);
}

static bool accesses_memory(const gt_ptx_statement *statement)
{
    return does_one_of(statement, (const char *const[]){"ld", "ldu", "st", "atom", "red", NULL});
}

static bool reads_a_constant(const gt_ptx_statement *statement)
{
    return gt_ptx_does(statement, "ld") &&
           (gt_ptx_modifier(statement, ".param") || gt_ptx_modifier(statement, ".const"));
}

static bool holds_data(const flow *state, const gt_ptx_token *token)
{
    return token && token->name && state->is_data[token->name - state->body->names];
}

static void mark_results(flow *state, const gt_ptx_statement *statement)
{
    for (size_t i = 0; i < statement->result_count; i++) {
        const gt_ptx_name *name = statement->operands[i].name;
        if (!name || (name->kind == GT_NAME_LABEL && !name->ambiguous))
            continue;
        state->has_grown = state->has_grown || !state->is_data[name - state->body->names];
        state->is_data[name - state->body->names] = true;
    }
}

/* False if data decides whether the instruction runs, or what it touches. An instruction of any
 * other kind may read its first operand or load into it, so it is allowed no register there. */
static bool follow(flow *state, const gt_ptx_statement *statement)
{
    if (holds_data(state, statement->guard) || gt_ptx_does(statement, "call"))
        return false;
    bool computes = only_computes(statement), is_known = computes || accesses_memory(statement);
    bool takes_data = false, in_address = false;
    for (size_t i = is_known ? statement->result_count : 0; i < statement->operand_count; i++) {
        const gt_ptx_token *operand = &statement->operands[i];
        if (gt_token_is(operand->text, '[') || gt_token_is(operand->text, ']'))
            in_address = gt_token_is(operand->text, '[');
        if (holds_data(state, operand) && (in_address || !is_known))
            return false;
        takes_data = takes_data || holds_data(state, operand);
    }
    if (takes_data || !(computes || reads_a_constant(statement)))
        mark_results(state, statement);
    return true;
}

static bool follow_all(flow *state)
{
    for (int pass = 0; pass < MAX_PASSES; pass++) {
        state->has_grown = false;
        for (size_t i = 0; i < state->body->statement_count; i++) {
            const gt_ptx_statement *statement = &state->body->statements[i];
            if (statement->kind == GT_STATEMENT_INSTRUCTION && !follow(state, statement))
                return false;
        }
        if (!state->has_grown)
            return true;
    }
    return false;
}

bool gt_ptx_is_data_independent(const gt_ptx_module *module, const char *symbol)
{
    const gt_ptx_function *function = gt_ptx_function_named(module, gt_span_of(symbol));
    gt_heap heap = {0};
    gt_ptx_body body;
    flow state = {.body = &body};
    if (function && function->body.data &&
        gt_ptx_read_body(&heap, module, function, &body) == GRIDTUNE_OK)
        state.is_data = gt_heap_array(&heap, body.name_count + 1, sizeof *state.is_data);
    bool is_independent = state.is_data && follow_all(&state);
    gt_heap_free(&heap);
    return is_independent;
}
