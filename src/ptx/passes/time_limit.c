/* Makes a build that traps once a thread has run for too long. A kernel that may wait is first
 * replayed in that form, since what it waits for may be missing from the replay. */
#include "ptx/flow.h"
#include "ptx/passes/common.h"

#define LIMIT_NS INT64_C(2000000000)

/* Occupancy is never limited by registers if each thread has at most this many. */
enum { FEW_REGISTERS = 32 };

static gt_operand read_time(gt_cursor *at)
{
    return GT_COMPUTE(at, "mov.u#", 64, {GT_SPECIAL, .text = gt_span_of("%globaltimer")});
}

/* Every loop has a backward branch or a jump table. */
static void limit_loops(gt_ir *ir, gt_ir_function *function)
{
    gt_flow flow = gt_find_flow(ir, function);
    gt_cursor at = gt_at_entry(ir, function);
    gt_operand start = read_time(&at);
    gt_operand end = GT_COMPUTE(&at, "add.u#", 64, start, gt_integer(LIMIT_NS));
    for (const gt_node *node = flow.nodes; node < flow.exit; node++) {
        const gt_instruction *last = node->block->last;
        if (!last || (node->taken > node && last->is.op != GT_OP_brx))
            continue;
        at = gt_before(ir, last);
        gt_operand now = read_time(&at), is_late = GT_COMPUTE(&at, "setp.gt.u#", 64, now, end);
        gt_set_predicate(ir, gt_emit(&at, "trap", 0, NULL, 0), is_late);
    }
}

static void rewrite(gt_rewrite *variant, unsigned level)
{
    (void)level;
    gt_ir *ir = variant->ir;
    unsigned registers = variant->occasion->registers;
    if (!variant->occasion->limits_time)
        return;
    GT_EACH (function, ir->functions)
        if (function->blocks)
            limit_loops(ir, function);
    /* It must keep as many blocks resident as the original. */
    if (!registers)
        return;
    gt_drop_residency(variant->kernel);
    gt_drop_directive(variant->kernel, ".maxnreg");
    gt_add_directive(ir, variant->kernel, gt_span_of(".maxnreg"),
                     gt_ir_format(ir, "%u", registers > FEW_REGISTERS ? registers : FEW_REGISTERS));
}

const gt_pass gt_time_limit_pass = {.name = "time_limit", .rewrite = rewrite};
