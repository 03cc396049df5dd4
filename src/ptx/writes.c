/* Each register has a bit for each base that its value may have been computed from, and one that
 * says that it may also be no offset from any: a number, or a pointer that was read from memory. */
#include "ptx/writes.h"

#include "ptx/arguments.h"
#include "ptx/fields.h"
#include "ptx/uses.h"

#define NOT_GLOBAL (UINT64_C(1) << GT_MAX_BASES)
#define BASELESS (UINT64_C(2) << GT_MAX_BASES)

typedef struct following {
    const gt_ptx_function *kernel;
    gt_pointer_test is_pointer;
    const void *user;
    gt_base bases[GT_MAX_BASES];
    size_t count;
    gt_writes *writes;
} following;

static uint64_t bit_of(following *state, gt_base base)
{
    for (size_t i = 0; i < state->count; i++)
        if (state->bases[i].variable.data == base.variable.data &&
            state->bases[i].parameter == base.parameter && state->bases[i].offset == base.offset)
            return UINT64_C(1) << i;
    if (state->count == GT_MAX_BASES)
        return BASELESS;
    state->bases[state->count] = base;
    return UINT64_C(1) << state->count++;
}

static uint64_t bits_of(const gt_spread *spread, const gt_operand *operand)
{
    if (operand->kind == GT_REGISTER)
        return spread->bits[operand->symbol->id] |
               (operand->symbol->kind == GT_PARAMETER ? BASELESS : 0);
    const gt_symbol *symbol = gt_symbol_of(operand);
    if (symbol && symbol->space == GT_PTX_GLOBAL && symbol->kind == GT_MODULE_VARIABLE)
        return bit_of(spread->user, (gt_base){.variable = symbol->variable->name});
    return symbol && symbol->space != GT_PTX_GLOBAL ? NOT_GLOBAL : BASELESS;
}

/* The operands whose base the result keeps, as a bit for each; none if it keeps none. */
static unsigned carriers_of(const gt_instruction *instruction)
{
    const gt_operand *last = &instruction->operands[instruction->count - 1];
    switch (last->position + 1u == instruction->count ? instruction->is.op : GT_OP_unknown) {
    case GT_OP_mov:
    case GT_OP_cvta:
    case GT_OP_sub:
        return 1 << 1;
    case GT_OP_and:
        return last->kind == GT_INTEGER && last->number < 0 ? 1 << 1 : 0;
    case GT_OP_add:
    case GT_OP_or:
    case GT_OP_selp:
        return 1 << 1 | 1 << 2;
    case GT_OP_mad:
        return 1 << 3;
    default:
        return 0;
    }
}

static uint64_t computed_bits(const gt_spread *spread, const gt_instruction *instruction)
{
    uint64_t bases = 0, in_any = 0, in_all = BASELESS;
    unsigned carriers = carriers_of(instruction);
    for (unsigned i = 0; i < instruction->count; i++) {
        const gt_operand *operand = &instruction->operands[i];
        uint64_t bits = operand->is_result ? 0 : bits_of(spread, operand);
        bases |= bits & ~BASELESS;
        if (operand->position < 4 && carriers >> operand->position & 1) {
            in_any |= bits & BASELESS;
            in_all &= bits;
        } else if (instruction->is.op == GT_OP_sub && bits & ~BASELESS) {
            return bases | BASELESS; /* the distance between two pointers */
        }
    }
    return bases | (instruction->is.op == GT_OP_selp && carriers ? in_any : in_all);
}

static uint64_t through(gt_spread *spread, const gt_instruction *instruction)
{
    following *state = spread->user;
    if (instruction->is.effect == GT_PURE)
        return computed_bits(spread, instruction);
    GT_EACH_OPERAND (result, instruction) {
        gt_scalar scalar;
        if (!result->is_result || !gt_symbol_of(result))
            continue;
        bool is_base = gt_loads_scalar(instruction, result, &scalar) &&
                       scalar.size == sizeof(uint64_t) &&
                       state->is_pointer(state->user, scalar.parameter, scalar.offset);
        gt_spread_add(spread, result->symbol,
                      is_base ? bit_of(state, (gt_base){.parameter = scalar.parameter,
                                                        .offset = scalar.offset})
                              : BASELESS);
    }
    return 0;
}

static bool calls_unseen_code(const gt_instruction *instruction)
{
    if (instruction->is.effect != GT_CALL)
        return false;
    const gt_symbol *callee = gt_symbol_of(gt_callee_of(instruction));
    return !callee || callee->kind != GT_FUNCTION ||
           !(callee->function->blocks || gt_only_prints(callee));
}

/* What is not known to leave its address alone counts as writing there. */
static uint64_t bases_written(const gt_spread *spread, const gt_instruction *instruction)
{
    const gt_operand *address = gt_address_in(instruction);
    /* A bulk copy may take its target from a descriptor. */
    if (calls_unseen_code(instruction) || (address && gt_has(instruction, GT_MOD(bulk))))
        return BASELESS;
    if (!address || instruction->is.effect == GT_LOAD || instruction->is.op == GT_OP_prefetch ||
        instruction->is.flags & GT_TEXTURE || gt_span_starts(instruction->is.text, "wmma.load") ||
        gt_has(instruction, GT_MOD(shared) | GT_MOD(local) | GT_MOD(param)))
        return 0;
    uint64_t bits = bits_of(spread, address);
    return bits ? bits : BASELESS;
}

static void follow(gt_ir *ir, void *user)
{
    following *state = user;
    gt_writes *writes = state->writes;
    gt_ir_parse(ir, state->kernel, 1);
    gt_name_fields(ir);
    gt_spread spread = {ir, through, .user = state};
    gt_spread_start(&spread);
    gt_spread_finish(&spread);
    uint64_t written = 0;
    GT_EACH (function, ir->functions)
        GT_EACH_INSTRUCTION (instruction, function) {
            written |= bases_written(&spread, instruction);
            writes->has_surfaces |=
                instruction->is.op == GT_OP_sust || instruction->is.op == GT_OP_sured;
        }
    for (size_t i = 0; i < state->count; i++)
        if (written >> i & 1)
            writes->bases[writes->count++] = state->bases[i];
    writes->is_complete = !(written & BASELESS);
}

void gt_ptx_find_writes(const gt_ptx_module *module, const char *symbol, gt_pointer_test is_pointer,
                        const void *user, gt_writes *writes)
{
    following state = {gt_ptx_function_named(module, gt_span_of(symbol)), is_pointer, user,
                       .writes = writes};
    gt_heap heap = {0};
    *writes = (gt_writes){0};
    if (state.kernel && state.kernel->body.data)
        gt_ir_try(&(gt_ir){.heap = &heap, .module = module}, follow, &state);
    gt_heap_free(&heap);
}
