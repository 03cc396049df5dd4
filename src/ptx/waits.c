/* A value is "polled" if it may come from another thread while this one runs. Polled values are
 * followed through registers and memory, and must decide no branch in a loop. A callee may be
 * called from a loop, so all of it counts as one. */
#include "ptx/waits.h"

#include "ptx/flow.h"

/* The places, besides registers, through which a value can pass. */
enum { PARAM = 1, LOCAL = 2, SHARED = 4, GLOBAL = 8, CARRY = 16 };

typedef struct polling {
    gt_flow kernel;
    unsigned polled_places;
    bool
        rereads; /* a plain load sees new values: after a fence, or if ptxas is told not to cache */
    bool waits;
} polling;

static unsigned places_of(const gt_instruction *access)
{
    if (gt_has(access, GT_MOD(const) | GT_MOD(nc)))
        return 0;
    if (gt_has(access, GT_MOD(param)))
        return PARAM;
    if (gt_has(access, GT_MOD(local)))
        return LOCAL;
    if (gt_has(access, GT_MOD(shared)))
        return SHARED;
    return gt_has(access, GT_MOD(global)) ? GLOBAL : LOCAL | SHARED | GLOBAL;
}

static bool polls(const polling *state, const gt_instruction *access)
{
    gt_effect effect = access->is.effect;
    return places_of(access) & GLOBAL &&
           (effect == GT_ATOMIC ||
            (effect == GT_LOAD && (state->rereads || gt_has(access, GT_MOD(cv) | GT_MOD(cg)))));
}

static unsigned places_read(const gt_instruction *instruction)
{
    if (instruction->is.flags & GT_TAKES_CARRY)
        return CARRY;
    if (instruction->is.effect != GT_LOAD && instruction->is.effect != GT_ATOMIC)
        return 0;
    return gt_loads_argument(instruction) ? 0 : places_of(instruction);
}

static void poll_places(gt_spread *spread, unsigned places)
{
    polling *state = spread->user;
    if (places & ~state->polled_places)
        gt_spread_repeat(spread);
    state->polled_places |= places;
}

static uint64_t through(gt_spread *spread, const gt_instruction *instruction)
{
    polling *state = spread->user;
    const gt_ir_block *block = instruction->block;
    gt_effect effect = instruction->is.effect;
    bool takes_polled = gt_spread_inputs(spread, instruction, GT_ALL_INPUTS);
    if (effect == GT_BRANCH && takes_polled)
        state->waits |= block->function != spread->ir->functions ||
                        state->kernel.of_block[block->id]->may_repeat;
    /* What a store leaves does not depend on its address. */
    if ((effect == GT_STORE || effect == GT_ATOMIC) &&
        gt_spread_inputs(spread, instruction, GT_VALUES | GT_PREDICATE))
        poll_places(spread, places_of(instruction));
    if (takes_polled && gt_has(instruction, GT_MOD(cc)))
        poll_places(spread, CARRY);
    bool is_polled = takes_polled || polls(state, instruction) ||
                     state->polled_places & places_read(instruction);
    /* Arguments and results that are passed in registers are not followed. */
    GT_EACH_OPERAND (operand, instruction)
        state->waits |=
            is_polled && (effect == GT_CALL || (operand->is_result && gt_symbol_of(operand) &&
                                                operand->symbol->kind == GT_PARAMETER));
    return is_polled;
}

/* As with -dlcm=cg or --force-load-cache cv. */
static bool skips_the_cache(gt_span options)
{
    static const char *const names[] = {"lcm", "load-cache"};
    for (size_t at = 0; at < options.size; at++) {
        for (size_t i = 0; i < GT_COUNT(names); i++) {
            gt_span rest = gt_span_after(options, at);
            if (!gt_span_starts(rest, names[i]))
                continue;
            rest = gt_span_after(rest, strlen(names[i]));
            while (gt_span_starts(rest, "=") || gt_span_starts(rest, " "))
                rest = gt_span_after(rest, 1);
            if (!gt_span_starts(rest, "ca"))
                return true;
        }
    }
    return false;
}

const char *gt_find_wait(gt_ir *ir)
{
    polling state = {.kernel = gt_find_flow(ir, ir->functions),
                     .rereads = skips_the_cache(ir->module->options)};
    GT_EACH (function, ir->functions) {
        GT_EACH_INSTRUCTION (instruction, function) {
            if (gt_is_ordered_load(instruction) && places_of(instruction) & GLOBAL)
                return "it has a volatile, relaxed or acquire load of global memory";
            state.rereads |= instruction->is.effect == GT_FENCE;
        }
    }
    gt_spread spread = {ir, through, .user = &state};
    gt_spread_start(&spread);
    gt_spread_finish(&spread);
    return state.waits ? "an atomic, or an uncached or fenced load, decides a branch in a loop"
                       : NULL;
}
