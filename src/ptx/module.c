#include "ptx/module.h"

#include "ptx/token.h"

#include <stdlib.h>

/* Sizes are clamped far above any real one, so that products cannot wrap. */
#define MAX_SIZE (UINT64_C(1) << 48)
enum { MAX_THREADS = 1 << 20 };

typedef struct reader {
    gt_heap *heap;
    gt_span text;
    gt_lexer lexer;
    gt_ptx_module *module; /* its arrays are from malloc until the end */
    size_t function_capacity, variable_capacity;
} reader;

size_t gt_ptx_line(gt_span text, const char *at)
{
    size_t line = 1;
    for (const char *c = text.data; c < at; c++)
        line += *c == '\n';
    return line;
}

static gridtune_status unreadable(const reader *in, const char *at)
{
    return gt_fail(GRIDTUNE_ERROR_INVALID, "the PTX is malformed or cut short at line %zu",
                   gt_ptx_line(in->text, at));
}

static gt_span between(const char *start, const char *end)
{
    return (gt_span){start, (size_t)(end - start)};
}

static uint64_t take_number(gt_lexer *lexer)
{
    uint64_t number;
    return gt_token_number(gt_lexer_take(lexer), &number) ? number : 0;
}

static uint64_t product(uint64_t a, uint64_t b, uint64_t limit)
{
    return b && a > limit / b ? limit : a * b;
}

gt_ptx_space gt_ptx_space_of(gt_span directive)
{
    static const char *const names[] = {
        [GT_PTX_REG] = ".reg",       [GT_PTX_PARAM] = ".param",   [GT_PTX_LOCAL] = ".local",
        [GT_PTX_SHARED] = ".shared", [GT_PTX_GLOBAL] = ".global", [GT_PTX_CONST] = ".const"};
    for (size_t i = GT_PTX_REG; i < GT_COUNT(names); i++) {
        if (gt_span_is(directive, names[i]))
            return (gt_ptx_space)i;
    }
    return GT_PTX_OTHER;
}

/* The directives before a name, as in ".param .align 8 .b8". */
static void read_type(gt_lexer *lexer, gt_ptx_variable *variable)
{
    size_t lanes = 1;
    bool pointer = false, opaque = false;
    while (gt_span_starts(lexer->token, ".")) {
        gt_span word = gt_lexer_take(lexer), list;
        unsigned bits = gt_type_bits((gt_span){word.data + 1, word.size - 1});
        if (bits) {
            variable->type = word.data[1];
            variable->size = bits / 8;
        } else if (gt_span_is(word, ".align")) {
            uint64_t align = take_number(lexer);
            if (!pointer) /* after .ptr it describes what is pointed at */
                variable->align = align;
        } else if (gt_span_is(word, ".attribute")) {
            variable->managed = gt_lexer_skip_group(lexer, '(', ')', &list) &&
                                gt_span_is(gt_lexer_of(list).token, ".managed");
        } else if (gt_span_is(word, ".v2") || gt_span_is(word, ".v4")) {
            lanes = (size_t)(word.data[2] - '0');
        } else if (!variable->space) {
            variable->space = gt_ptx_space_of(word);
        }
        pointer |= gt_span_is(word, ".ptr");
        variable->external |= gt_span_is(word, ".extern");
        opaque |= gt_span_is(word, ".texref") || gt_span_is(word, ".surfref") ||
                  gt_span_is(word, ".samplerref");
    }
    variable->type_text = between(variable->text.data, lexer->token.data);
    variable->size *= lanes;
    if (!variable->align)
        variable->align = variable->size ? variable->size : 1;
    if (opaque)
        variable->space = GT_PTX_OTHER;
}

