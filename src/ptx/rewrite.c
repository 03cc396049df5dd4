/* Writes a variant. The kernel's statements are copied, with ordinary registers in place of the
 * index registers and of the module's variables. Callees get those as further arguments. */
#include "ptx/derive.h"

#include "ptx/coarsen.h"
#include "ptx/fold.h"
#include "ptx/instructions.h"
#include "ptx/kernel.h"
#include "ptx/positions.h"
#include "ptx/token.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_SIDE = 1024, MAX_PARTS = 16, OVERLAP_ARCH = 90 };

typedef struct writer {
    gt_text out;
    const gt_derivable *derivable;
    const gt_ptx_kernel *kernel;
    const gt_derive_request *request;
    const gt_fold *folds;
} writer;

static void write_range(writer *w, const char *start, const char *end)
{
    gt_text_add(&w->out, "%.*s", (int)(end - start), start);
}

static const char *end_of(gt_span span)
{
    return span.data + span.size;
}

static void write_index_register(writer *w, int index)
{
    gt_text_add(&w->out, "%%__gt_%s_%c", gt_index_names[index / 3], "xyz"[index % 3]);
}

/* What a callee needs, as parameters if `declared` and otherwise as arguments. */
static void write_needs(writer *w, unsigned needs, bool declared, const char *separator)
{
    for (int index = 0; index < GT_INDEX_COUNT; index++) {
        if (!(needs >> index & 1))
            continue;
        gt_text_add(&w->out, "%s%s", separator, declared ? ".reg .b32 " : "");
        write_index_register(w, index);
        separator = ", ";
    }
    for (size_t i = 0; needs & GT_NEEDS_VARIABLES && i < w->derivable->variable_count; i++) {
        gt_text_add(&w->out, "%s%s%%__gt_address_%zu", separator, declared ? ".reg .b64 " : "", i);
        separator = ", ";
    }
}

static void write_operation(writer *w, const gt_ptx_statement *statement, bool in_kernel)
{
    gt_span head = statement->head->text;
    const char *constant = gt_ptx_modifier(statement, ".const");
    const char *uniform = gt_ptx_modifier(statement, ".uni");
    if (in_kernel && w->request->loop &&
        (gt_ptx_does(statement, "ret") || gt_ptx_does(statement, "exit"))) {
        gt_text_add(&w->out, "bra " GT_NEXT_THREAD);
    } else if (constant) {
        /* Another module's constants can only be read through their global addresses. */
        write_range(w, head.data, constant);
        gt_text_add(&w->out, gt_ptx_does(statement, "ld") ? ".global.nc" : ".global");
        write_range(w, constant + strlen(".const"), end_of(head));
    } else if (uniform && (statement->guard || gt_ptx_does(statement, "brx"))) {
        /* A condition that held for a whole warp may no longer. */
        write_range(w, head.data, uniform);
        write_range(w, uniform + strlen(".uni"), end_of(head));
    } else {
        write_range(w, head.data, end_of(head));
    }
}

/* From the end of the head to `end`. */
static void write_operands(writer *w, const gt_ptx_statement *statement, const gt_ptx_token *end)
{
    const char *written = end_of(statement->head->text);
    for (const gt_ptx_token *token = statement->operands; token < end; token++) {
        int index = gt_index_register(token);
        bool variable = token->name && token->name->kind == GT_NAME_VARIABLE;
        size_t address = variable ? w->kernel->uses[token->name->index].address : 0;
        if (index < 0 && !address)
            continue;
        write_range(w, written, token->text.data);
        if (address)
            gt_text_add(&w->out, "%%__gt_address_%zu", address - 1);
        else
            write_index_register(w, index);
        written = end_of(token->text);
    }
    write_range(w, written, end->text.data);
}

static void write_instruction(writer *w, const gt_ptx_statement *statement, bool in_kernel)
{
    const gt_ptx_token *end = statement->operands + statement->operand_count;
    unsigned needs = gt_ptx_does(statement, "call")
                         ? w->kernel->needs[gt_call_target(statement)->name->index]
                         : 0;
    bool listed = needs && gt_token_is(end[-1].text, ')');
    gt_text_add(&w->out, "\t");
    write_range(w, statement->text.data, statement->head->text.data);
    write_operation(w, statement, in_kernel);
    write_operands(w, statement, end - listed);
    if (needs)
        write_needs(w, needs, false, !listed ? ", (" : gt_token_is(end[-2].text, '(') ? "" : ", ");
    gt_text_add(&w->out, needs ? ");\n" : ";\n");
}

/* Overwrites what a load has read, and ptxas drops the load. The argument is still passed, so a
 * load that is left as it is gives the same value. */
