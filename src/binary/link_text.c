#include "binary/link_text.h"

#include "base/text.h"
#include "binary/symbols.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct writer {
    gt_text text;
    const gt_link_piece **pieces; /* as in their files, since that order decides layouts */
    size_t count;
} writer;

bool gt_link_is_copied(const gt_ptx_variable *variable)
{
    return variable->space == GT_PTX_SHARED ||
           (variable->space == GT_PTX_GLOBAL && gt_is_compiler_data(variable->name));
}

bool gt_link_is_visible(const gt_ptx_variable *variable)
{
    return variable->external || gt_span_starts(variable->text, ".visible") ||
           gt_span_starts(variable->text, ".weak") || gt_span_starts(variable->text, ".common");
}

gt_span gt_link_take_name(gt_lexer *lexer)
{
    gt_span token = gt_lexer_take(lexer);
    bool is_name = gt_token_is_name(token) && !memchr(token.data, '.', token.size);
    return (gt_span){token.data, is_name ? token.size : 0};
}

static gt_span name_of(const gt_link_piece *piece)
{
    return piece->function ? piece->function->name : piece->variable->name;
}

static bool is_renamed(const gt_link_piece *piece)
{
    return piece->is_private && piece->file;
}

static void put_span(writer *out, const char *start, const char *end)
{
    gt_text_add(&out->text, "%.*s", (int)(end - start), start);
}

static void put_suffix(writer *out, const gt_link_piece *piece)
{
    if (piece && is_renamed(piece))
        gt_text_add(&out->text, GT_FILE_SUFFIX "%zu", piece->file);
}

static void put_name(writer *out, const gt_link_piece *piece)
{
    gt_text_add(&out->text, "%.*s", GT_SPAN(name_of(piece)));
    put_suffix(out, piece);
}

/* ---- Declarations ---- */

/* What is looked up by name is only a name and a size, whichever file defines it. */
static void put_variable(writer *out, const gt_link_piece *piece)
{
    const gt_ptx_variable *variable = piece->variable;
    const char *after = variable->name.data + variable->name.size,
               *end = variable->text.data + variable->text.size,
               *value = memchr(after, '=', (size_t)(end - after));
    bool is_dynamic = variable->space == GT_PTX_SHARED && !variable->size;
    if (variable->external && !is_dynamic && variable->space != GT_PTX_OTHER) {
        gt_text_add(&out->text, ".visible %s%s .align %zu .b8 %.*s[%zu];\n",
                    variable->space == GT_PTX_CONST    ? ".const"
                    : variable->space == GT_PTX_SHARED ? ".shared"
                                                       : ".global",
                    variable->managed ? " .attribute(.managed)" : "", variable->align,
                    GT_SPAN(variable->name), piece->size ? piece->size : 1);
        return;
    }
    gt_text_add(&out->text, "%.*s ", GT_SPAN(variable->type_text));
    put_name(out, piece);
    put_span(out, after, value && variable->size && !gt_link_is_copied(variable) ? value : end);
    gt_text_put(&out->text, ";\n");
}

static void put_parameters(writer *out, const gt_ptx_variable *parameters, size_t count)
{
    gt_text_put(&out->text, "(");
    for (size_t i = 0; i < count; i++)
        gt_text_add(&out->text, "%s%.*s", i ? ", " : "", GT_SPAN(parameters[i].text));
    gt_text_put(&out->text, ") ");
}

static void put_head(writer *out, const gt_link_piece *piece, bool is_relocatable)
{
    const gt_ptx_function *function = piece->function;
    bool is_visible = function->kernel || (is_relocatable && !piece->is_private);
    gt_text_put(&out->text, !function->body.data ? ".extern " : is_visible ? ".visible " : "");
    gt_text_put(&out->text, function->kernel ? ".entry " : ".func ");
    if (function->result_count)
        put_parameters(out, function->results, function->result_count);
    put_name(out, piece);
    put_parameters(out, function->parameters, function->parameter_count);
    gt_text_add(&out->text, "%.*s", GT_SPAN(function->directives));
}

/* ---- Bodies ---- */

static const gt_link_piece *piece_named(const writer *out, size_t file, gt_span name)
{
    for (size_t i = 0; i < out->count; i++)
        if (out->pieces[i]->file == file && gt_span_equal(name_of(out->pieces[i]), name))
            return out->pieces[i];
    return NULL;
}

