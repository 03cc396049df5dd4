/* A variant is a module of its own, so it is told where the program's variables lie. */
#include "ptx/passes/common.h"

static int index_of(const gt_operand *operand, const void *user)
{
    const int *places = user; /* from 1 */
    return operand->kind == GT_ADDRESS_OF && operand->symbol->kind == GT_MODULE_VARIABLE
               ? places[operand->symbol->id] - 1
               : -1;
}

/* Another module's constants can only be read through their global addresses. */
static void read_constants_as_global(const gt_rewrite *variant)
{
    gt_ir *ir = variant->ir;
    if (variant->occasion->kernel->constant_use.must_copy)
        gt_ir_fail(ir, GRIDTUNE_ERROR_ILLEGAL, "could tell __constant__ memory from global memory");
    GT_EACH (function, ir->functions)
        GT_EACH_INSTRUCTION (instruction, function)
            if (gt_has(instruction, GT_MOD(const)))
                gt_replace_modifier(ir, instruction, ".const",
                                    instruction->is.op == GT_OP_ld ? ".global.nc" : ".global");
}

static void rewrite(gt_rewrite *variant, unsigned level)
{
    (void)level;
    gt_ir *ir = variant->ir;
    gt_contract *contract = variant->contract;
    int *places = GT_IR_NEW(ir, int, ir->symbol_count);
    contract->variables = GT_IR_NEW(ir, const char *, ir->variables.count);
    GT_EACH (variable, ir->variables.first) {
        if (gt_is_copied(variable))
            continue;
        char *name = gt_ir_array(ir, variable->name.size + 1, 1);
        contract->variables[contract->variable_count++] =
            memcpy(name, variable->name.data, variable->name.size);
        if (variable->space == GT_PTX_CONST && contract->copies_constants)
            continue;
        places[variable->id] = (int)contract->variable_count;
        variable->before.size = 0;
    }
    if (!contract->copies_constants)
        read_constants_as_global(variant);
    if (!contract->variable_count)
        return;
    gt_symbol *table = gt_add_parameter(variant, 8, 8 * contract->variable_count);
    gt_operand *addresses = GT_IR_NEW(ir, gt_operand, contract->variable_count);
    gt_cursor at = gt_at_entry(ir, variant->kernel);
    for (size_t i = 0; i < contract->variable_count; i++)
        addresses[i] = GT_COMPUTE(&at, "ld.param.u#", 64, gt_memory_at(table, 8 * (int64_t)i));
    gt_provide(ir, addresses, contract->variable_count, index_of, places);
}

const gt_pass gt_variables_pass = {.name = "variables", .rewrite = rewrite};
