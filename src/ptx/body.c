#include "ptx/body.h"

#include "ptx/token.h"

#include <stdlib.h>

static gt_span before_dot(gt_span word)
{
    const char *dot = memchr(word.data, '.', word.size);
    return (gt_span){word.data, dot ? (size_t)(dot - word.data) : word.size};
}

gt_span gt_ptx_operation(const gt_ptx_statement *statement)
{
    return before_dot(statement->head->text);
}

bool gt_ptx_does(const gt_ptx_statement *statement, const char *operation)
{
    return statement->kind == GT_STATEMENT_INSTRUCTION &&
           gt_span_is(gt_ptx_operation(statement), operation);
}

const char *gt_ptx_modifier(const gt_ptx_statement *statement, const char *modifier)
{
    gt_span head = statement->head->text;
    size_t length = strlen(modifier);
    for (size_t i = 0; i + length <= head.size; i++) {
        const char *at = head.data + i;
        if (*at == '.' && memcmp(at, modifier, length) == 0 &&
            (i + length == head.size || at[length] == '.' || at[length] == ':'))
            return at;
    }
    return NULL;
}

gt_span gt_ptx_type(const gt_ptx_statement *statement)
{
    gt_span head = statement->head->text;
    const char *dot = memrchr(head.data, '.', head.size);
    return gt_span_after(head, dot ? (size_t)(dot - head.data) + 1 : head.size);
}

/* Token by token, so that the body keeps the braces by which its end was found. */
static void skip_location(gt_lexer *lexer)
{
    gt_span last = gt_lexer_take(lexer);
    while (lexer->token.size && !strchr("{}", *lexer->token.data) &&
           !memchr(last.data, '\n', (size_t)(lexer->token.data - last.data)))
        last = gt_lexer_take(lexer);
}

/* With NULL the tokens are only counted. */
static size_t read_tokens(gt_span text, gt_ptx_token *tokens)
{
    size_t count = 0;
    for (gt_lexer lexer = gt_lexer_of(text); lexer.token.size;) {
        if (gt_span_is(lexer.token, ".loc")) {
            skip_location(&lexer);
            continue;
        }
        gt_span token = gt_lexer_take(&lexer);
        if (tokens)
            tokens[count].text = token;
        count++;
    }
    return count;
}

/* The first operand, unless it is an address. Some instructions only read it. */
static size_t count_results(const gt_ptx_statement *statement)
{
    size_t count = 0;
    for (ptrdiff_t depth = 0; count < statement->operand_count; count++) {
        gt_span token = statement->operands[count].text;
        depth += gt_token_is(token, '{') + gt_token_is(token, '(');
        depth -= gt_token_is(token, '}') + gt_token_is(token, ')');
        if (gt_token_is(token, '[') || (gt_token_is(token, ',') && depth == 0))
            break;
    }
    return count;
}

/* Returns the statement's last token, or NULL if it has no end or its braces do not match. An empty
 * token ends the body. */
static const gt_ptx_token *read_statement(const gt_ptx_token *at, gt_ptx_statement *statement)
{
    *statement = (gt_ptx_statement){.kind = GT_STATEMENT_BRACE, .head = at, .operands = at};
    if (gt_token_is(at->text, '{') || gt_token_is(at->text, '}') || gt_token_is(at->text, ';'))
        return at;
    if (gt_token_is_name(at->text) && gt_token_is(at[1].text, ':')) {
        statement->kind = GT_STATEMENT_LABEL;
        return at + 1;
    }
    if (gt_token_is(at->text, '@')) {
        at += 1 + gt_token_is(at[1].text, '!');
        if (!gt_token_is_name(at->text) || !gt_token_is_name(at[1].text))
            return NULL;
        statement->guard = at++;
    }
    statement->kind = at->text.data[0] == '.' ? GT_STATEMENT_DIRECTIVE : GT_STATEMENT_INSTRUCTION;
    statement->head = at++;
    statement->operands = at;
    for (ptrdiff_t depth = 0; depth || !gt_token_is(at->text, ';'); at++) {
        depth += gt_token_is(at->text, '{') - gt_token_is(at->text, '}');
        if (!at->text.size || depth < 0 || gt_token_is(at->text, ';'))
            return NULL;
        statement->operand_count++;
    }
    if (statement->kind == GT_STATEMENT_INSTRUCTION)
        statement->result_count = count_results(statement);
    return at;
}

