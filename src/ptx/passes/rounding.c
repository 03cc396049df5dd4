/* Makes an fma of each product and add that ptxas has fused, and keeps it from fusing any other.
 *
 * Which those are is a guess, which derive/proof.h checks. ptxas is seen to fuse through moves and
 * negations, and within a basic block, or further if a factor is a constant. First it takes
 * products with one use, an add's left operand before its right. Then it takes those whose uses are
 * all adds that are still free. */
#include "ptx/exact.h"
#include "ptx/passes/common.h"
#include "ptx/uses.h"

#define ROUNDINGS (GT_MOD(rn) | GT_MOD(rz) | GT_MOD(rm) | GT_MOD(rp))

typedef struct sum {
    struct sum *next;
    gt_instruction *add;
    unsigned operand; /* the one that is the product */
    bool is_negated;
} sum;

typedef struct product {
    gt_instruction *instruction;
    sum *sums;
    unsigned sum_count;
    bool has_constant, has_other_use;
    gt_operand factors[2];
} product;

/* A register that holds a product, or its negative. */
typedef struct holder {
    product *of;
    bool is_negated;
    uint32_t stretch;
} holder;

typedef struct pinning {
    gt_ir *ir;
    const gt_uses *uses;
    uint32_t symbol_count;
    holder *holders; /* for each symbol that there was at the start */
} pinning;

static bool is_free(const gt_instruction *instruction)
{
    return instruction->is.type.kind == 'f' && !gt_has(instruction, ROUNDINGS);
}

static bool is_free_add(const gt_instruction *instruction)
{
    return is_free(instruction) &&
           (instruction->is.op == GT_OP_add || instruction->is.op == GT_OP_sub);
}

static bool is_free_mul(const gt_instruction *instruction)
{
    return is_free(instruction) && instruction->is.op == GT_OP_mul;
}

/* An approximate division ends with a multiply. */
static bool is_free_product(const gt_instruction *instruction)
{
    return is_free_mul(instruction) || (is_free(instruction) && instruction->is.op == GT_OP_div);
}

/* ---- Where there is a choice ---- */

typedef struct reach {
    gt_spread spread; /* 1 for a register that may hold a product */
    bool is_in_memory;
} reach;

static bool has_literal(const gt_instruction *instruction, const char *const *literals,
                        size_t count)
{
    GT_EACH_OPERAND (operand, instruction)
        for (size_t i = 0; operand->kind == GT_LITERAL && i < count; i++)
            if (gt_span_is(operand->text, literals[i]))
                return true;
    return false;
}

/* Whether its result is never simply one of its inputs. */
static bool changes_values(const gt_instruction *instruction)
{
    static const char *const zeros[] = {"0f00000000", "0f80000000", "0d0000000000000000",
                                        "0d8000000000000000"};
    gt_op op = instruction->is.op;
    return op == GT_OP_setp || (instruction->is.type.kind == 'f' &&
                                (op == GT_OP_add || op == GT_OP_sub || op == GT_OP_fma) &&
                                !has_literal(instruction, zeros, GT_COUNT(zeros)));
}

/* A callee's registers are not followed, so any argument or result may be a product. */
static uint64_t carries_product(gt_spread *spread, const gt_instruction *instruction)
{
    reach *state = spread->user;
    gt_effect effect = instruction->is.effect;
    bool takes = gt_spread_inputs(spread, instruction, GT_VALUES);
    if (takes && effect == GT_STORE && !state->is_in_memory) {
        state->is_in_memory = true;
        gt_spread_repeat(spread);
    }
    if (effect == GT_LOAD)
        return state->is_in_memory && !gt_has(instruction, GT_MOD(nc) | GT_MOD(const));
    return is_free_mul(instruction) || gt_is_approximate(instruction) || effect == GT_CALL ||
           (takes && !changes_values(instruction));
}

static void find_reach(gt_ir *ir, reach *state)
{
    *state = (reach){.spread = {ir, carries_product, .user = state}};
    gt_spread_start(&state->spread);
    GT_EACH (callee, ir->functions->next)
        GT_EACH (parameter, callee->parameters.first)
            gt_spread_add(&state->spread, parameter, parameter->space == GT_PTX_REG);
    gt_spread_finish(&state->spread);
}

/* ptxas also makes one instruction of a product and its scaling by a small power of two. */
static bool scales(const gt_instruction *instruction)
{
    static const char *const powers[] = {"0f3E000000", "0f3E800000", "0f3F000000", "0f40000000",
                                         "0f40800000", "0f41000000", "0fBE000000", "0fBE800000",
                                         "0fBF000000", "0fC0000000", "0fC0800000", "0fC1000000"};
    return instruction->is.op == GT_OP_mul && has_literal(instruction, powers, GT_COUNT(powers));
}

