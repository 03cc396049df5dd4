/* Lets the GPU set the variant up while the kernel before it finishes: see gpu/overlap.h. */
#include "ptx/passes/common.h"

enum { FIRST_ARCH = 90 };

/* In a kernel that waits by itself, ptxas could move another of these above the wait than it has in
 * the original. */
static bool has_read_only_load(const gt_ir *ir)
{
    GT_EACH (function, ir->functions)
        GT_EACH_INSTRUCTION (instruction, function)
            if (gt_has(instruction, GT_MOD(nc)) || instruction->is.flags & GT_TEXTURE)
                return true;
    return false;
}

/* ptxas may move a read-only load up past the wait, but not past a loop. This one never repeats,
 * since no grid is empty. */
static void rewrite(gt_rewrite *variant, unsigned level)
{
    (void)level;
    gt_ir *ir = variant->ir;
    gt_contract *contract = variant->contract;
    const gt_derivable *kernel = variant->occasion->kernel;
    if (kernel->keeps_launch)
        contract->attributes =
            GT_SAME_LAUNCH |
            (has_read_only_load(ir) || contract->copies_constants ? 0 : GT_OWN_OVERLAP);
    contract->overlaps =
        variant->occasion->overlaps && !kernel->keeps_launch && !contract->copies_constants;
    if (!contract->overlaps)
        return;
    if (ir->module->arch < FIRST_ARCH)
        ir->target = gt_span_of("sm_90");
    gt_cursor at = gt_at_entry(ir, variant->kernel);
    gt_operand width = GT_COMPUTE(&at, "ld.param.u#", 32, gt_memory_at(variant->grid, 0));
    gt_ir_block *loop = gt_split(&at);
    gt_emit(&at, "griddepcontrol.wait", 0, NULL, 0);
    gt_operand is_empty = GT_COMPUTE(&at, "setp.eq.u#", 32, width, gt_integer(0));
    GT_EMIT(&at, "add.u32", 0, width, width, gt_integer(1));
    gt_set_predicate(ir, GT_EMIT(&at, "bra", 0, gt_label(loop)), is_empty);
}

const gt_pass gt_overlap_pass = {.name = "overlap", .rewrite = rewrite};