static void write_constants(writer *w, const gt_parameter_load *load)
{
    for (size_t i = 0; i < load->count; i++) {
        const gt_ptx_token *result = &load->results[2 * i];
        uint64_t bits;
        if (gt_loads_constant(w->request, load, i, &bits))
            gt_text_add(&w->out, "\tmov.b%u %.*s, 0x%" PRIx64 ";\n", result->name->bits,
                        GT_SPAN(result->text), bits);
    }
}

static void write_folded(writer *w, const gt_ptx_statement *statement, const gt_fold *fold)
{
    const gt_ptx_token *result = statement->operands;
    if (fold->kind == GT_FOLD_DIVISION)
        gt_write_division(&w->out, fold->division, result->text, result[2].text);
    else
        gt_text_add(&w->out, "\tcvt.u%u.u%u %.*s, %%__gt_position_%c;\n", result->name->bits,
                    gt_position_bits(w->request, fold->dimension), GT_SPAN(result->text),
                    "xyz"[fold->dimension]);
}

static void write_statements(writer *w, const gt_ptx_body *body)
{
    bool in_kernel = body->function->kernel;
    for (size_t i = 0; i < body->statement_count; i++) {
        const gt_ptx_statement *statement = &body->statements[i];
        gt_parameter_load load;
        if (in_kernel && w->folds[i].kind != GT_FOLD_NONE)
            write_folded(w, statement, &w->folds[i]);
        else if (statement->kind == GT_STATEMENT_INSTRUCTION)
            write_instruction(w, statement, in_kernel);
        else
            gt_text_add(&w->out, "%.*s\n", GT_SPAN(statement->text));
        if (in_kernel && !statement->guard && gt_loads_parameter(body->function, statement, &load))
            write_constants(w, &load);
    }
}

static void write_parameters(writer *w, const gt_ptx_variable *parameters, size_t count)
{
    for (size_t i = 0; i < count; i++)
        gt_text_add(&w->out, "%s%.*s", i ? ",\n\t" : "\n\t", GT_SPAN(parameters[i].text));
}

static void write_callee_head(writer *w, const gt_ptx_function *callee)
{
    gt_text_add(&w->out, callee->result_count ? ".func (" : ".func ");
    write_parameters(w, callee->results, callee->result_count);
    gt_text_add(&w->out, "%s%.*s(", callee->result_count ? ") " : "", GT_SPAN(callee->name));
    write_parameters(w, callee->parameters, callee->parameter_count);
    write_needs(w, w->kernel->needs[callee - w->kernel->module->functions], true,
                callee->parameter_count ? ", " : "");
    gt_text_add(&w->out, ")\n%.*s", GT_SPAN(callee->directives));
}

static bool keeps_directive(const gt_derive_request *request, gt_span word)
{
    bool has_other_needs = request->min_blocks || gt_derive_parts(request) > 1;
    if (gt_span_is(word, ".maxntid") || gt_span_is(word, ".reqntid"))
        return false;
    if (gt_span_is(word, ".minnctapersm") || gt_span_is(word, ".maxnctapersm"))
        return !request->reshape && !has_other_needs;
    return !gt_span_is(word, ".maxnreg") || !has_other_needs;
}

static void write_directives(writer *w, const gt_ptx_function *kernel)
{
    const gt_derive_request *request = w->request;
    const uint32_t *block = request->reshape ? request->real_block : request->block;
    bool kept = false;
    for (gt_lexer lexer = gt_lexer_of(kernel->directives); lexer.token.size;) {
        gt_span word = gt_lexer_take(&lexer);
        if (gt_span_starts(word, "."))
            kept = keeps_directive(request, word);
        if (kept)
            gt_text_add(&w->out, "%.*s ", GT_SPAN(word));
    }
    if (block[0])
        gt_text_add(&w->out, "\n.reqntid %u, %u, %u", block[0], block[1], block[2]);
    else if (request->max_threads)
        gt_text_add(&w->out, "\n.maxntid %u, 1, 1", request->max_threads);
    if (request->min_blocks)
        gt_text_add(&w->out, "\n.minnctapersm %u", request->min_blocks);
}

static void write_kernel(writer *w, const gt_ptx_body *body)
{
    const gt_ptx_function *kernel = body->function;
    size_t addresses = w->derivable->variable_count;
    gt_text_add(&w->out, ".visible .entry %.*s(", GT_SPAN(kernel->name));
    write_parameters(w, kernel->parameters, kernel->parameter_count);
    gt_text_add(&w->out, "%s\n\t.param .align 4 .b8 __gt_grid[12]",
                kernel->parameter_count ? "," : "");
    if (addresses)
        gt_text_add(&w->out, ",\n\t.param .align 8 .b8 __gt_addresses[%zu]", 8 * addresses);
    gt_text_add(&w->out, ")\n");
    write_directives(w, kernel);
    gt_text_add(&w->out, "\n{\n");
    for (size_t i = 0; i < addresses; i++)
        gt_text_add(&w->out,
                    "\t.reg .b64 %%__gt_address_%zu;\n"
                    "\tld.param.u64 %%__gt_address_%zu, [__gt_addresses+%zu];\n",
                    i, i, 8 * i);
    gt_write_prologue(&w->out, w->request);
    write_statements(w, body);
    gt_write_epilogue(&w->out, w->request);
    gt_text_add(&w->out, "}\n");
}

