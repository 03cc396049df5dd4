/* Computes the original thread's index registers from the real ones.
 *
 * In the same block they are the real ones. A reshaped variant sees its grid and its blocks as one
 * box of positions, and any block may cover that. A looped one may cover only a part, and each of
 * its threads then runs several original ones in turn. */
#include "ptx/division.h"
#include "ptx/passes/common.h"

/* A position plus a whole covering grid must fit in 32 bits. Past this, positions have 64. */
#define MAX_NARROW_EXTENT ((UINT64_C(1) << 31) - 1024)

/* One dimension of a reshaped variant. */
typedef struct side {
    int d;
    unsigned bits;
    bool loops;
    gt_operand real_block, real_size, first, end;
    gt_ir_block *loop;
} side;

static uint64_t levels(const gt_occasion *occasion, const gt_recipe *recipe)
{
    (void)recipe;
    return 1U << GT_SAME_BLOCK |
           (unsigned)(occasion->kernel->reshape != GT_RESHAPE_NONE) << GT_RESHAPED |
           (unsigned)occasion->kernel->loops << GT_LOOPED;
}

static int index_of(const gt_operand *operand, const void *user)
{
    (void)user;
    return operand->kind == GT_INDEX ? (int)operand->number : -1;
}

/* A condition that held for a whole warp may no longer. */
static void drop_uniformity(gt_ir *ir)
{
    GT_EACH (function, ir->functions)
        GT_EACH_INSTRUCTION (instruction, function)
            if (gt_has(instruction, GT_MOD(uni)) &&
                (instruction->is_predicated || instruction->is.op == GT_OP_brx))
                gt_replace_modifier(ir, instruction, ".uni", "");
}

static void set_sizes(gt_rewrite *variant, gt_cursor *at, int d, bool is_flat)
{
    GT_EMIT(at, "mov.u32", 0, variant->indices[GT_NTID + d],
            gt_integer(variant->contract->block[d]));
    GT_EMIT(at, is_flat ? "mov.u32" : "ld.param.u32", 0, variant->indices[GT_NCTAID + d],
            is_flat ? gt_integer(1) : gt_memory_at(variant->grid, 4 * (int64_t)d));
}

static void keep_block(gt_rewrite *variant, gt_cursor *at)
{
    for (int d = 0; d < 3; d++) {
        set_sizes(variant, at, d, false);
        GT_EMIT(at, "mov.u32", 0, variant->indices[GT_TID + d], gt_index_register(GT_TID + d));
        variant->reads_block[d] = GT_EMIT(at, "mov.u32", 0, variant->indices[GT_CTAID + d],
                                          gt_index_register(GT_CTAID + d));
    }
}

/* Threads beyond the original grid leave at once. */
static void find_first(gt_rewrite *variant, gt_cursor *at, side *s)
{
    uint32_t known = variant->recipe->block[s->d];
    s->real_size = known ? GT_COMPUTE(at, "mov.u#", s->bits, gt_integer(known))
                         : GT_COMPUTE(at, "cvt.u#.u32", s->bits, gt_index_register(GT_NTID + s->d));
    s->real_block = GT_COMPUTE(at, "cvt.u#.u32", s->bits, gt_index_register(GT_CTAID + s->d));
    variant->reads_block[s->d] = at->previous;
    gt_operand thread = GT_COMPUTE(at, "cvt.u#.u32", s->bits, gt_index_register(GT_TID + s->d));
    uint32_t part = variant->occasion->part[s->d];
    gt_operand blocks =
        part ? GT_COMPUTE(at, "mov.u#", s->bits, gt_integer(part))
             : GT_COMPUTE(at, "cvt.u#.u32", s->bits, variant->indices[GT_NCTAID + s->d]);
    s->first = GT_COMPUTE(at, "mad.lo.u#", s->bits, s->real_block, s->real_size, thread);
    s->end =
        GT_COMPUTE(at, "mul.lo.u#", s->bits, blocks, gt_integer(variant->contract->block[s->d]));
    gt_emit_return_if(at, "setp.ge.u#", s->bits, s->first, s->end);
}

static void set_index(gt_cursor *at, const side *s, gt_operand index, gt_operand dividend,
                      uint32_t divisor, bool remainder)
{
    gt_operand value = gt_emit_division(
        at, (gt_division){s->bits, divisor, GT_DIVIDEND_SMALL, remainder}, dividend);
    GT_EMIT(at, "cvt.u32.u#", s->bits, index, value);
}

