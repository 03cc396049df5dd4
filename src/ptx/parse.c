/* Reads the bodies of functions into the IR. Line information is dropped. */
#include "ptx/scopes.h"
#include "ptx/token.h"

#include <errno.h>
#include <stdlib.h>

enum { MAX_DEPTH = 64, MAX_OPERANDS = 4096 };

/* A register of a range becomes a symbol when it is first used. */
typedef struct gt_register_range {
    gt_symbol model;
    uint64_t count;
} gt_register_range;

/* A use of a label, which may be defined further on. */
typedef struct label_use {
    struct label_use *next;
    gt_operand *operand;
    const gt_name_scope *scope;
} label_use;

typedef struct parser {
    gt_ir *ir;
    gt_meanings meanings; /* those of the module have no scope */
    gt_operand *operands; /* of the instruction that is being read */
    unsigned count, room;

    gt_ir_function *function;
    gt_lexer lexer;
    gt_cursor at;
    const gt_name_scope *scope;
    label_use *label_uses;
} parser;

static _Noreturn void refuse_at(const parser *in, gt_span token, const char *what)
{
    gt_ir_fail(in->ir, GRIDTUNE_ERROR_INVALID, "line %zu of the PTX has %s ('%.*s')",
               gt_ptx_line(in->ir->module->text, token.data), what,
               (int)(token.size < 60 ? token.size : 60), token.data);
}

static void expect(parser *in, const char *text)
{
    if (!gt_lexer_accept(&in->lexer, text))
        refuse_at(in, in->lexer.token, in->lexer.token.size ? "something unexpected" : "no end");
}

static gt_span up_to(const char *start, gt_span token)
{
    return (gt_span){start, (size_t)(token.data - start)};
}

/* `open` has two bits for each bracket that is open. False if this one closes another kind. */
static bool follow_brackets(uint64_t *open, gt_span token)
{
    for (unsigned kind = 1; kind <= 3; kind++) {
        bool opens = gt_token_is(token, " {[("[kind]), closes = gt_token_is(token, " }])"[kind]);
        if ((opens && *open >> 62) || (closes && (*open & 3) != kind))
            return false;
        *open = opens ? *open << 2 | kind : closes ? *open >> 2 : *open;
    }
    return true;
}

/* Up to one of the characters in `ends`, outside any brackets. It ends with a token, never with a
 * comment. */
static gt_span take_text(parser *in, const char *ends)
{
    gt_span text = {in->lexer.token.data, 0};
    for (uint64_t open = 0;
         open || in->lexer.token.size != 1 || !strchr(ends, *in->lexer.token.data);) {
        gt_span token = gt_lexer_take(&in->lexer);
        if (!token.size || !follow_brackets(&open, token) || gt_token_is(token, ';') ||
            gt_token_is_open_string(token))
            refuse_at(in, text.size ? text : token, "a statement that does not end");
        text.size = up_to(text.data, token).size + token.size;
    }
    return text;
}

/* ---- Names ---- */

static gt_symbol model_of(const gt_ptx_variable *variable, gt_symbol_kind kind,
                          gt_ir_function *owner)
{
    const char *after = variable->name.data + variable->name.size;
    bool is_scalar = variable->space == GT_PTX_REG &&
                     !memmem(variable->type_text.data, variable->type_text.size, ".v", 2);
    return (gt_symbol){
        .kind = kind,
        .space = variable->space,
        .bits = is_scalar ? (variable->size ? (unsigned)variable->size * 8 : 1) : 0,
        .name = variable->name,
        .before = variable->type_text,
        .after = {after, (size_t)(variable->text.data + variable->text.size - after)},
        .variable = variable,
        .function = owner};
}

static gt_symbol *add_function(parser *in, const gt_ptx_function *declared)
{
    gt_ir *ir = in->ir;
    gt_ir_function *function = GT_IR_NEW(ir, gt_ir_function, 1);
    function->declared = declared;
    function->symbol = gt_add_symbol(
        ir, &(gt_symbols){0},
        (gt_symbol){.kind = GT_FUNCTION, .name = declared->name, .function = function});
    *(ir->functions ? &ir->last_function->next : &ir->functions) = function;
    ir->last_function = function;
    return function->symbol;
}

