#include "ptx/constant_memory.h"

#include "ptx/uses.h"

/* A register has a bit if it may hold the address of a constant, and so has each of these places.
 */
enum { LOCAL = 1, ARGUMENTS = 2, RESULTS = 4 };

typedef struct following {
    unsigned places;
    bool escapes;
} following;

/* 0 for memory that outlasts the thread. A generic load may read local memory. */
static unsigned place_of(const gt_instruction *access)
{
    bool loads = access->is.effect == GT_LOAD;
    if ((!loads && access->is.effect != GT_STORE) || gt_loads_argument(access))
        return 0;
    if (gt_has(access, GT_MOD(param))) {
        const gt_operand *address = gt_address_in(access);
        bool is_callers =
            address->kind == GT_ADDRESS_OF && address->symbol->kind == GT_DECLARED_HERE;
        return is_callers == loads ? RESULTS : ARGUMENTS;
    }
    bool is_generic = !gt_has(access, GT_MOD(global) | GT_MOD(shared) | GT_MOD(const));
    return gt_has(access, GT_MOD(local)) || (loads && is_generic) ? LOCAL : 0;
}

static uint64_t through(gt_spread *spread, const gt_instruction *instruction)
{
    following *state = spread->user;
    bool takes = gt_spread_inputs(spread, instruction, GT_VALUES);
    if (instruction->is.effect == GT_PURE)
        return takes && instruction->is.op != GT_OP_setp && instruction->is.op != GT_OP_isspacep;
    unsigned place = place_of(instruction);
    if (takes && place & ~state->places) {
        state->places |= place;
        gt_spread_repeat(spread);
    }
    state->escapes |= takes && !place;
    return place & state->places && instruction->is.type.bits == 64 &&
           instruction->is.type.kind != 'f';
}

gt_constant_use gt_find_constant_use(gt_ir *ir)
{
    gt_constant_use use = {0};
    bool is_generic = false, asks_space = false;
    GT_EACH (function, ir->functions) {
        GT_EACH_INSTRUCTION (instruction, function) {
            gt_op op = instruction->is.op;
            use.loads += gt_has(instruction, GT_MOD(const));
            is_generic |= op == GT_OP_cvta && gt_has(instruction, GT_MOD(const));
            asks_space |= op == GT_OP_isspacep && gt_has(instruction, GT_MOD(global));
            use.must_copy |= op == GT_OP_isspacep && gt_has(instruction, GT_MOD(const));
        }
    }
    use.must_copy |= is_generic && asks_space;
    if (!use.loads)
        return use;

    following state = {0};
    gt_spread spread = {ir, through, .user = &state};
    size_t variables = 0;
    gt_spread_start(&spread);
    GT_EACH (variable, ir->variables.first) {
        variables += variable->space == GT_PTX_CONST;
        gt_spread_add(&spread, variable, variable->space == GT_PTX_CONST);
    }
    gt_spread_finish(&spread);
    use.may_copy = !state.escapes && variables && variables <= GT_MAX_COPIED_CONSTANTS;
    GT_EACH (function, ir->functions)
        GT_EACH_INSTRUCTION (instruction, function)
            use.may_copy &= !gt_has(instruction, GT_MOD(const)) ||
                            gt_spread_inputs(&spread, instruction, GT_VALUES | GT_ADDRESSES);
    return use;
}
