#include "binary/ptx_names.h"

#include "ptx/token.h"

#include <stdlib.h>

/* So many empty tokens follow the last one, so that a reader may look ahead without checking. */
enum { LOOKAHEAD = 8 };

static gt_span before_dot(gt_span word)
{
    const char *dot = memchr(word.data, '.', word.size);
    return (gt_span){word.data, dot ? (size_t)(dot - word.data) : word.size};
}

/* With NULL the tokens are only counted. */
static size_t read_tokens(gt_span text, gt_ptx_token *tokens)
{
    size_t count = 0;
    for (gt_lexer lexer = gt_lexer_of(text); lexer.token.size;) {
        if (gt_span_is(lexer.token, ".loc")) {
            gt_lexer_skip_location(&lexer);
            continue;
        }
        gt_span token = gt_lexer_take(&lexer);
        if (tokens)
            tokens[count].text = token;
        count++;
    }
    return count;
}

/* Returns the statement's last token, or NULL if it has no end or its braces do not match. */
static gt_ptx_token *read_statement(gt_ptx_token *at)
{
    if (gt_token_is(at->text, '{') || gt_token_is(at->text, '}') || gt_token_is(at->text, ';'))
        return at;
    if (gt_token_is_name(at->text) && gt_token_is(at[1].text, ':')) {
        at->role = GT_STARTS_LABEL;
        return at + 1;
    }
    if (gt_token_is(at->text, '@')) {
        at += 1 + gt_token_is(at[1].text, '!');
        if (!gt_token_is_name(at->text) || !gt_token_is_name(at[1].text))
            return NULL;
        at++;
    }
    at->role = at->text.data[0] == '.' ? GT_STARTS_DIRECTIVE : GT_NAMES_INSTRUCTION;
    at++;
    for (ptrdiff_t depth = 0; depth || !gt_token_is(at->text, ';'); at++) {
        depth += gt_token_is(at->text, '{') - gt_token_is(at->text, '}');
        if (!at->text.size || depth < 0 || gt_token_is(at->text, ';'))
            return NULL;
    }
    return at;
}

static int compare_uses(const void *a, const void *b)
{
    const gt_ptx_token *first = *(gt_ptx_token *const *)a, *second = *(gt_ptx_token *const *)b;
    int order = gt_span_compare(before_dot(first->text), before_dot(second->text));
    return order ? order : (first > second) - (first < second);
}

/* Sorts the uses of names, and gives those that are spelled alike one entry. */
static gridtune_status collect_names(gt_heap *heap, gt_ptx_body *body)
{
    gt_ptx_token **uses = gt_heap_array(heap, body->token_count, sizeof(gt_ptx_token *));
    if (!uses)
        return gt_no_memory();
    size_t count = 0;
    for (gt_ptx_token *token = body->tokens; token->text.size; token++)
        if (token->role != GT_NAMES_INSTRUCTION && gt_token_is_name(token->text))
            uses[count++] = token;
    qsort(uses, count, sizeof(gt_ptx_token *), compare_uses);
    if (!(body->names = gt_heap_array(heap, count, sizeof *body->names)))
        return gt_no_memory();
    for (size_t i = 0; i < count; i++) {
        gt_span text = before_dot(uses[i]->text);
        if (!i || !gt_span_equal(text, body->names[body->name_count - 1].text))
            body->names[body->name_count++] =
                (gt_ptx_name){.text = text, .first_use = (size_t)(uses[i] - body->tokens)};
        uses[i]->name = &body->names[body->name_count - 1];
    }
    return GRIDTUNE_OK;
}

static int compare_names(const void *a, const void *b)
{
    return gt_span_compare(*(const gt_span *)a, ((const gt_ptx_name *)b)->text);
}

static gt_ptx_name *find_name(const gt_ptx_body *body, gt_span text)
{
    return bsearch(&text, body->names, body->name_count, sizeof *body->names, compare_names);
}

/* The first declaration counts. */
static void declare(gt_ptx_name *name, gt_name_kind kind, size_t index)
{
    if (name && name->kind == GT_NAME_UNKNOWN) {
        name->kind = kind;
        name->index = index;
    }
}

static void declare_listed(const gt_ptx_token *head)
{
    gt_ptx_space space = gt_ptx_space_of(head->text);
    for (const gt_ptx_token *token = head + 1; space && !gt_token_is(token->text, ';'); token++) {
        uint64_t range;
        declare(token->name, space == GT_PTX_REG ? GT_NAME_REGISTER : GT_NAME_LOCAL, 0);
        if (token->name && gt_token_is(token[1].text, '<') &&
            gt_token_number(token[2].text, &range) && range > token->name->range)
            token->name->range = range;
    }
}

static void declare_parameters(gt_ptx_body *body, const gt_ptx_variable *parameters, size_t count,
                               gt_name_kind kind)
{
    for (size_t i = 0; i < count; i++)
        declare(find_name(body, parameters[i].name),
                parameters[i].space == GT_PTX_REG ? GT_NAME_REGISTER : kind, i);
}

static void declare_from_range(const gt_ptx_body *body, gt_ptx_name *name)
{
    gt_span stem = name->text;
    uint64_t number;
    while (stem.data[stem.size - 1] >= '0' && stem.data[stem.size - 1] <= '9')
        stem.size--;
    if (!gt_token_number(gt_span_after(name->text, stem.size), &number))
        return;
    const gt_ptx_name *range = find_name(body, stem);
    if (range && number < range->range)
        declare(name, range->kind, 0);
}

static void resolve_names(const gt_ptx_module *module, const gt_ptx_function *function,
                          gt_ptx_body *body)
{
    declare_parameters(body, function->parameters, function->parameter_count, GT_NAME_PARAMETER);
    declare_parameters(body, function->results, function->result_count, GT_NAME_LOCAL);
    for (const gt_ptx_token *token = body->tokens; token->text.size; token++) {
        if (token->role == GT_STARTS_LABEL)
            declare(token->name, GT_NAME_LOCAL, 0);
        if (token->role == GT_STARTS_DIRECTIVE)
            declare_listed(token);
    }
    for (gt_ptx_name *name = body->names; name < body->names + body->name_count; name++) {
        const gt_ptx_variable *variable = gt_ptx_variable_named(module, name->text);
        const gt_ptx_function *callee = gt_ptx_function_named(module, name->text);
        declare_from_range(body, name);
        if (variable)
            declare(name, GT_NAME_VARIABLE, (size_t)(variable - module->variables));
        if (callee)
            declare(name, GT_NAME_FUNCTION, (size_t)(callee - module->functions));
    }
}

gridtune_status gt_ptx_read_body(gt_heap *heap, const gt_ptx_module *module,
                                 const gt_ptx_function *function, gt_ptx_body *body)
{
    *body = (gt_ptx_body){.token_count = read_tokens(function->body, NULL)};
    body->tokens = gt_heap_array(heap, body->token_count + LOOKAHEAD, sizeof *body->tokens);
    if (!body->tokens)
        return gt_no_memory();
    read_tokens(function->body, body->tokens);
    for (gt_ptx_token *at = body->tokens; at->text.size; at++)
        if (!(at = read_statement(at)))
            return gt_fail(GRIDTUNE_ERROR_INVALID, "the PTX of %.*s is malformed",
                           GT_SPAN(function->name));
    GT_TRY(collect_names(heap, body));
    resolve_names(module, function, body);
    return GRIDTUNE_OK;
}
