/* Writes the IR as PTX. What a function declares is named by its number. */
#include "ptx/ir.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct printer {
    const gt_ir *ir;
    FILE *out;
    char *text;
    size_t size;
    bool *is_target; /* for each block */
} printer;

static void put(printer *p, const char *text)
{
    fputs_unlocked(text, p->out);
}

static void put_span(printer *p, gt_span text)
{
    if (text.size)
        fwrite_unlocked(text.data, 1, text.size, p->out);
}

static void put_name(printer *p, const gt_symbol *symbol)
{
    if (symbol->name.size)
        put_span(p, symbol->name);
    else
        fprintf(p->out, "%s" GT_NAME_PREFIX "%" PRIu32, symbol->space == GT_PTX_REG ? "%" : "",
                symbol->id);
}

static void put_declaration(printer *p, const gt_symbol *symbol)
{
    put_span(p, symbol->before);
    put(p, " ");
    put_name(p, symbol);
    put_span(p, symbol->after);
}

static void put_declarations(printer *p, const gt_symbols *symbols)
{
    GT_EACH (symbol, symbols->first) {
        if (!symbol->before.size)
            continue;
        put_declaration(p, symbol);
        put(p, ";\n");
    }
}

static void put_value(printer *p, const gt_operand *operand)
{
    static const char *const indices[] = {"%tid", "%ctaid", "%ntid", "%nctaid"};
    put(p, (char[]){operand->sign, '\0'});
    if (gt_symbol_of(operand)) {
        put_name(p, operand->symbol);
        put_span(p, operand->text);
        if (operand->number)
            fprintf(p->out, "+%" PRId64, operand->number);
    } else if (operand->kind == GT_LABEL) {
        fprintf(p->out, "$" GT_NAME_PREFIX "%" PRIu32, operand->block->id);
    } else if (operand->kind == GT_INDEX) {
        fprintf(p->out, "%s.%c", indices[operand->number / 3], "xyz"[operand->number % 3]);
    } else if (operand->kind == GT_INTEGER && !operand->text.size) {
        fprintf(p->out, "%" PRId64, operand->number);
    } else {
        put_span(p, operand->text);
    }
}

/* The punctuation between two operands. Either may be NULL. */
static void put_between(printer *p, const gt_operand *left, const gt_operand *right)
{
    bool are_together = left && right && left->position == right->position;
    bool share_bracket = are_together && left->bracket == right->bracket;
    if (left && left->bracket && !share_bracket)
        put(p, left->bracket == '{' ? "}" : ")");
    if (left && left->in_address && !are_together)
        put(p, "]");
    if (right)
        put(p, !left ? " " : right->after_bar ? "|" : ", ");
    if (right && right->in_address && !are_together)
        put(p, "[");
    if (right && !share_bracket)
        put(p, (char[]){right->bracket, '\0'});
}

static void put_instruction(printer *p, const gt_instruction *instruction)
{
    const gt_operand *first = instruction->operands, *end = first + instruction->count;
    put(p, "\t");
    if (instruction->is_predicated) {
        put(p, "@");
        put_value(p, end);
        put(p, " ");
    }
    if (instruction->is.effect == GT_DIRECTIVE && instruction->is.op != GT_OP_pragma) {
        put_value(p, first++);
        put(p, ": ");
    }
    put_span(p, instruction->is.text);
    for (const gt_operand *operand = first; operand <= end; operand++) {
        put_between(p, operand > first ? operand - 1 : NULL, operand < end ? operand : NULL);
        if (operand < end)
            put_value(p, operand);
    }
    put(p, ";\n");
}

static void put_body(printer *p, const gt_ir_function *function)
{
    GT_EACH_INSTRUCTION (instruction, function)
        GT_EACH_OPERAND (operand, instruction)
            if (operand->kind == GT_LABEL)
                p->is_target[operand->block->id] = true;
    put(p, "\n");
    put_declarations(p, &function->locals);
    GT_EACH (block, function->blocks) {
        if (p->is_target[block->id])
            fprintf(p->out, "$" GT_NAME_PREFIX "%" PRIu32 ":\n", block->id);
        GT_EACH (instruction, block->first)
            put_instruction(p, instruction);
    }
}

static void put_parameters(printer *p, const gt_symbols *symbols)
{
    put(p, "(");
    GT_EACH (symbol, symbols->first) {
        put_declaration(p, symbol);
        put(p, symbol->next ? ",\n\t" : "");
    }
    put(p, ")\n");
}

static void put_head(printer *p, const gt_ir_function *function)
{
    put(p, function->declared->kernel ? ".visible .entry "
           : function->blocks         ? ".func "
                                      : ".extern .func ");
    if (function->results.count)
        put_parameters(p, &function->results);
    put_name(p, function->symbol);
    put_parameters(p, &function->parameters);
    GT_EACH (directive, function->directives)
        fprintf(p->out, "%.*s %.*s\n", GT_SPAN(directive->name), GT_SPAN(directive->rest));
}

/* Nothing may give up from here until `finish`. */
static void start(gt_ir *ir, printer *p)
{
    *p = (printer){.ir = ir, .is_target = GT_IR_NEW(ir, bool, ir->block_count)};
    if (!(p->out = open_memstream(&p->text, &p->size)))
        gt_ir_give_up(ir, gt_no_memory());
}

static const char *finish(printer *p)
{
    bool is_whole = !ferror(p->out);
    is_whole = fclose(p->out) == 0 && is_whole && p->text;
    const char *kept = is_whole ? gt_heap_copy(p->ir->heap, p->text, p->size + 1, 1) : NULL;
    free(p->text);
    if (!kept)
        gt_ir_give_up(p->ir, gt_no_memory());
    return kept;
}

const char *gt_ir_print(gt_ir *ir)
{
    printer p;
    start(ir, &p);
    gt_span target = ir->target.size ? ir->target : ir->module->target;
    fprintf(p.out, ".version %.*s\n.target %.*s\n.address_size %u\n", GT_SPAN(ir->module->version),
            GT_SPAN(target), ir->module->address_bits);
    put_declarations(&p, &ir->variables);
    GT_EACH (function, ir->functions) {
        if (function->declared->kernel)
            continue;
        put_head(&p, function);
        put(&p, ";\n");
    }
    GT_EACH (function, ir->functions) {
        if (!function->blocks)
            continue;
        put_head(&p, function);
        put(&p, "{");
        put_body(&p, function);
        put(&p, "}\n");
    }
    return finish(&p);
}

static int by_place(const void *first, const void *second)
{
    const char *a = (*(gt_ir_function *const *)first)->declared->body.data;
    const char *b = (*(gt_ir_function *const *)second)->declared->body.data;
    return (a > b) - (a < b);
}

const char *gt_ir_print_in_place(gt_ir *ir)
{
    gt_ir_function **bodies = GT_IR_NEW(ir, gt_ir_function *, ir->module->function_count);
    size_t count = 0;
    GT_EACH (function, ir->functions)
        if (function->blocks)
            bodies[count++] = function;
    qsort(bodies, count, sizeof(gt_ir_function *), by_place);
    printer p;
    start(ir, &p);
    gt_span rest = ir->module->text;
    for (size_t i = 0; i < count; i++) {
        gt_span body = bodies[i]->declared->body,
                before = {rest.data, (size_t)(body.data - rest.data)};
        put_span(&p, before);
        put_body(&p, bodies[i]);
        rest = gt_span_after(rest, before.size + body.size);
    }
    put_span(&p, rest);
    return finish(&p);
}
