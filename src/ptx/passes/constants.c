/* Compiles in the grid and the scalar arguments that have not been seen to vary. */
#include "ptx/passes/common.h"

static uint64_t levels(const gt_occasion *occasion, const gt_recipe *recipe)
{
    (void)occasion, (void)recipe;
    return 1U << 0 | 1U << 1;
}

/* PTX does not tell pointers from integers. But memory that a GPU can reach lies above 4 GiB, and
 * no processor has more than 57 bits of address. */
static bool may_be_address(uint64_t value)
{
    return value >> 32 && !(value >> 57);
}

/* Sets the scalar's value, and adds its guard. False if it stays an argument. */
static bool take_scalar(gt_rewrite *variant, gt_scalar *scalar)
{
    const gt_occasion *occasion = variant->occasion;
    gt_contract *contract = variant->contract;
    memcpy(&scalar->value, (const char *)occasion->args[scalar->parameter] + scalar->offset,
           scalar->size);
    for (const gt_scalar *known = contract->constants;
         known < contract->constants + contract->constant_count; known++)
        if (known->parameter == scalar->parameter && known->offset == scalar->offset &&
            known->size == scalar->size)
            return true;
    if (contract->constant_count == GT_MAX_SCALARS || may_be_address(scalar->value) ||
        (occasion->varies && occasion->varies(occasion->user, *scalar)))
        return false;
    contract->constants[contract->constant_count++] = *scalar;
    return true;
}

/* The load goes to a register that nothing reads, and ptxas drops it. */
static void set_instead(gt_ir *ir, gt_instruction *load, gt_operand *result, uint64_t value)
{
    gt_symbol *target = result->symbol;
    unsigned loaded = load->is.type.bits;
    if (load->is.type.kind == 's' && value >> (loaded - 1))
        value |= UINT64_MAX << (loaded - 1);
    gt_replace_operand(result, gt_use(gt_add_symbol(ir, &ir->functions->locals, *target)));
    gt_cursor at = gt_after(ir, load);
    GT_EMIT(&at, "mov.b#", target->bits, gt_use(target),
            gt_integer((int64_t)(value & UINT64_MAX >> (64 - target->bits))));
}

static void replace_load(gt_rewrite *variant, gt_instruction *load)
{
    const gt_operand *address = gt_address_in(load);
    if (gt_symbol_of(address) == variant->grid && !variant->occasion->grid_varies) {
        set_instead(variant->ir, load, load->operands,
                    variant->occasion->grid[address->number / 4]);
        return;
    }
    GT_EACH_OPERAND (result, load) {
        gt_scalar scalar;
        if (gt_loads_scalar(load, result, &scalar) && result->symbol->kind == GT_DECLARED_HERE &&
            result->symbol->bits >= 16 && result->symbol->bits >= 8 * scalar.size &&
            result->symbol->bits <= 64 && take_scalar(variant, &scalar))
            set_instead(variant->ir, load, result, scalar.value);
    }
}

static void rewrite(gt_rewrite *variant, unsigned level)
{
    (void)level;
    const gt_occasion *occasion = variant->occasion;
    gt_contract *contract = variant->contract;
    GT_EACH_INSTRUCTION (instruction, variant->kernel)
        if (instruction->is.op == GT_OP_ld && !instruction->is_predicated)
            replace_load(variant, instruction);
    if (occasion->grid_varies)
        return;
    memcpy(contract->least_grid, occasion->grid, sizeof occasion->grid);
    memcpy(contract->most_grid, occasion->grid, sizeof occasion->grid);
}

const gt_pass gt_constants_pass = {"constants", levels, 2, .rewrite = rewrite};
