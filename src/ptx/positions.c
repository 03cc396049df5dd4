#include "ptx/positions.h"

#include "ptx/divergence.h"
#include "ptx/division.h"

#include <stdio.h>

unsigned gt_position_bits(const gt_derive_request *request, int dimension)
{
    return request->wide && dimension == 0 ? 64 : 32;
}

/* Writes `lines` for one dimension, whose letter replaces each '#'. A '*' is the number of bits in
 * its positions, and a '?' is `number`. */
static void write_lines(gt_text *out, const gt_derive_request *request, int dimension,
                        const char *lines, uint32_t number)
{
    for (;;) {
        size_t plain = strcspn(lines, "#*?");
        gt_text_add(out, "%.*s", (int)plain, lines);
        lines += plain;
        if (!*lines)
            return;
        if (*lines == '#')
            gt_text_add(out, "%c", "xyz"[dimension]);
        else
            gt_text_add(out, "%u", *lines == '*' ? gt_position_bits(request, dimension) : number);
        lines++;
    }
}

static bool loops_in(const gt_derive_request *request, int dimension)
{
    return request->loop && dimension < 2 && dimension < request->dimensions;
}

static void write_sizes(gt_text *out, const gt_derive_request *request, int d)
{
    write_lines(out, request, d,
                "\t.reg .b32 %__gt_tid_#, %__gt_ctaid_#, %__gt_ntid_#, %__gt_nctaid_#;\n"
                "\tmov.u32 %__gt_ntid_#, ?;\n",
                request->block[d]);
    if (request->grid[0])
        write_lines(out, request, d, "\tmov.u32 %__gt_nctaid_#, ?;\n", request->grid[d]);
    else if (!request->reshape && request->coarsen[d] <= 1)
        write_lines(out, request, d, "\tmov.u32 %__gt_nctaid_#, %nctaid.#;\n", 0);
    else if (request->reshape && d >= request->dimensions)
        write_lines(out, request, d, "\tmov.u32 %__gt_nctaid_#, 1;\n", 0);
    else
        write_lines(out, request, d, "\tld.param.u32 %__gt_nctaid_#, [__gt_grid+?];\n",
                    4 * (uint32_t)d);
}

/* The real thread's first position. Threads beyond the original grid leave at once. */
static void write_first_position(gt_text *out, const gt_derive_request *request, int d)
{
    write_lines(out, request, d,
                "\t.reg .b* %__gt_first_#, %__gt_position_#, %__gt_end_#, %__gt_side_#;\n"
                "\t.reg .b* %__gt_block_#, %__gt_thread_#, %__gt_blocks_#;\n",
                0);
    if (d >= request->dimensions) {
        write_lines(out, request, d, "\tmov.u* %__gt_first_#, 0;\n", 0);
        return;
    }
    write_lines(out, request, d,
                request->real_block[0] ? "\tmov.u* %__gt_side_#, ?;\n"
                                       : "\tcvt.u*.u32 %__gt_side_#, %ntid.#;\n",
                request->real_block[d]);
    write_lines(out, request, d, "\tcvt.u*.u32 %__gt_block_#, %ctaid.#;\n", 0);
    if (request->coarsen[d] > 1)
        write_lines(out, request, d, "\tmad.lo.u* %__gt_block_#, %__gt_block_#, ?, " GT_PART ";\n",
                    request->coarsen[d]);
    write_lines(out, request, d,
                "\tcvt.u*.u32 %__gt_thread_#, %tid.#;\n"
                "\tmad.lo.u* %__gt_first_#, %__gt_block_#, %__gt_side_#, %__gt_thread_#;\n"
                "\tcvt.u*.u32 %__gt_end_#, %__gt_nctaid_#;\n"
                "\tmul.lo.u* %__gt_end_#, %__gt_end_#, ?;\n"
                "\tsetp.ge.u* %__gt_p_#, %__gt_first_#, %__gt_end_#;\n"
                "\t@%__gt_p_# ret;\n",
                request->block[d]);
}