/* NULL if the module has nothing of that name. */
static gt_symbol *module_symbol(parser *in, gt_span name)
{
    const gt_meaning *known = gt_meaning_in(&in->meanings, NULL, name);
    if (known)
        return known->symbol;
    const gt_ptx_variable *variable = gt_ptx_variable_named(in->ir->module, name);
    const gt_ptx_function *function = gt_ptx_function_named(in->ir->module, name);
    gt_symbol *symbol = function   ? add_function(in, function)
                        : variable ? gt_add_symbol(in->ir, &in->ir->variables,
                                                   model_of(variable, GT_MODULE_VARIABLE, NULL))
                                   : NULL;
    return gt_meaning_add(in->ir, &in->meanings, NULL, name)->symbol = symbol;
}

static gt_symbol *symbol_named(parser *in, gt_span name)
{
    gt_span stem = name;
    while (stem.size > 1 && stem.data[stem.size - 1] >= '0' && stem.data[stem.size - 1] <= '9')
        stem.size--;
    uint64_t number;
    bool is_numbered = gt_token_number(gt_span_after(name, stem.size), &number);
    for (const gt_name_scope *scope = in->scope; scope; scope = scope->outer) {
        const gt_meaning *found = gt_meaning_in(&in->meanings, scope, name);
        if (found && found->symbol)
            return found->symbol;
        found = is_numbered ? gt_meaning_in(&in->meanings, scope, stem) : NULL;
        if (!found || !found->range || number >= found->range->count)
            continue;
        gt_symbol *symbol = gt_add_symbol(in->ir, &in->function->locals, found->range->model);
        return gt_meaning_add(in->ir, &in->meanings, scope, name)->symbol = symbol;
    }
    return module_symbol(in, name);
}

static gt_symbol *declare(parser *in, gt_span name, gt_symbols *list, gt_symbol model)
{
    gt_meaning *meaning = gt_meaning_add(in->ir, &in->meanings, in->scope, name);
    if (meaning->symbol)
        refuse_at(in, name, "a name that is declared twice");
    return meaning->symbol = gt_add_symbol(in->ir, list, model);
}

static void read_declarator(parser *in, gt_symbol model)
{
    gt_span name = gt_lexer_take(&in->lexer);
    if (!gt_token_is_name(name) || memchr(name.data, '.', name.size))
        refuse_at(in, name, "a declaration without a name");
    if (!gt_lexer_accept(&in->lexer, "<")) {
        model.after = take_text(in, ",;");
        if (model.after.size && !strchr("[=", *model.after.data))
            refuse_at(in, model.after, "something unexpected");
        declare(in, name, &in->function->locals, model);
        return;
    }
    gt_register_range *range = GT_IR_NEW(in->ir, gt_register_range, 1);
    range->model = model;
    if (!gt_token_number(gt_lexer_take(&in->lexer), &range->count))
        refuse_at(in, name, "a range without a length");
    expect(in, ">");
    gt_meaning_add(in->ir, &in->meanings, in->scope, name)->range = range;
}

static void read_declaration(parser *in)
{
    gt_lexer *lexer = &in->lexer;
    gt_symbol model = {.space = gt_ptx_space_of(lexer->token), .function = in->function};
    const char *start = lexer->token.data;
    bool is_vector = false;
    while (gt_span_starts(lexer->token, ".")) {
        gt_span word = gt_lexer_take(lexer);
        is_vector |= gt_span_starts(word, ".v");
        model.bits = is_vector ? 0 : gt_type_of(gt_span_after(word, 1)).bits;
        if (gt_span_is(word, ".align") && !gt_token_number(gt_lexer_take(lexer), &(uint64_t){0}))
            refuse_at(in, word, "an alignment that is no number");
    }
    model.before = up_to(start, lexer->token);
    do
        read_declarator(in, model);
    while (gt_lexer_accept(lexer, ","));
    expect(in, ";");
}

/* ---- Operands ---- */