bool gt_may_fuse(gt_ir *ir)
{
    reach state;
    find_reach(ir, &state);
    GT_EACH (function, ir->functions)
        GT_EACH_INSTRUCTION (instruction, function)
            if ((is_free_add(instruction) || scales(instruction)) &&
                gt_spread_inputs(&state.spread, instruction, GT_VALUES))
                return true;
    return false;
}

/* ---- Finding the products and their uses ---- */

static holder *holder_of(const pinning *state, const gt_operand *operand)
{
    return operand->kind == GT_REGISTER && operand->symbol->id < state->symbol_count &&
                   state->holders[operand->symbol->id].of
               ? &state->holders[operand->symbol->id]
               : NULL;
}

static bool defines_alone(const pinning *state, const gt_instruction *instruction)
{
    return !instruction->is_predicated && instruction->count &&
           gt_is_plain_register(instruction->operands) &&
           state->uses[instruction->operands->symbol->id].write_count == 1;
}

static bool passes_on(const pinning *state, const gt_instruction *instruction)
{
    return (instruction->is.op == GT_OP_mov ||
            (instruction->is.op == GT_OP_neg && instruction->is.type.kind == 'f')) &&
           instruction->count == 2 && defines_alone(state, instruction) &&
           gt_is_plain_register(&instruction->operands[1]);
}

static bool can_take(const gt_instruction *add, const gt_instruction *mul)
{
    return is_free_add(add) && add->count == 3 && add->is.type.bits == mul->is.type.bits &&
           add->is.type.lanes == mul->is.type.lanes && !gt_has(mul, GT_MOD(sat)) &&
           gt_has(add, GT_MOD(ftz)) == gt_has(mul, GT_MOD(ftz));
}

static void note_use(pinning *state, gt_instruction *user, unsigned operand, uint32_t stretch)
{
    const holder *held = holder_of(state, &user->operands[operand]);
    if (!held || user->operands[operand].is_result ||
        (passes_on(state, user) && holder_of(state, user->operands)))
        return;
    product *used = held->of;
    if ((held->stretch != stretch && !used->has_constant) || !can_take(user, used->instruction) ||
        !gt_is_plain_register(&user->operands[operand]) ||
        (used->sums && used->sums->add == user)) {
        used->has_other_use = true;
        return;
    }
    sum *added = GT_IR_NEW(state->ir, sum, 1);
    *added = (sum){used->sums, user, operand,
                   held->is_negated != (user->is.op == GT_OP_sub && operand == 2)};
    used->sums = added;
    used->sum_count++;
}

/* A literal, or what lies at a fixed place in constant memory, as arguments do. */
static bool is_constant(const pinning *state, const gt_operand *operand)
{
    for (int moves = 0; moves < 4 && operand->kind == GT_REGISTER; moves++) {
        const gt_uses *uses = &state->uses[operand->symbol->id];
        const gt_instruction *writer =
            uses->write_count == 1 && uses->writes ? uses->writes->instruction : NULL;
        if (writer && writer->is.op == GT_OP_ld)
            return gt_loads_argument(writer) ||
                   (gt_has(writer, GT_MOD(const)) && gt_address_in(writer)->kind == GT_ADDRESS_OF);
        if (!writer || !(writer->is.op == GT_OP_mov || writer->is.op == GT_OP_neg) ||
            writer->count != 2)
            return false;
        operand = &writer->operands[1];
    }
    return operand->kind == GT_LITERAL || operand->kind == GT_INTEGER;
}

static void note_definition(pinning *state, gt_instruction *instruction, uint32_t stretch)
{
    if (!defines_alone(state, instruction))
        return;
    holder *result = &state->holders[instruction->operands->symbol->id];
    if (is_free_product(instruction) && instruction->count == 3) {
        *result = (holder){GT_IR_NEW(state->ir, product, 1), false, stretch};
        result->of->instruction = instruction;
        result->of->has_constant =
            is_free_mul(instruction) && (is_constant(state, &instruction->operands[1]) ||
                                         is_constant(state, &instruction->operands[2]));
    } else if (passes_on(state, instruction) && holder_of(state, &instruction->operands[1])) {
        *result = *holder_of(state, &instruction->operands[1]);
        result->is_negated ^= instruction->is.op == GT_OP_neg;
    }
}