/* Sets the index register `index` from the register `dividend`. */
static void write_index(gt_text *out, const gt_derive_request *request, int d, const char *index,
                        const char *dividend, gt_division division)
{
    char from[32];
    snprintf(from, sizeof from, "%%__gt_%s_%c", dividend, "xyz"[d]);
    division.bits = gt_position_bits(request, d);
    division.dividend = GT_DIVIDEND_SMALL;
    gt_text_add(out, "\t{\n\t.reg .b%u %%__gt_index;\n", division.bits);
    gt_write_division(out, division, gt_span_of("%__gt_index"), gt_span_of(from));
    gt_text_add(out, "\tcvt.u32.u%u %%__gt_%s_%c, %%__gt_index;\n\t}\n", division.bits, index,
                "xyz"[d]);
}

static void write_indices(gt_text *out, const gt_derive_request *request, int d)
{
    write_lines(out, request, d, "\tmov.u* %__gt_position_#, %__gt_first_#;\n", 0);
    if (loops_in(request, d))
        write_lines(out, request, d, "$__gt_loop_#:\n\t.pragma \"nounroll\";\n", 0);

    /* Where a real block lies within one original block, ptxas can then see that all its threads
     * have the same block index. */
    uint32_t side = request->block[d], real = request->real_block[d];
    if (real && side % real == 0 && d < request->dimensions && !loops_in(request, d))
        write_index(out, request, d, "ctaid", "block", (gt_division){.divisor = side / real});
    else
        write_index(out, request, d, "ctaid", "position", (gt_division){.divisor = side});
    write_index(out, request, d, "tid", "position",
                (gt_division){.divisor = side, .remainder = true});
}

/* The last real block may have parts beyond the original grid. */
static void write_own_indices(gt_text *out, const gt_derive_request *request, int d)
{
    uint32_t parts = request->coarsen[d];
    write_lines(out, request, d,
                "\tmov.u32 %__gt_tid_#, %tid.#;\n\tmov.u32 %__gt_ctaid_#, %ctaid.#;\n", 0);
    if (parts > 1)
        write_lines(out, request, d, "\tmad.lo.u32 %__gt_ctaid_#, %__gt_ctaid_#, ?, " GT_PART ";\n",
                    parts);
    if (parts > 1 && (!request->grid[d] || request->grid[d] % parts))
        write_lines(out, request, d,
                    "\tsetp.ge.u32 %__gt_p_#, %__gt_ctaid_#, %__gt_nctaid_#;\n\t@%__gt_p_# ret;\n",
                    0);
}

/* ptxas may move a read-only load up past the wait, but not past a loop. This one never repeats,
 * since no grid is empty. */
static void write_wait(gt_text *out)
{
    gt_text_add(out, "\t{\n\t.reg .b32 %%__gt_width;\n\t.reg .pred %%__gt_empty;\n"
                     "\tld.param.u32 %%__gt_width, [__gt_grid];\n"
                     "$__gt_wait:\n\tgriddepcontrol.wait;\n"
                     "\tsetp.eq.u32 %%__gt_empty, %%__gt_width, 0;\n"
                     "\tadd.u32 %%__gt_width, %%__gt_width, 1;\n"
                     "\t@%%__gt_empty bra $__gt_wait;\n\t}\n");
}

void gt_write_prologue(gt_text *out, const gt_derive_request *request)
{
    gt_text_add(out, "\t.reg .pred %%__gt_p_x, %%__gt_p_y, %%__gt_p_z;\n");
    if (request->overlaps)
        write_wait(out);
    for (int d = 0; d < 3; d++) {
        write_sizes(out, request, d);
        if (request->reshape)
            write_first_position(out, request, d);
        else
            write_own_indices(out, request, d);
    }
    for (int d = 2; request->reshape && d >= 0; d--)
        write_indices(out, request, d);
}

void gt_write_epilogue(gt_text *out, const gt_derive_request *request)
{
    if (request->loop)
        gt_text_add(out, GT_NEXT_THREAD ":\n");
    for (int d = 0; loops_in(request, d); d++)
        write_lines(
            out, request, d,
            "\tcvt.u*.u32 %__gt_blocks_#, %nctaid.#;\n"
            "\tmad.lo.u* %__gt_position_#, %__gt_blocks_#, %__gt_side_#, %__gt_position_#;\n"
            "\tsetp.lt.u* %__gt_p_#, %__gt_position_#, %__gt_end_#;\n"
            "\t@%__gt_p_# bra $__gt_loop_#;\n",
            0);
    gt_text_add(out, "\tret;\n");
}