/* Most bodies have nothing to change. */
static void put_body(writer *out, const gt_link_piece *piece)
{
    gt_span body = piece->function->body;
    const char *from = body.data;
    bool has_lines = memmem(body.data, body.size, ".loc\t", strlen(".loc ")) ||
                     memmem(body.data, body.size, ".loc ", strlen(".loc "));
    for (gt_lexer lexer = gt_lexer_of(body); lexer.token.size && (has_lines || piece->file);) {
        if (gt_span_is(lexer.token, ".loc")) {
            put_span(out, from, lexer.token.data);
            gt_lexer_skip_location(&lexer);
            from = lexer.token.data;
            continue;
        }
        gt_span name = gt_link_take_name(&lexer);
        const gt_link_piece *named =
            name.size && piece->file ? piece_named(out, piece->file, name) : NULL;
        if (named && is_renamed(named)) {
            put_span(out, from, name.data + name.size);
            put_suffix(out, named);
            from = name.data + name.size;
        }
    }
    put_span(out, from, body.data + body.size);
}

/* ---- The module ---- */

static int compare_places(const void *a, const void *b)
{
    const gt_link_piece *first = *(const gt_link_piece *const *)a,
                        *second = *(const gt_link_piece *const *)b;
    if (first->file != second->file)
        return first->file < second->file ? -1 : 1;
    return (name_of(first).data > name_of(second).data) -
           (name_of(first).data < name_of(second).data);
}

static bool is_visible(const gt_link_piece *piece)
{
    return piece->function ? !piece->is_private : gt_link_is_visible(piece->variable);
}

/* Several files may declare one thing, of which a definition is kept. */
static gridtune_status add_once(writer *out, const gt_link_piece *piece)
{
    for (size_t i = 0; i < out->count && !is_renamed(piece); i++) {
        const gt_link_piece *known = out->pieces[i];
        if (is_renamed(known) || !gt_span_equal(name_of(known), name_of(piece)))
            continue;
        if (!is_visible(known) || !is_visible(piece) || !known->function != !piece->function)
            return gt_fail(GRIDTUNE_ERROR_INVALID, "uses two things named %.*s",
                           GT_SPAN(name_of(piece)));
        if (known->function ? !known->function->body.data : known->variable->external)
            out->pieces[i] = piece;
        return GRIDTUNE_OK;
    }
    out->pieces[out->count++] = piece;
    return GRIDTUNE_OK;
}

static void put_header(writer *out, const char *target)
{
    const gt_ptx_module *home = out->pieces[0]->module;
    char newest[16] = "", version[sizeof newest];
    for (size_t i = 0; i < out->count; i++) {
        snprintf(version, sizeof version, "%.*s", GT_SPAN(out->pieces[i]->module->version));
        if (strverscmp(version, newest) > 0)
            memcpy(newest, version, sizeof newest);
    }
    gt_text_add(&out->text, ".version %s\n.target %s%s\n.address_size %u\n", newest, target,
                home->debug ? ", debug" : "", home->address_bits);
}

static void put_pieces(writer *out, bool is_relocatable)
{
    for (size_t i = 0; i < out->count; i++) {
        const gt_link_piece *piece = out->pieces[i];
        if (piece->variable) {
            put_variable(out, piece);
        } else if (!piece->function->kernel || !piece->function->body.data) {
            put_head(out, piece, is_relocatable);
            gt_text_put(&out->text, ";\n");
        }
    }
    for (size_t i = 0; i < out->count; i++) {
        if (!out->pieces[i]->function || !out->pieces[i]->function->body.data)
            continue;
        put_head(out, out->pieces[i], is_relocatable);
        gt_text_put(&out->text, "{");
        put_body(out, out->pieces[i]);
        gt_text_put(&out->text, "}\n");
    }
}

gridtune_status gt_link_write(gt_heap *heap, const gt_link_piece *pieces, const char *target,
                              bool is_relocatable, const char **ptx)
{
    size_t most = 0;
    for (const gt_link_piece *piece = pieces; piece; piece = piece->next)
        most++;
    writer out = {gt_text_on(heap), gt_heap_array(heap, most, sizeof(gt_link_piece *)), 0};
    if (!out.pieces)
        return gt_no_memory();
    for (const gt_link_piece *piece = pieces; piece; piece = piece->next)
        GT_TRY(add_once(&out, piece));
    put_header(&out, target);
    qsort(out.pieces, out.count, sizeof(gt_link_piece *), compare_places);
    put_pieces(&out, is_relocatable);
    return (*ptx = gt_text_whole(&out.text)) ? GRIDTUNE_OK : gt_no_memory();
}