/* Takes an integer such as "-5" or "0x1fU", if that comes next. */
static bool take_integer(gt_lexer *lexer, int64_t *value)
{
    gt_lexer after = *lexer;
    bool is_negative = gt_lexer_accept(&after, "-");
    gt_span token = gt_lexer_take(&after);
    char digits[32] = "", *end;
    if (!token.size || token.size >= sizeof digits || *token.data < '0' || *token.data > '9')
        return false;
    memcpy(digits, token.data, token.size - (token.data[token.size - 1] == 'U'));
    errno = 0;
    uint64_t magnitude = strtoull(digits, &end, 0);
    if (*end || errno)
        return false;
    *value = (int64_t)(is_negative ? -magnitude : magnitude);
    *lexer = after;
    return true;
}

static void read_constant(parser *in, gt_operand *operand)
{
    gt_lexer start = in->lexer;
    operand->text = take_text(in, ",;]})");
    gt_lexer lexer = gt_lexer_of(operand->text);
    bool is_integer = take_integer(&lexer, &operand->number) && !lexer.token.size;
    operand->kind = is_integer ? GT_INTEGER : GT_LITERAL;
    operand->number = is_integer ? operand->number : 0;
    while (lexer.token.size) {
        gt_span token = gt_lexer_take(&lexer);
        if ((gt_token_is_name(token) && !gt_span_is(token, "WARP_SZ")) || strchr("{[", *token.data))
            refuse_at(in, token, "an expression that is not constant");
    }
    if (!operand->text.size)
        refuse_at(in, start.token, "no operand where one is due");
}

/* A sum of products, as in "+ 4 * 8 - 2". */
static int64_t read_offset(parser *in)
{
    uint64_t sum = 0;
    while (gt_lexer_accept(&in->lexer, "+") || gt_token_is(in->lexer.token, '-')) {
        uint64_t product = 1;
        do {
            int64_t factor;
            if (!take_integer(&in->lexer, &factor))
                refuse_at(in, in->lexer.token, "an offset that is no integer");
            product *= (uint64_t)factor;
        } while (gt_lexer_accept(&in->lexer, "*"));
        sum += product;
    }
    return (int64_t)sum;
}

static void read_special(gt_span token, gt_operand *operand)
{
    static const char *const kinds[] = {"%tid.", "%ctaid.", "%ntid.", "%nctaid."};
    int dimension = token.data[token.size - 1] - 'x';
    operand->kind = GT_SPECIAL;
    operand->text = token;
    for (size_t i = 0; i < GT_COUNT(kinds) && dimension >= 0 && dimension < 3; i++) {
        if (gt_span_is((gt_span){token.data, token.size - 1}, kinds[i])) {
            operand->kind = GT_INDEX;
            operand->number = 3 * (int64_t)i + dimension;
        }
    }
}

static void read_named(parser *in, gt_operand *operand)
{
    gt_span token = gt_lexer_take(&in->lexer);
    const char *dot = memchr(token.data, '.', token.size);
    gt_span name = {token.data, dot ? (size_t)(dot - token.data) : token.size};
    if ((operand->symbol = symbol_named(in, name))) {
        operand->kind = gt_use(operand->symbol).kind;
        operand->text = gt_span_after(token, name.size);
        operand->number = read_offset(in);
    } else if (*token.data == '%' || gt_span_is(token, "_") || gt_span_is(token, "WARP_SZ")) {
        read_special(token, operand);
    } else {
        refuse_at(in, token, "a name that nothing declares");
    }
}

static void add_operand(parser *in, gt_operand operand)
{
    if (in->count == MAX_OPERANDS)
        refuse_at(in, in->lexer.token, "too many operands");
    if (in->count == in->room) {
        gt_operand *larger = GT_IR_NEW(in->ir, gt_operand, in->room *= 4);
        in->operands = memcpy(larger, in->operands, in->count * sizeof *larger);
    }
    in->operands[in->count++] = operand;
}