static gridtune_status read_statements(gt_heap *heap, gt_ptx_body *body)
{
    size_t most = 1;
    for (size_t i = 0; i < body->token_count; i++)
        most += strchr(";:{}", body->tokens[i].text.data[0]) != NULL;
    if (!(body->statements = gt_heap_array(heap, most, sizeof *body->statements)))
        return gt_no_memory();
    for (const gt_ptx_token *at = body->tokens; at->text.size;) {
        gt_ptx_statement *statement = &body->statements[body->statement_count++];
        const gt_ptx_token *last = read_statement(at, statement);
        if (!last)
            return gt_fail(GRIDTUNE_ERROR_INVALID, "the PTX of %.*s is malformed",
                           GT_SPAN(body->function->name));
        statement->text = (gt_span){at->text.data, (size_t)(last->text.data + 1 - at->text.data)};
        at = last + 1;
    }
    return GRIDTUNE_OK;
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
    for (size_t i = 0, s = 0; i < body->token_count; i++) {
        gt_ptx_token *token = &body->tokens[i];
        bool head = s < body->statement_count && body->statements[s].head == token;
        bool operation = head && body->statements[s++].kind == GT_STATEMENT_INSTRUCTION;
        if (!operation && gt_token_is_name(token->text))
            uses[count++] = token;
    }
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

static void declare(gt_ptx_name *name, gt_name_kind kind, size_t index, unsigned bits)
{
    if (name->kind == GT_NAME_UNKNOWN) {
        name->kind = kind;
        name->index = index;
        name->bits = bits;
    }
    name->ambiguous |= name->kind != kind;
    if (name->bits != bits)
        name->bits = 0;
}

static void declare_listed(const gt_ptx_statement *statement)
{
    gt_ptx_space space = gt_ptx_space_of(statement->head->text);
    unsigned bits = 0;
    bool vector = false;
    for (size_t i = 0; space != GT_PTX_OTHER && i < statement->operand_count; i++) {
        const gt_ptx_token *token = &statement->operands[i];
        uint64_t range;
        if (gt_span_starts(token->text, ".")) {
            vector |= gt_span_starts(token->text, ".v");
            bits = vector ? 0 : gt_type_bits(gt_span_after(token->text, 1));
        }
        if (!token->name)
            continue;
        declare(token->name, space == GT_PTX_REG ? GT_NAME_REGISTER : GT_NAME_LOCAL, 0, bits);
        if (gt_token_is(token[1].text, '<') && gt_token_number(token[2].text, &range) &&
            range > token->name->range)
            token->name->range = range;
    }
}

static void declare_parameters(gt_ptx_body *body, const gt_ptx_variable *parameters, size_t count,
                               gt_name_kind kind)
{
    for (size_t i = 0; i < count; i++) {
        gt_ptx_name *name = find_name(body, parameters[i].name);
        if (!name)
            continue;
        declare(name, parameters[i].space == GT_PTX_REG ? GT_NAME_REGISTER : kind, i, 0);
        name->passed = true;
        name->writes++;
    }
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
        declare(name, range->kind, 0, range->bits);
}

static void resolve_names(const gt_ptx_module *module, gt_ptx_body *body)
{
    const gt_ptx_function *function = body->function;
    declare_parameters(body, function->parameters, function->parameter_count, GT_NAME_PARAMETER);
    declare_parameters(body, function->results, function->result_count, GT_NAME_LOCAL);
    for (size_t i = 0; i < body->statement_count; i++) {
        const gt_ptx_statement *statement = &body->statements[i];
        if (statement->kind == GT_STATEMENT_LABEL)
            declare(statement->head->name, GT_NAME_LABEL, i, 0);
        if (statement->kind == GT_STATEMENT_DIRECTIVE)
            declare_listed(statement);
        for (size_t r = 0; r < statement->result_count; r++) {
            if (statement->operands[r].name)
                statement->operands[r].name->writes++;
        }
    }
    for (gt_ptx_name *name = body->names; name < body->names + body->name_count; name++) {
        const gt_ptx_variable *variable = gt_ptx_variable_named(module, name->text);
        const gt_ptx_function *callee = gt_ptx_function_named(module, name->text);
        declare_from_range(body, name);
        if (variable)
            declare(name, GT_NAME_VARIABLE, (size_t)(variable - module->variables), 0);
        if (callee)
            declare(name, GT_NAME_FUNCTION, (size_t)(callee - module->functions), 0);
    }
}

gridtune_status gt_ptx_read_body(gt_heap *heap, const gt_ptx_module *module,
                                 const gt_ptx_function *function, gt_ptx_body *body)
{
    *body = (gt_ptx_body){.function = function, .token_count = read_tokens(function->body, NULL)};
    /* Empty tokens at the end let readers look a little ahead without checking. */
    body->tokens = gt_heap_array(heap, body->token_count + GT_PTX_LOOKAHEAD, sizeof *body->tokens);
    if (!body->tokens)
        return gt_no_memory();
    read_tokens(function->body, body->tokens);
    GT_TRY(read_statements(heap, body));
    GT_TRY(collect_names(heap, body));
    resolve_names(module, body);
    return GRIDTUNE_OK;
}