/* A name, its dimensions and its initial value. */
static bool read_declarator(gt_lexer *lexer, gt_ptx_variable *variable)
{
    gt_span inside;
    variable->name = gt_lexer_take(lexer);
    while (gt_token_is(lexer->token, '[')) {
        if (!gt_lexer_skip_group(lexer, '[', ']', &inside))
            return false;
        gt_lexer length = gt_lexer_of(inside);
        variable->size = product(variable->size, take_number(&length), MAX_SIZE);
        variable->array = true;
    }
    if (gt_lexer_accept(lexer, "=")) {
        while (lexer->token.size && !gt_token_is(lexer->token, ';') &&
               !gt_token_is(lexer->token, ',')) {
            if (gt_token_is(lexer->token, '{'))
                gt_lexer_skip_group(lexer, '{', '}', &inside);
            else
                gt_lexer_take(lexer);
        }
    }
    variable->text = between(variable->text.data, lexer->token.data);
    return gt_token_is_name(variable->name);
}

static gridtune_status read_variables(reader *in, const char *start)
{
    gt_ptx_module *module = in->module;
    gt_ptx_variable type = {.text.data = start};
    in->lexer = gt_lexer_of(between(start, in->lexer.end));
    read_type(&in->lexer, &type);
    do {
        gt_ptx_variable *all = gt_with_room(module->variables, module->variable_count,
                                            &in->variable_capacity, sizeof *all);
        if (!all)
            return gt_no_memory();
        module->variables = all;
        all[module->variable_count] = type;
        if (!read_declarator(&in->lexer, &all[module->variable_count++]))
            return unreadable(in, start);
    } while (gt_lexer_accept(&in->lexer, ","));
    return gt_lexer_accept(&in->lexer, ";") ? GRIDTUNE_OK : unreadable(in, start);
}

/* A parameter is printed as it stands, so it must hold nothing that could swallow what follows. */
static bool has_only_words(gt_span list)
{
    for (gt_lexer lexer = gt_lexer_of(list); lexer.token.size;) {
        gt_span token = gt_lexer_take(&lexer);
        if (!gt_token_is_name(token) && !gt_token_number(token, &(uint64_t){0}) &&
            !(*token.data && strchr(".[],", *token.data)))
            return false;
    }
    return true;
}

static gridtune_status read_parameters(reader *in, gt_ptx_variable **parameters, size_t *count)
{
    gt_span list;
    const char *start = in->lexer.token.data;
    if (!gt_token_is(in->lexer.token, '('))
        return GRIDTUNE_OK;
    if (!gt_lexer_skip_group(&in->lexer, '(', ')', &list) || !has_only_words(list))
        return unreadable(in, start);
    size_t most = 1;
    for (size_t i = 0; i < list.size; i++)
        most += list.data[i] == ',';
    if (!(*parameters = gt_heap_array(in->heap, most, sizeof **parameters)))
        return gt_no_memory();
    for (gt_lexer lexer = gt_lexer_of(list); lexer.token.size;) {
        gt_ptx_variable *parameter = &(*parameters)[(*count)++];
        parameter->text.data = lexer.token.data;
        read_type(&lexer, parameter);
        if (!read_declarator(&lexer, parameter) ||
            (lexer.token.size && !gt_lexer_accept(&lexer, ",")))
            return unreadable(in, parameter->text.data);
    }
    return GRIDTUNE_OK;
}

/* Up to the brace that opens the body, or the semicolon of a mere declaration. */
static void read_directives(gt_lexer *lexer, gt_ptx_function *function)
{
    const char *start = lexer->token.data;
    while (lexer->token.size && !gt_token_is(lexer->token, '{') &&
           !gt_token_is(lexer->token, ';')) {
        gt_span word = gt_lexer_take(lexer);
        if (gt_span_is(word, ".maxntid") || gt_span_is(word, ".reqntid")) {
            uint64_t threads = 1;
            do
                threads = product(threads, take_number(lexer), MAX_THREADS);
            while (gt_lexer_accept(lexer, ","));
            function->max_threads = (unsigned)threads;
        } else if (gt_span_is(word, ".pragma")) {
            while (lexer->token.size && !gt_token_is(gt_lexer_take(lexer), ';'))
                continue;
        }
    }
    function->directives = between(start, lexer->token.data);
}