/* Whether ptxas makes a routine of it, with a branch for rare inputs. */
static bool hides_a_branch(const gt_instruction *instruction)
{
    gt_op op = instruction->is.op;
    bool is_wide = instruction->is.type.bits == 64;
    if (op == GT_OP_rsqrt)
        return is_wide && !gt_has(instruction, GT_MOD(ftz));
    if (op != GT_OP_div && op != GT_OP_rem && op != GT_OP_rcp && op != GT_OP_sqrt)
        return false;
    return instruction->is.type.kind == 'f' ? gt_has(instruction, ROUNDINGS) : is_wide;
}

/* Numbers the stretches of code that ptxas takes for basic blocks. */
static void walk(pinning *state, gt_ir_function *function, const unsigned *branches_to,
                 bool for_uses)
{
    uint32_t stretch = 0;
    const gt_ir_block *before = NULL;
    GT_EACH (block, function->blocks) {
        const gt_instruction *last = before ? before->last : NULL;
        bool jumps_here = last && last->is.op == GT_OP_bra && !last->is_predicated &&
                          last->operands->block == block;
        stretch += branches_to[block->id] != jumps_here ||
                   (last && last->is.effect == GT_BRANCH && !jumps_here);
        before = block;
        GT_EACH (instruction, block->first) {
            if (!for_uses)
                note_definition(state, instruction, stretch);
            for (unsigned i = 0; for_uses && i < instruction->count; i++)
                note_use(state, instruction, i, stretch);
            stretch += hides_a_branch(instruction);
        }
    }
}

/* ---- Writing ---- */

static gt_span type_name(const gt_instruction *instruction)
{
    gt_span name = instruction->is.text;
    return gt_span_after(name,
                         (size_t)((const char *)memrchr(name.data, '.', name.size) - name.data));
}

static const char *name_like(gt_ir *ir, const char *start, const gt_instruction *model,
                             bool saturates)
{
    return gt_ir_format(ir, "%s%s%s%.*s", start, gt_has(model, GT_MOD(ftz)) ? ".ftz" : "",
                        saturates ? ".sat" : "", GT_SPAN(type_name(model)))
        .data;
}

static gt_operand literal(const char *text)
{
    return (gt_operand){GT_LITERAL, .text = gt_span_of(text)};
}

/* As ptxas divides: it first brings the divisor into the range where its reciprocal is normal. */
static void take_reciprocal(gt_cursor *at, product *quotient)
{
    const gt_instruction *div = quotient->instruction;
    const struct {
        bool applies;
        const char *test, *limit, *factor;
    } steps[] = {{gt_has(div, GT_MOD(full)), "setp.gt", "0f7E800000", "0f3E800000"},
                 {!gt_has(div, GT_MOD(ftz)), "setp.lt", "0f00800000", "0f4B800000"}};
    gt_operand *factors = quotient->factors;
    gt_operand size = GT_COMPUTE(at, "abs.f#", 32, factors[1]), holds[GT_COUNT(steps)];
    for (size_t i = 0; i < GT_COUNT(steps); i++)
        if (steps[i].applies)
            holds[i] = GT_COMPUTE(at, name_like(at->ir, steps[i].test, div, false), 32, size,
                                  literal(steps[i].limit));
    for (size_t i = 0; i < GT_COUNT(steps); i++) {
        for (int side = 1; steps[i].applies && side >= 0; side--)
            gt_set_predicate(at->ir,
                             GT_EMIT(at, name_like(at->ir, "mul.rn", div, false), 0, factors[side],
                                     factors[side], literal(steps[i].factor)),
                             holds[i]);
    }
    factors[1] = GT_COMPUTE(at, "rcp.approx.ftz.f#", 32, factors[1]);
}

/* A factor is copied if its register may be written again before the add. */
static void take_factors(const pinning *state, product *fused)
{
    gt_ir *ir = state->ir;
    const gt_instruction *instruction = fused->instruction;
    gt_cursor at = gt_before(ir, instruction);
    for (int i = 0; i < 2; i++) {
        gt_operand factor = instruction->operands[i + 1];
        bool is_register = factor.kind == GT_REGISTER;
        bool lasts = is_register && instruction->is.op == GT_OP_mul &&
                     state->uses[factor.symbol->id].write_count == 1;
        fused->factors[i] = lasts ? factor
                                  : GT_COMPUTE(&at, is_register ? "mov.b#" : "mov.f#",
                                               instruction->is.type.bits, factor);
    }
    if (instruction->is.op == GT_OP_div)
        take_reciprocal(&at, fused);
}

