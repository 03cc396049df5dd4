/* Gives the variant __constant__ variables of its own, into which the program's are copied before
 * each launch. It then reads them as its original does, with no loads and no registers for them. */
#include "ptx/passes/common.h"

/* Fewer loads cost less than a copy. */
enum { LEAST_LOADS = 4 };

static uint64_t levels(const gt_occasion *occasion, const gt_recipe *recipe)
{
    (void)recipe;
    gt_constant_use use = occasion->kernel->constant_use;
    bool pays = use.must_copy || use.loads >= LEAST_LOADS;
    return (uint64_t)!use.must_copy | (uint64_t)(use.may_copy && pays && !occasion->is_in_graph)
                                          << 1;
}

/* An initial value could name what the variant lacks, and would be overwritten anyway. */
static void rewrite(gt_rewrite *variant, unsigned level)
{
    (void)level;
    gt_ir *ir = variant->ir;
    if (!variant->occasion->kernel->constant_use.may_copy)
        gt_ir_fail(ir, GRIDTUNE_ERROR_ILLEGAL, "cannot do with a copy of its constants");
    variant->contract->copies_constants = 1;
    GT_EACH (symbol, ir->variables.first) {
        if (symbol->space != GT_PTX_CONST)
            continue;
        symbol->before =
            gt_ir_format(ir, ".visible .const .align %zu .b8", symbol->variable->align);
        symbol->after = gt_ir_format(ir, "[%zu]", symbol->variable->size);
    }
}

const gt_pass gt_const_copy_pass = {"const_copy", levels, 2, .rewrite = rewrite};