/* As gt_lexer_skip_group, but several times faster, as it makes no tokens. Bodies are nearly all of
 * a module. */
static bool skip_body(gt_lexer *lexer, gt_span *body)
{
    static const bool matters[256] = {['{'] = true, ['}'] = true, ['"'] = true, ['/'] = true};
    if (!gt_token_is(lexer->token, '{'))
        return false;
    const char *start = lexer->token.data + 1, *at = start;
    for (size_t depth = 1; at < lexer->end;) {
        if (!matters[(unsigned char)*at]) {
            at++;
            continue;
        }
        /* That passes over comments, and takes a string whole. */
        gt_lexer here = gt_lexer_of(between(at, lexer->end));
        depth += gt_token_is(here.token, '{');
        if (gt_token_is(here.token, '}') && --depth == 0) {
            *body = between(start, here.token.data);
            *lexer = here;
            return gt_lexer_take(lexer).size;
        }
        at = here.token.data + here.token.size;
    }
    return false;
}

static gridtune_status read_function(reader *in)
{
    gt_lexer *lexer = &in->lexer;
    gt_ptx_module *module = in->module;
    gt_span keyword = gt_lexer_take(lexer), attributes;
    gt_ptx_function function = {.kernel = gt_span_is(keyword, ".entry")};
    if (gt_lexer_accept(lexer, ".attribute"))
        gt_lexer_skip_group(lexer, '(', ')', &attributes);
    GT_TRY(read_parameters(in, &function.results, &function.result_count));
    function.name = gt_lexer_take(lexer);
    GT_TRY(read_parameters(in, &function.parameters, &function.parameter_count));
    read_directives(lexer, &function);
    if (!gt_token_is_name(function.name) ||
        (!gt_lexer_accept(lexer, ";") && !skip_body(lexer, &function.body)))
        return unreadable(in, keyword.data);

    gt_ptx_function *all = gt_with_room(module->functions, module->function_count,
                                        &in->function_capacity, sizeof *all);
    if (!all)
        return gt_no_memory();
    module->functions = all;
    all[module->function_count++] = function;
    return GRIDTUNE_OK;
}

static void read_target(gt_lexer *lexer, gt_ptx_module *module)
{
    do {
        gt_span word = gt_lexer_take(lexer);
        module->debug |= gt_span_is(word, "debug");
        if (!gt_span_starts(word, "sm_"))
            continue;
        uint64_t arch;
        size_t suffix = word.data[word.size - 1] == 'a' || word.data[word.size - 1] == 'f';
        module->target = word;
        if (gt_token_number((gt_span){word.data + 3, word.size - 3 - suffix}, &arch) && arch < 9999)
            module->arch = (int)arch;
    } while (gt_lexer_accept(lexer, ","));
}

static gridtune_status read_statement(reader *in)
{
    gt_lexer *lexer = &in->lexer;
    const char *start = lexer->token.data;
    gt_span inside;
    while (gt_lexer_accept(lexer, ".visible") || gt_lexer_accept(lexer, ".extern") ||
           gt_lexer_accept(lexer, ".weak") || gt_lexer_accept(lexer, ".common"))
        continue;
    if (gt_span_is(lexer->token, ".entry") || gt_span_is(lexer->token, ".func"))
        return read_function(in);
    if (gt_ptx_space_of(lexer->token) || gt_span_is(lexer->token, ".tex"))
        return read_variables(in, start);

    if (gt_lexer_accept(lexer, ".version")) {
        in->module->version = gt_lexer_take(lexer);
    } else if (gt_lexer_accept(lexer, ".target")) {
        read_target(lexer, in->module);
    } else if (gt_lexer_accept(lexer, ".address_size")) {
        in->module->address_bits = (unsigned)take_number(lexer);
    } else if (gt_span_is(lexer->token, ".file") || gt_span_is(lexer->token, ".loc")) {
        gt_lexer_skip_line(lexer);
    } else if (gt_lexer_accept(lexer, ".section")) {
        while (gt_span_starts(lexer->token, "."))
            gt_lexer_take(lexer);
        if (!gt_lexer_skip_group(lexer, '{', '}', &inside))
            return unreadable(in, start);
    } else if (gt_lexer_accept(lexer, ".pragma") || gt_lexer_accept(lexer, ".alias")) {
        while (lexer->token.size && !gt_token_is(gt_lexer_take(lexer), ';'))
            continue;
    } else {
        return unreadable(in, start);
    }
    return GRIDTUNE_OK;
}