static gt_operand negative(gt_cursor *at, const gt_instruction *add, gt_operand value)
{
    return GT_COMPUTE(at, gt_ir_format(at->ir, "neg%.*s", GT_SPAN(type_name(add))).data,
                      add->is.type.bits, value);
}

static void write_fma(gt_ir *ir, const product *fused, const sum *use)
{
    gt_instruction *add = use->add;
    gt_cursor at = gt_before(ir, add);
    gt_operand factors[2] = {fused->factors[0], fused->factors[1]},
               other = add->operands[3 - use->operand];
    int signed_one = fused->instruction->operands[2].kind != GT_REGISTER; /* as ptxas has it */
    factors[signed_one] =
        use->is_negated ? negative(&at, add, factors[signed_one]) : factors[signed_one];
    other = add->is.op == GT_OP_sub && use->operand == 1 ? negative(&at, add, other) : other;
    gt_instruction *fma = GT_EMIT(&at, name_like(ir, "fma.rn", add, gt_has(add, GT_MOD(sat))), 0,
                                  add->operands[0], factors[0], factors[1], other);
    if (add->is_predicated)
        gt_set_predicate(ir, fma, add->operands[add->count]);
    add->is.op = GT_OP_fma; /* so that its other operand finds it taken */
    gt_remove(add);
}

/* Moves of the product stay, with no use, and ptxas drops them. */
static void try_to_fuse(pinning *state, const gt_operand *operand, unsigned most_uses)
{
    product *candidate = holder_of(state, operand) ? holder_of(state, operand)->of : NULL;
    if (!candidate || candidate->has_other_use || candidate->sum_count > most_uses)
        return;
    GT_EACH (use, candidate->sums)
        if ((candidate->has_other_use = !is_free_add(use->add)))
            return;
    take_factors(state, candidate);
    GT_EACH (use, candidate->sums)
        write_fma(state->ir, candidate, use);
    gt_remove(candidate->instruction);
}

static void fuse(pinning *state, gt_ir_function *function, unsigned most_uses)
{
    GT_EACH_INSTRUCTION (add, function)
        for (unsigned i = 1; i < add->count && is_free_add(add); i++)
            try_to_fuse(state, &add->operands[i], most_uses);
}

/* Whether a multiply may come to be scaled, and is not already. One that has a scaling as its only
 * use stays free: whatever moves or repeats the one does so to the other. */
static bool may_be_scaled(const reach *state, const gt_instruction *mul)
{
    const gt_symbol *result = gt_symbol_of(mul->operands);
    const gt_uses *uses = &state->spread.uses[result->id];
    if (uses->write_count == 1 && uses->reads && !uses->reads->next &&
        scales(uses->reads->instruction))
        return false;
    GT_EACH (read, uses->reads) {
        const gt_instruction *user = read->instruction;
        if (!changes_values(user) && user->is.op != GT_OP_cvt && !gt_is_approximate(user))
            return true;
    }
    return result->kind == GT_PARAMETER;
}

/* Only where it is needed, as it also keeps ptxas from changes that do no harm. */
static void give_roundings(gt_ir *ir)
{
    reach state;
    find_reach(ir, &state);
    GT_EACH (function, ir->functions)
        GT_EACH_INSTRUCTION (instruction, function)
            if (is_free_add(instruction)
                    ? gt_spread_inputs(&state.spread, instruction, GT_VALUES)
                    : is_free_mul(instruction) && instruction->is.type.bits == 32 &&
                          instruction->is.type.lanes == 1 && may_be_scaled(&state, instruction))
                gt_replace_modifier(ir, instruction, ".", ".rn.");
}

void gt_pin_rounding(gt_ir *ir, bool fuses)
{
    pinning state = {ir, gt_find_uses(ir), ir->symbol_count,
                     GT_IR_NEW(ir, holder, ir->symbol_count)};
    unsigned *branches_to = GT_IR_NEW(ir, unsigned, ir->block_count);
    GT_EACH (function, ir->functions) {
        GT_EACH_INSTRUCTION (instruction, function)
            GT_EACH_OPERAND (operand, instruction)
                if (operand->kind == GT_LABEL)
                    branches_to[operand->block->id]++;
        if (fuses) {
            walk(&state, function, branches_to, false);
            walk(&state, function, branches_to, true);
            fuse(&state, function, 1);
            fuse(&state, function, UINT32_MAX);
        }
    }
    give_roundings(ir);
}

static void rewrite(gt_rewrite *variant, unsigned level)
{
    (void)level;
    gt_pin_rounding(variant->ir, !variant->occasion->is_unfused);
}

const gt_pass gt_rounding_pass = {.name = "rounding", .rewrite = rewrite};