static void set_indices(gt_rewrite *variant, gt_cursor *at, side *s)
{
    gt_operand position = variant->positions[s->d] = GT_COMPUTE(at, "mov.u#", s->bits, s->first);
    if (s->loops) {
        s->loop = gt_split(at);
        GT_EMIT(at, ".pragma", 0, {GT_LITERAL, .text = gt_span_of("\"nounroll\"")});
    }
    /* Where a real block lies within one original block, ptxas can then see that all its threads
     * have the same block index. */
    uint32_t size = variant->contract->block[s->d], real = variant->recipe->block[s->d];
    bool is_within = real && size % real == 0 && s->real_block.kind && !s->loops;
    set_index(at, s, variant->indices[GT_CTAID + s->d], is_within ? s->real_block : position,
              is_within ? size / real : size, false);
    set_index(at, s, variant->indices[GT_TID + s->d], position, size, true);
}

static void step(gt_rewrite *variant, gt_cursor *at, const side *s)
{
    gt_operand position = variant->positions[s->d];
    gt_operand blocks = GT_COMPUTE(at, "cvt.u#.u32", s->bits, gt_index_register(GT_NCTAID + s->d));
    GT_EMIT(at, "mad.lo.u#", s->bits, position, blocks, s->real_size, position);
    gt_operand goes_on = GT_COMPUTE(at, "setp.lt.u#", s->bits, position, s->end);
    gt_set_predicate(at->ir, GT_EMIT(at, "bra", 0, gt_label(s->loop)), goes_on);
}

static void reshape(gt_rewrite *variant, gt_cursor *at, gt_cursor *end)
{
    gt_contract *contract = variant->contract;
    uint32_t most_narrow = (uint32_t)(MAX_NARROW_EXTENT / contract->block[0]);
    bool is_wide = variant->occasion->grid[0] > most_narrow;
    contract->most_grid[0] = is_wide ? contract->most_grid[0] : most_narrow;
    memcpy(contract->real_block, variant->recipe->block, sizeof contract->real_block);
    side sides[3];
    for (int d = 0; d < 3; d++) {
        bool is_flat = d >= (int)contract->dimensions;
        sides[d] = (side){.d = d,
                          .bits = is_wide && d == 0 ? 64 : 32,
                          .loops = contract->loops && d < 2 && !is_flat,
                          .first = gt_integer(0)};
        set_sizes(variant, at, d, is_flat);
        if (is_flat)
            contract->most_grid[d] = 1;
        else
            find_first(variant, at, &sides[d]);
    }
    for (int d = 2; d >= 0; d--)
        set_indices(variant, at, &sides[d]);
    for (int d = 0; d < 2 && sides[d].loops; d++)
        step(variant, end, &sides[d]);
}

static void set_bounds(gt_rewrite *variant)
{
    const uint32_t *block = variant->contract->real_block;
    gt_drop_directive(variant->kernel, ".maxntid");
    gt_drop_directive(variant->kernel, ".reqntid");
    if (gt_recipe_reshapes(variant->recipe))
        gt_drop_residency(variant->kernel);
    if (block[0])
        gt_add_directive(variant->ir, variant->kernel, gt_span_of(".reqntid"),
                         gt_ir_format(variant->ir, "%u, %u, %u", block[0], block[1], block[2]));
}

static void rewrite(gt_rewrite *variant, unsigned level)
{
    gt_ir *ir = variant->ir;
    const gt_occasion *occasion = variant->occasion;
    const uint32_t *real = variant->recipe->block;
    if (!(levels(occasion, variant->recipe) >> level & 1) ||
        (real[0] && !gt_derive_allows_block(occasion->kernel, occasion->block, real)))
        gt_ir_fail(ir, GRIDTUNE_ERROR_ILLEGAL, "%s", occasion->kernel->reason);
    for (int i = 0; i < GT_INDEX_REGISTERS; i++)
        variant->indices[i] = gt_new_register(ir, variant->kernel, 32);
    gt_provide(ir, variant->indices, GT_INDEX_REGISTERS, index_of, NULL);
    drop_uniformity(ir);

    gt_cursor end = gt_at_end(ir, variant->kernel);
    if ((variant->contract->loops = level == GT_LOOPED))
        gt_redirect_returns(ir, variant->kernel, end.block);
    gt_cursor at = gt_at_entry(ir, variant->kernel);
    if (level == GT_SAME_BLOCK)
        keep_block(variant, &at);
    else
        reshape(variant, &at, &end);
    gt_emit(&end, "ret", 0, NULL, 0);
    set_bounds(variant);
}

static const char *const words[] = {"original", "same_block", "reshaped", "looped"};

const gt_pass gt_code_pass = {"code", levels, GT_COUNT(words), words, .rewrite = rewrite};