/* Functions and variables both start with their name. */
static int compare_names(const void *a, const void *b)
{
    return gt_span_compare(*(const gt_span *)a, *(const gt_span *)b);
}

/* Sorts them, and lets a definition replace the declarations before it. */
static void merge_functions(gt_ptx_module *module)
{
    gt_ptx_function *all = module->functions;
    size_t kept = 0;
    qsort(all, module->function_count, sizeof *all, compare_names);
    for (size_t i = 0; i < module->function_count; i++) {
        if (!kept || !gt_span_equal(all[kept - 1].name, all[i].name))
            all[kept++] = all[i];
        else if (all[i].body.data)
            all[kept - 1] = all[i];
    }
    module->function_count = kept;
}

static void merge_variables(gt_ptx_module *module)
{
    gt_ptx_variable *all = module->variables;
    size_t kept = 0;
    qsort(all, module->variable_count, sizeof *all, compare_names);
    for (size_t i = 0; i < module->variable_count; i++) {
        if (!kept || !gt_span_equal(all[kept - 1].name, all[i].name))
            all[kept++] = all[i];
        else if (!all[i].external)
            all[kept - 1] = all[i];
    }
    module->variable_count = kept;
}

gridtune_status gt_ptx_read(gt_heap *heap, gt_span text, gt_ptx_module *module)
{
    gt_ptx_module draft = {0};
    text.size = text.size ? strnlen(text.data, text.size) : 0;
    draft.text = text;
    reader in = {.heap = heap, .text = text, .lexer = gt_lexer_of(text), .module = &draft};
    gridtune_status status = GRIDTUNE_OK;
    while (status == GRIDTUNE_OK && in.lexer.token.size)
        status = read_statement(&in);

    *module = draft;
    module->functions =
        gt_heap_copy(heap, draft.functions, draft.function_count, sizeof *draft.functions);
    module->variables =
        gt_heap_copy(heap, draft.variables, draft.variable_count, sizeof *draft.variables);
    free(draft.functions);
    free(draft.variables);
    GT_TRY(status);
    if (!module->version.size || !module->target.size)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "the PTX lacks its .version or .target");
    if (!module->functions || !module->variables)
        return gt_no_memory();
    merge_functions(module);
    merge_variables(module);
    return GRIDTUNE_OK;
}

const gt_ptx_function *gt_ptx_function_named(const gt_ptx_module *module, gt_span name)
{
    return bsearch(&name, module->functions, module->function_count, sizeof *module->functions,
                   compare_names);
}

const gt_ptx_variable *gt_ptx_variable_named(const gt_ptx_module *module, gt_span name)
{
    return bsearch(&name, module->variables, module->variable_count, sizeof *module->variables,
                   compare_names);
}

size_t gt_ptx_place(const gt_ptx_variable *parameter, size_t *end)
{
    size_t offset = (*end + parameter->align - 1) / parameter->align * parameter->align;
    *end = offset + parameter->size;
    return offset;
}

bool gt_is_compiler_data(gt_span name)
{
    return gt_span_starts(name, "$") || gt_span_starts(name, "__cudart_") ||
           gt_span_starts(name, "__unnamed_");
}
