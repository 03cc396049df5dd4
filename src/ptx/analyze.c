/* Decides what may be derived from a kernel, from everything that it can call. */
#include "ptx/derive.h"

#include "ptx/instructions.h"
#include "ptx/token.h"
#include "ptx/waits.h"

#include <stdarg.h>
#include <stdio.h>

/* Each level forbids what those before it do, and more. */
typedef enum limit_level { NO_LIMIT, NO_LOOPS, KEEP_WARPS, KEEP_BLOCK, NO_VARIANT } limit_level;

/* What every GPU and version of PTX allows. */
enum { MAX_PARAMETER_BYTES = 4096 };

typedef struct analysis {
    gt_heap *heap;
    gt_ptx_kernel *kernel;
    gt_derivable *result;
    gt_code_variable *variables;
    bool *reached; /* for each function of the module */
    limit_level level;
    bool in_callee;
} analysis;

GT_PRINTF(3, 4) static void limit(analysis *state, limit_level level, const char *reason, ...)
{
    /* Only the kernel's own statements are repeated for each part. */
    state->result->coarsens &= !state->in_callee && level < NO_VARIANT;
    if (level <= state->level)
        return;
    state->level = level;
    va_list args;
    va_start(args, reason);
    vsnprintf(state->result->reason, sizeof state->result->reason, reason, args);
    va_end(args);
}

static void limit_to_scope(analysis *state, gt_scope scope, gt_span what)
{
    if (scope == GT_SCOPE_WARP)
        limit(state, KEEP_WARPS, "uses warp-level operations (%.*s)", GT_SPAN(what));
    else if (scope == GT_SCOPE_BLOCK)
        limit(state, KEEP_BLOCK, "uses shared memory, barriers or clusters (%.*s)", GT_SPAN(what));
    else if (scope == GT_SCOPE_UNKNOWN)
        limit(state, NO_VARIANT, "uses %.*s, which is not known to be harmless", GT_SPAN(what));
}

static void limit_to_clusters(analysis *state)
{
    state->result->coarsens = false;
    limit(state, KEEP_BLOCK, "uses clusters");
}

static void check_call(analysis *state, const gt_ptx_statement *call)
{
    gt_ptx_kernel *kernel = state->kernel;
    const gt_ptx_name *name = gt_call_target(call)->name;
    if (!name || name->kind != GT_NAME_FUNCTION) {
        limit(state, NO_VARIANT, "makes an indirect call");
        return;
    }
    const gt_ptx_function *callee = &kernel->module->functions[name->index];
    if (gt_span_is(name->text, "vprintf"))
        limit(state, NO_VARIANT, "calls printf");
    else if (gt_span_is(name->text, "__assertfail"))
        limit(state, NO_VARIANT, "calls assert; build with -DNDEBUG");
    else if (!callee->body.data || callee->kernel)
        limit(state, NO_VARIANT, "calls %.*s, which is not in its PTX", GT_SPAN(name->text));
    else if (!state->reached[name->index])
        kernel->bodies[kernel->body_count++].function = callee;
    state->reached[name->index] = true;
}

/* The address can come from a register in "[name]", "[name+4]", and 64-bit mov and cvta. */
static bool takes_register(const gt_ptx_statement *statement, const gt_ptx_token *token)
{
    if (gt_token_is(token[-1].text, '['))
        return gt_token_is(token[1].text, ']') || gt_token_is(token[1].text, '+');
    return (gt_ptx_does(statement, "mov") || gt_ptx_does(statement, "cvta")) &&
           gt_type_bits(gt_ptx_type(statement)) == 64 && gt_token_is(token[-1].text, ',') &&
           gt_token_is(token[1].text, ';');
}

static gridtune_status check_variable(analysis *state, const gt_ptx_statement *statement,
                                      const gt_ptx_token *token, unsigned *needs)
{
    const gt_ptx_variable *variable = &state->kernel->module->variables[token->name->index];
    gt_variable_use *use = &state->kernel->uses[token->name->index];
    if (variable->space == GT_PTX_SHARED)
        limit(state, KEEP_BLOCK, "uses shared memory");
    /* Strings are numbered through the module, so once another kernel has been edited, a stored
     * variant would find another string under the same name. */
    use->copied = variable->space == GT_PTX_SHARED ||
                  (variable->space == GT_PTX_GLOBAL && gt_is_compiler_data(variable->name));
    if (use->copied)
        return GRIDTUNE_OK;
    if ((variable->space != GT_PTX_GLOBAL && variable->space != GT_PTX_CONST) ||
        variable->external || !takes_register(statement, token)) {
        limit(state, NO_VARIANT, "uses the variable %.*s in a way that cannot be redirected",
              GT_SPAN(variable->name));
        return GRIDTUNE_OK;
    }
    *needs |= GT_NEEDS_VARIABLES;
    if (use->address)
        return GRIDTUNE_OK;
    use->address = ++state->result->variable_count;
    return gt_code_variable_of(state->heap, variable, &state->variables[use->address - 1]);
}

