#include "ptx/fields.h"

#include "ptx/uses.h"

/* `held` has the address in an argument that each register holds, or nothing. */
static gt_operand address_of(const gt_operand *held, const gt_operand *operand)
{
    const gt_symbol *symbol = operand->is_result ? NULL : gt_symbol_of(operand);
    if (!symbol)
        return (gt_operand){0};
    if (operand->kind == GT_ADDRESS_OF)
        return symbol->kind == GT_PARAMETER ? *operand : (gt_operand){0};
    gt_operand address = held[symbol->id];
    address.number = (int64_t)((uint64_t)address.number + (uint64_t)operand->number);
    return address;
}

/* Whether it gives a register such an address, or a constant offset from one. */
static bool note_address(gt_operand *held, const gt_uses *uses, const gt_instruction *instruction)
{
    const gt_operand *operands = instruction->operands;
    bool adds = instruction->is.op == GT_OP_add && operands[2].kind == GT_INTEGER;
    if (!(instruction->is.op == GT_OP_mov || adds) || instruction->count != 2U + adds ||
        instruction->is_predicated || !gt_is_plain_register(operands) ||
        uses[operands->symbol->id].write_count != 1)
        return false;
    gt_operand *address = &held[operands->symbol->id];
    *address = address_of(held, &operands[1]);
    address->number =
        (int64_t)((uint64_t)address->number + (adds ? (uint64_t)operands[2].number : 0));
    return address->kind != GT_NOTHING;
}

static void name_field(const gt_operand *held, gt_instruction *load)
{
    gt_operand *place = &load->operands[gt_address_in(load) - load->operands];
    gt_operand address = address_of(held, place);
    if (address.kind != GT_NOTHING)
        gt_replace_operand(place, address);
}

bool gt_name_fields(gt_ir *ir)
{
    const gt_uses *uses = gt_find_uses(ir);
    gt_operand *held = GT_IR_NEW(ir, gt_operand, ir->symbol_count);
    bool is_whole = true;
    GT_EACH_INSTRUCTION (instruction, ir->functions)
        note_address(held, uses, instruction);
    GT_EACH_INSTRUCTION (instruction, ir->functions) {
        if (gt_loads_argument(instruction)) {
            name_field(held, instruction);
            is_whole &= gt_address_in(instruction)->kind == GT_ADDRESS_OF;
        } else if (!note_address(held, uses, instruction)) {
            GT_EACH_OPERAND (operand, instruction)
                is_whole &= address_of(held, operand).kind == GT_NOTHING;
        }
    }
    return is_whole;
}
