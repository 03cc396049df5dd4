/* Each register has a bit for each argument that its value may have been computed from. */
#include "ptx/arguments.h"

#include "ptx/uses.h"

#define FROM_A_VARIABLE (UINT64_C(1) << GT_MAX_POINTER_USES)

bool gt_loads_scalar(const gt_instruction *instruction, const gt_operand *result, gt_scalar *scalar)
{
    if (instruction->is.op != GT_OP_ld || !gt_has(instruction, GT_MOD(param)) ||
        !result->is_result || result->kind != GT_REGISTER || !result->symbol->bits ||
        result->text.size)
        return false;
    const gt_operand *address = gt_address_in(instruction);
    const gt_symbol *base = gt_symbol_of(address);
    if (!base || base->kind != GT_PARAMETER || !base->variable || !base->function->declared->kernel)
        return false;
    uint64_t size = instruction->is.type.bits / 8;
    uint64_t offset = (uint64_t)address->number + size * (uint64_t)(result - instruction->operands);
    *scalar = (gt_scalar){(uint32_t)(base->variable - base->function->declared->parameters),
                          (uint32_t)offset, (uint32_t)size, 0};
    return size && size <= sizeof(uint64_t) && offset < UINT32_MAX &&
           offset + size <= base->variable->size;
}

typedef struct following {
    gt_pointer_use *uses;
    size_t count;
    uint64_t read, written;
    bool is_in_doubt;
} following;

static uint64_t bit_of(following *state, gt_scalar scalar)
{
    size_t use = 0;
    while (use < state->count && (state->uses[use].parameter != scalar.parameter ||
                                  state->uses[use].offset != scalar.offset))
        use++;
    state->is_in_doubt |= use == GT_MAX_POINTER_USES;
    if (use == state->count && !state->is_in_doubt)
        state->uses[state->count++] =
            (gt_pointer_use){.parameter = scalar.parameter, .offset = scalar.offset};
    return state->is_in_doubt ? 0 : UINT64_C(1) << use;
}

static uint64_t through(gt_spread *spread, const gt_instruction *instruction)
{
    following *state = spread->user;
    uint64_t values = gt_spread_inputs(spread, instruction, GT_VALUES);
    uint64_t address = gt_spread_inputs(spread, instruction, GT_ADDRESSES);
    if (!gt_address_in(instruction) && instruction->is.effect != GT_CALL)
        return values;
    /* A pointer that is stored, or passed to a callee, may be read through later. */
    state->read |= values;
    *(instruction->is.effect == GT_STORE ? &state->written : &state->read) |= address;
    return 0;
}

static bool may_read_global(const gt_instruction *instruction)
{
    return gt_address_in(instruction) && instruction->is.effect != GT_STORE &&
           !gt_has(instruction, GT_MOD(shared) | GT_MOD(local) | GT_MOD(const) | GT_MOD(param));
}

static bool is_argument_address(const gt_operand *operand)
{
    return operand->kind == GT_ADDRESS_OF && operand->symbol->kind == GT_PARAMETER &&
           operand->symbol->function->declared->kernel;
}

static void put_address(gt_operand *operand, const gt_operand *address, int64_t offset)
{
    operand->kind = GT_ADDRESS_OF;
    operand->symbol = address->symbol;
    operand->number = (int64_t)((uint64_t)address->number + (uint64_t)offset);
}

/* nvcc often moves a struct's address into a register, and loads its fields through that. Those
 * loads are made to name the struct, and adding a constant to it becomes another move. False if the
 * address has any other use. */
static bool name_fields(const gt_uses *uses, const gt_instruction *move)
{
    if (move->is.op != GT_OP_mov || move->is_predicated || move->count != 2)
        return false;
    const gt_operand *held = &move->operands[0], *whole = &move->operands[1];
    if (!gt_is_plain_register(held) || !is_argument_address(whole) ||
        uses[held->symbol->id].write_count != 1)
        return false;
    GT_EACH (read, uses[held->symbol->id].reads) {
        gt_instruction *user = read->instruction;
        const gt_operand *address = gt_loads_argument(user) ? gt_address_in(user) : NULL;
        if (address && gt_symbol_of(address) == held->symbol) {
            put_address(&user->operands[address - user->operands], whole, address->number);
        } else if (user->is.op == GT_OP_add && user->count == 3 && !user->is_predicated &&
                   user->operands[2].kind == GT_INTEGER) {
            put_address(&user->operands[1], whole, user->operands[2].number);
            user->is.op = GT_OP_mov;
            user->count = 2;
        } else {
            return false;
        }
    }
    return true;
}

static bool names_all_fields(gt_ir *ir)
{
    const gt_uses *uses = gt_find_uses(ir);
    GT_EACH_INSTRUCTION (instruction, ir->functions)
        GT_EACH_OPERAND (operand, instruction)
            if (is_argument_address(operand) && !operand->in_address &&
                !name_fields(uses, instruction))
                return false;
    GT_EACH_INSTRUCTION (load, ir->functions)
        if (gt_loads_argument(load) && gt_address_in(load)->kind != GT_ADDRESS_OF)
            return false;
    return true;
}

size_t gt_find_pointer_uses(gt_ir *ir, gt_pointer_use uses[GT_MAX_POINTER_USES])
{
    following state = {.uses = uses};
    gt_spread spread = {ir, through, .user = &state};
    gt_scalar scalar;
    if (!names_all_fields(ir))
        return 0;
    gt_spread_start(&spread);
    GT_EACH (variable, ir->variables.first)
        gt_spread_add(&spread, variable, FROM_A_VARIABLE);
    GT_EACH_INSTRUCTION (instruction, ir->functions)
        GT_EACH_OPERAND (result, instruction)
            if (gt_loads_scalar(instruction, result, &scalar) && scalar.size == sizeof(uint64_t))
                gt_spread_add(&spread, result->symbol, bit_of(&state, scalar));
    gt_spread_finish(&spread);
    GT_EACH_INSTRUCTION (instruction, ir->functions)
        state.is_in_doubt |=
            may_read_global(instruction) && !gt_spread_inputs(&spread, instruction, GT_ADDRESSES);
    for (size_t i = 0; i < state.count; i++) {
        uses[i].is_read = state.read >> i & 1;
        uses[i].is_written = state.written >> i & 1;
    }
    return state.is_in_doubt ? 0 : state.count;
}