static gridtune_status check_operand(analysis *state, const gt_ptx_statement *statement,
                                     const gt_ptx_token *token, unsigned *needs)
{
    const gt_ptx_name *name = token->name;
    int index = gt_index_register(token);
    if (index >= 0 && gt_type_bits(gt_ptx_type(statement)) == 32)
        *needs |= 1U << index;
    else if (name ? name->kind == GT_NAME_UNKNOWN : gt_span_starts(token->text, "."))
        limit_to_scope(state, name ? gt_special_register_scope(name->text) : GT_SCOPE_UNKNOWN,
                       token->text);
    else if (name && name->kind == GT_NAME_VARIABLE)
        return check_variable(state, statement, token, needs);
    else if (name && name->kind == GT_NAME_FUNCTION &&
             !(gt_ptx_does(statement, "call") && token == gt_call_target(statement)))
        limit(state, NO_VARIANT, "takes the address of a function");
    return GRIDTUNE_OK;
}

static gridtune_status check_instruction(analysis *state, const gt_ptx_function *function,
                                         const gt_ptx_statement *statement)
{
    unsigned *needs = &state->kernel->needs[function - state->kernel->module->functions];
    limit_to_scope(state, gt_instruction_scope(statement), statement->head->text);
    state->result->atomics |= gt_ptx_does(statement, "atom") || gt_ptx_does(statement, "red");
    state->result->coarsens &= gt_can_interleave(statement);
    state->result->textures |= gt_uses_texture(statement);
    if (gt_ptx_does(statement, "call"))
        check_call(state, statement);
    if (gt_ptx_does(statement, "exit") && !function->kernel)
        limit(state, NO_LOOPS, "exits in a function that it calls");
    if (statement->guard)
        GT_TRY(check_operand(state, statement, statement->guard, needs));
    for (size_t i = 0; i < statement->operand_count; i++)
        GT_TRY(check_operand(state, statement, &statement->operands[i], needs));
    return GRIDTUNE_OK;
}

static void check_directive(analysis *state, gt_span word)
{
    static const char *const harmless[] = {
        ".reg",     ".param",   ".local",        ".pragma",       ".branchtargets", ".maxntid",
        ".reqntid", ".maxnreg", ".minnctapersm", ".maxnctapersm", ".noreturn"};
    for (size_t i = 0; i < GT_COUNT(harmless); i++) {
        if (gt_span_is(word, harmless[i]))
            return;
    }
    if (gt_span_is(word, ".shared"))
        limit(state, KEEP_BLOCK, "uses shared memory");
    else if (gt_span_is(word, ".explicitcluster") || gt_span_is(word, ".reqnctapercluster") ||
             gt_span_is(word, ".maxclusterrank"))
        limit_to_clusters(state);
    else if (gt_span_is(word, ".callprototype") || gt_span_is(word, ".calltargets"))
        limit(state, NO_VARIANT, "makes an indirect call");
    else
        limit_to_scope(state, GT_SCOPE_UNKNOWN, word);
}

static gridtune_status check_function(analysis *state, gt_ptx_body *body)
{
    const gt_ptx_function *function = body->function;
    state->in_callee = !function->kernel;
    gridtune_status status = gt_ptx_read_body(state->heap, state->kernel->module, function, body);
    if (status == GRIDTUNE_ERROR_INVALID) {
        limit(state, NO_VARIANT, "has PTX that cannot be read");
        return GRIDTUNE_OK;
    }
    GT_TRY(status);
    for (gt_lexer lexer = gt_lexer_of(function->directives); lexer.token.size;) {
        gt_span word = gt_lexer_take(&lexer);
        if (gt_span_starts(word, "."))
            check_directive(state, word);
    }
    for (const gt_ptx_name *name = body->names; name < body->names + body->name_count; name++) {
        if (name->ambiguous ||
            memmem(name->text.data, name->text.size, GT_DERIVED_PREFIX, strlen(GT_DERIVED_PREFIX)))
            limit(state, NO_VARIANT, "has a name with two meanings (%.*s)", GT_SPAN(name->text));
    }
    for (size_t i = 0; i < body->statement_count; i++) {
        const gt_ptx_statement *statement = &body->statements[i];
        if (statement->kind == GT_STATEMENT_DIRECTIVE)
            check_directive(state, statement->head->text);
        else if (statement->kind == GT_STATEMENT_INSTRUCTION)
            GT_TRY(check_instruction(state, function, statement));
    }
    return GRIDTUNE_OK;
}