static void write_module(writer *w)
{
    const gt_ptx_kernel *kernel = w->kernel;
    const gt_ptx_module *module = kernel->module;
    gt_span target =
        w->request->overlaps && module->arch < OVERLAP_ARCH ? gt_span_of("sm_90") : module->target;
    gt_text_add(&w->out, ".version %.*s\n.target %.*s\n.address_size 64\n",
                GT_SPAN(module->version), GT_SPAN(target));
    for (size_t i = 0; i < module->variable_count; i++) {
        if (kernel->uses[i].copied)
            gt_text_add(&w->out, "%.*s;\n", GT_SPAN(module->variables[i].text));
    }
    for (size_t i = 1; i < kernel->body_count; i++) {
        write_callee_head(w, kernel->bodies[i].function);
        gt_text_add(&w->out, ";\n");
    }
    for (size_t i = 1; i < kernel->body_count; i++) {
        write_callee_head(w, kernel->bodies[i].function);
        gt_text_add(&w->out, "{\n");
        write_statements(w, &kernel->bodies[i]);
        gt_text_add(&w->out, "}\n");
    }
    write_kernel(w, kernel->bodies);
}

static bool is_given(const uint32_t sides[3])
{
    return sides[0] && sides[1] && sides[2];
}

static bool is_block(const uint32_t sides[3])
{
    return is_given(sides) && sides[0] <= MAX_SIDE && sides[1] <= MAX_SIDE && sides[2] <= MAX_SIDE;
}

static bool is_absent(const uint32_t sides[3])
{
    return !sides[0] && !sides[1] && !sides[2];
}

static bool has_valid_parts(const gt_derive_request *request)
{
    int sides = 0;
    for (int d = 0; d < 3; d++) {
        if (request->coarsen[d] > 1 && (request->loop || request->coarsen[d] > MAX_PARTS ||
                                        (request->reshape && d >= request->dimensions)))
            return false;
        sides += request->coarsen[d] > 1;
    }
    return sides <= 1;
}

static bool is_consistent(const gt_derive_request *request)
{
    static const uint32_t one[3] = {1, 1, 1};
    const uint32_t *grid = is_absent(request->grid) ? one : request->grid;
    const uint32_t *real = request->real_block;
    if (!is_block(request->block) || !is_given(grid) || !has_valid_parts(request) ||
        !gt_derive_serves(request, grid, request->block))
        return false;
    if (!request->reshape)
        return !request->loop;
    if (is_absent(real))
        return request->dimensions <= 3 && (request->max_threads || !request->min_blocks);
    return request->dimensions <= 3 && is_block(real) &&
           gt_derive_request_for(one, real).dimensions <= request->dimensions;
}

static gridtune_status check_request(const gt_derivable *derivable,
                                     const gt_derive_request *request)
{
    if (!is_consistent(request))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "the request for a variant contradicts itself");
    if (!derivable->allowed || (request->loop && !derivable->loops) ||
        (request->reshape && derivable->reshape == GT_RESHAPE_NONE) ||
        (request->reshape && request->real_block[0] &&
         !gt_derive_allows_block(derivable, request->block, request->real_block)))
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "the kernel %s", derivable->reason);
    if (gt_derive_parts(request) > 1 && !derivable->coarsens)
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "the kernel cannot be coarsened");
    if (request->overlaps && !derivable->can_overlap)
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "the kernel's PTX is too old to overlap");
    return GRIDTUNE_OK;
}

gridtune_status gt_derive_write(const gt_derivable *derivable, const gt_derive_request *request,
                                char **ptx)
{
    *ptx = NULL;
    GT_TRY(check_request(derivable, request));
    gt_heap heap = {0};
    writer w = {gt_text_in(NULL, 0), derivable, derivable->kernel, request,
                gt_find_folds(&heap, derivable->kernel->bodies, request)};
    if (w.folds) {
        write_module(&w);
        *ptx = malloc(w.out.length + 1);
    }
    if (*ptx) {
        w.out = gt_text_in(*ptx, w.out.length + 1);
        write_module(&w);
    }
    gt_heap_free(&heap);
    if (!*ptx)
        return gt_no_memory();
    return gt_derive_parts(request) > 1
               ? gt_coarsen(request, derivable->kernel->bodies->function->name, ptx)
               : GRIDTUNE_OK;
}