/* `operand` comes with its place. */
static gt_operand read_single(parser *in, gt_operand operand)
{
    gt_lexer after = in->lexer;
    if (gt_lexer_accept(&after, "!") || gt_lexer_accept(&after, "-")) {
        operand.sign = (char)(gt_token_is_name(after.token) ? *in->lexer.token.data : 0);
        in->lexer = operand.sign ? after : in->lexer;
    }
    (gt_token_is_name(in->lexer.token) ? read_named : read_constant)(in, &operand);
    return operand;
}

static void read_group(parser *in, gt_operand place, bool takes_lists)
{
    if (gt_lexer_accept(&in->lexer, "{"))
        place.bracket = '{';
    else if (takes_lists && gt_lexer_accept(&in->lexer, "("))
        place.bracket = '(';
    do
        add_operand(in, place.bracket == '(' && gt_token_is(in->lexer.token, ')')
                            ? place
                            : read_single(in, place));
    while (place.bracket && gt_lexer_accept(&in->lexer, ","));
    if (place.bracket)
        expect(in, place.bracket == '{' ? "}" : ")");
}

static void read_position(parser *in, const gt_operation *operation, uint16_t position)
{
    bool calls = operation->op == GT_OP_call;
    gt_operand place = {.position = position, .in_address = gt_lexer_accept(&in->lexer, "[")};
    place.is_result =
        !position && !place.in_address &&
        (calls ? gt_token_is(in->lexer.token, '(') : !(operation->flags & GT_NO_RESULT));
    do
        read_group(in, place, calls);
    while (place.in_address && gt_lexer_accept(&in->lexer, ","));
    if (place.in_address)
        expect(in, "]");
    if (place.is_result && (place.after_bar = gt_lexer_accept(&in->lexer, "|")))
        add_operand(in, read_single(in, place));
}

/* ---- Statements ---- */

static void read_operands(parser *in, const gt_operation *operation)
{
    if (gt_token_is(in->lexer.token, ';'))
        return;
    uint16_t position = (uint16_t)in->count;
    do {
        if (operation->op == GT_OP_bra || operation->op == GT_OP_branchtargets)
            add_operand(in, (gt_operand){GT_LABEL, position, .text = gt_lexer_take(&in->lexer)});
        else if (operation->effect == GT_DIRECTIVE && operation->op != GT_OP_calltargets)
            add_operand(in, (gt_operand){GT_LITERAL, position, .text = take_text(in, ";")});
        else
            read_position(in, operation, position);
        position++;
    } while (gt_lexer_accept(&in->lexer, ","));
}

/* Blanks may stand between the words of a name. */
static gt_span take_operation(parser *in)
{
    gt_span name = gt_lexer_take(&in->lexer);
    if (!gt_token_is_name(name) && !gt_span_starts(name, "."))
        refuse_at(in, name, "no instruction where one is due");
    while (gt_token_is_name(name) && gt_span_starts(in->lexer.token, ".")) {
        gt_span word = gt_lexer_take(&in->lexer);
        name = gt_ir_format(in->ir, "%.*s%.*s", GT_SPAN(name), GT_SPAN(word));
    }
    return name;
}

/* A directive that has a label has that as its first operand, which has been added already. */
static void read_instruction(parser *in)
{
    gt_instruction model = {.is_predicated = gt_lexer_accept(&in->lexer, "@")};
    gt_operand predicate = model.is_predicated ? read_single(in, (gt_operand){0}) : (gt_operand){0};
    model.is = gt_operation_of(take_operation(in));
    bool takes_label = model.is.effect == GT_DIRECTIVE && model.is.op != GT_OP_pragma;
    if (takes_label != (in->count == 1) ||
        (model.is.op == GT_OP_unknown && *model.is.text.data == '.'))
        refuse_at(in, model.is.text, "a directive that does not belong there");
    read_operands(in, &model.is);
    expect(in, ";");
    model.count = in->count;
    add_operand(in, predicate);
    model.operands = in->operands;
    in->count = 0;
    const gt_instruction *added = gt_insert(&in->at, &model);
    GT_EACH_OPERAND (operand, added) {
        if (operand->kind != GT_LABEL)
            continue;
        label_use *use = GT_IR_NEW(in->ir, label_use, 1);
        *use = (label_use){in->label_uses, operand, in->scope};
        in->label_uses = use;
    }
}