/* A function needs whatever its callees do. */
static void spread_needs(gt_ptx_kernel *kernel)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t f = kernel->body_count; f-- > 0;) {
            const gt_ptx_body *body = &kernel->bodies[f];
            unsigned *needs = &kernel->needs[body->function - kernel->module->functions];
            unsigned before = *needs;
            for (size_t i = 0; i < body->name_count; i++) {
                if (body->names[i].kind == GT_NAME_FUNCTION)
                    *needs |= kernel->needs[body->names[i].index];
            }
            changed |= *needs != before;
        }
    }
}

static void check_parameters(analysis *state, const gt_ptx_function *function)
{
    size_t end = 0;
    for (size_t i = 0; i < function->parameter_count && end <= MAX_PARAMETER_BYTES; i++)
        gt_ptx_place(&function->parameters[i], &end);
    gt_ptx_place(&(gt_ptx_variable){.size = 3 * sizeof(uint32_t), .align = 4}, &end);
    gt_ptx_place(&(gt_ptx_variable){.size = state->result->variable_count * 8, .align = 8}, &end);
    if (end > MAX_PARAMETER_BYTES)
        limit(state, NO_VARIANT, "leaves no room in %d bytes for a variant's own parameters",
              MAX_PARAMETER_BYTES);
}

static gridtune_status check_kernel(analysis *state, const gt_ptx_function *function)
{
    gt_ptx_kernel *kernel = state->kernel;
    if (kernel->module->debug)
        limit(state, NO_VARIANT, "was built for debugging; build without -G");
    if (kernel->module->address_bits != 64)
        limit(state, NO_VARIANT, "does not have 64-bit addresses");
    kernel->bodies[kernel->body_count++].function = function;
    for (size_t i = 0; i < kernel->body_count && state->level < NO_VARIANT; i++)
        GT_TRY(check_function(state, &kernel->bodies[i]));
    check_parameters(state, function);
    if (state->level == NO_VARIANT)
        return GRIDTUNE_OK;
    spread_needs(kernel);
    const char *how;
    GT_TRY(gt_find_wait(kernel, &how));
    if (how)
        limit(state, NO_VARIANT, "may wait for another thread: %s", how);
    return GRIDTUNE_OK;
}

/* Code for sm_70 or later means the same for sm_90, which came with version 7.8 of PTX. */
static bool can_overlap(const gt_ptx_module *module)
{
    char version[16];
    snprintf(version, sizeof version, "%.*s", GT_SPAN(module->version));
    return module->arch >= 70 && strverscmp(version, "7.8") >= 0;
}

gridtune_status gt_derive_analyze(gt_heap *heap, const gt_ptx_module *module, const char *symbol,
                                  gt_derivable *derivable)
{
    const gt_ptx_function *function = gt_ptx_function_named(module, gt_span_of(symbol));
    *derivable = (gt_derivable){0};
    if (!function || !function->kernel || !function->body.data)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "the PTX has no kernel %s", symbol);
    size_t functions = module->function_count, variables = module->variable_count;
    gt_ptx_kernel kernel = {.module = module,
                            .bodies = gt_heap_array(heap, functions, sizeof *kernel.bodies),
                            .needs = gt_heap_array(heap, functions, sizeof *kernel.needs),
                            .uses = gt_heap_array(heap, variables, sizeof *kernel.uses)};
    analysis state = {.heap = heap,
                      .kernel = gt_heap_copy(heap, &kernel, 1, sizeof kernel),
                      .result = derivable,
                      .variables = gt_heap_array(heap, variables, sizeof *state.variables),
                      .reached = gt_heap_array(heap, functions, sizeof(bool))};
    if (!kernel.bodies || !kernel.needs || !kernel.uses || !state.kernel || !state.variables ||
        !state.reached)
        return gt_no_memory();
    derivable->coarsens = true;
    GT_TRY(check_kernel(&state, function));

    derivable->allowed = state.level < NO_VARIANT;
    derivable->loops = state.level < NO_LOOPS;
    if (state.level < KEEP_BLOCK)
        derivable->reshape = state.level < KEEP_WARPS ? GT_RESHAPE_ANY : GT_RESHAPE_WARPS;
    derivable->can_overlap = can_overlap(module);
    derivable->parameter_count = function->parameter_count;
    derivable->variables = state.variables;
    derivable->kernel = state.kernel;
    return GRIDTUNE_OK;
}