static void read_label(parser *in, gt_span name)
{
    gt_span next = in->lexer.token;
    if (gt_span_is(next, ".branchtargets") || gt_span_starts(next, ".call")) {
        add_operand(in, gt_use(declare(in, name, &in->function->locals,
                                       (gt_symbol){.function = in->function})));
        read_instruction(in);
        return;
    }
    gt_meaning *meaning = gt_meaning_add(in->ir, &in->meanings, in->scope, name);
    if (meaning->label)
        refuse_at(in, name, "a label that is defined twice");
    meaning->label = in->at.previous ? gt_split(&in->at) : in->at.block;
}

static void open_scope(parser *in)
{
    gt_name_scope *scope = GT_IR_NEW(in->ir, gt_name_scope, 1);
    *scope = (gt_name_scope){in->scope, in->scope ? in->scope->depth + 1 : 0};
    if (scope->depth > MAX_DEPTH)
        refuse_at(in, in->lexer.token, "braces that are nested too deeply");
    in->scope = scope;
}

static void read_statement(parser *in)
{
    gt_lexer *lexer = &in->lexer, after = *lexer;
    gt_span first = gt_lexer_take(&after);
    if (gt_span_is(first, ".loc")) {
        gt_lexer_skip_location(lexer);
    } else if (gt_lexer_accept(lexer, "{")) {
        open_scope(in);
    } else if (in->scope->outer && gt_lexer_accept(lexer, "}")) {
        in->scope = in->scope->outer;
    } else if (gt_ptx_space_of(first)) {
        read_declaration(in);
    } else if (gt_token_is_name(first) && gt_lexer_accept(&after, ":")) {
        *lexer = after;
        read_label(in, first);
    } else if (!gt_lexer_accept(lexer, ";")) {
        read_instruction(in);
    }
}

static void resolve_label(parser *in, const label_use *use)
{
    for (const gt_name_scope *scope = use->scope; scope; scope = scope->outer) {
        const gt_meaning *found = gt_meaning_in(&in->meanings, scope, use->operand->text);
        if (found && (use->operand->block = found->label))
            return;
    }
    refuse_at(in, use->operand->text, "a label that is not defined");
}

/* ---- Functions ---- */

static void read_head(parser *in)
{
    gt_ir_function *function = in->function;
    const gt_ptx_function *declared = function->declared;
    for (size_t i = 0; i < declared->result_count + declared->parameter_count; i++) {
        bool is_result = i < declared->result_count;
        const gt_ptx_variable *variable =
            is_result ? &declared->results[i] : &declared->parameters[i - declared->result_count];
        declare(in, variable->name, is_result ? &function->results : &function->parameters,
                model_of(variable, GT_PARAMETER, function));
    }
    for (gt_lexer lexer = gt_lexer_of(declared->directives); lexer.token.size;) {
        gt_span name = gt_lexer_take(&lexer);
        const char *rest = lexer.token.data;
        while (lexer.token.size && !gt_span_starts(lexer.token, "."))
            gt_lexer_take(&lexer);
        gt_add_directive(in->ir, function, name, up_to(rest, lexer.token));
    }
}

static void read_function(parser *in, gt_ir_function *function)
{
    in->function = function;
    in->scope = NULL;
    in->label_uses = NULL;
    in->lexer = gt_lexer_of(function->declared->body);
    open_scope(in);
    read_head(in);
    if (!function->declared->body.data)
        return;
    in->at = gt_at_entry(in->ir, function);
    while (in->lexer.token.size)
        read_statement(in);
    GT_EACH (use, in->label_uses)
        resolve_label(in, use);
}

void gt_ir_parse(gt_ir *ir, const gt_ptx_function *functions, size_t count)
{
    parser in = {.ir = ir, .operands = GT_IR_NEW(ir, gt_operand, 16), .room = 16};
    for (size_t i = 0; i < count; i++)
        module_symbol(&in, functions[i].name);
    GT_EACH (function, ir->functions)
        read_function(&in, function);
    gt_ir_verify(ir);
}
