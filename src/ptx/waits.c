/* A value is "polled" if it may come from another thread while this one runs. Polled values are
 * followed through registers, memory and branches. A kernel waits if one decides whether a loop
 * goes on, and that loop polls. A callee may be called from a loop, so all of it counts as one. */
#include "ptx/waits.h"

#include "ptx/retries.h"

/* The places, besides registers, through which a value can pass. */
enum { PARAM = 1, LOCAL = 2, SHARED = 4, GLOBAL = 8, CARRY = 16 };

typedef struct place {
    const gt_node *retry; /* see retries.h */
    const gt_node *walk;  /* the branch from which it was last reached */
    bool is_followed;
} place;

/* A branch is not followed with fewer than these left. */
enum { STEPS_FOR_A_BRANCH = 1000 * 1000 };

typedef struct polling {
    gt_flow kernel;
    gt_flow_region region;
    place *of_node; /* once a polled value has decided a branch in a loop */
    gt_node **stack;
    bool has_jump_table;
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
           (effect == GT_ATOMIC || gt_is_ordered_load(access) ||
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

static void prepare(polling *state, const gt_uses *uses)
{
    gt_flow *flow = &state->kernel;
    size_t count = (size_t)(flow->exit - flow->nodes) + 1;
    state->of_node = GT_IR_NEW(flow->ir, place, count);
    state->stack = GT_IR_NEW(flow->ir, gt_node *, count);
    gt_find_joins(flow);
    for (gt_node *node = flow->nodes; node < flow->exit; node++)
        state->of_node[node - flow->nodes].retry = gt_find_retry(flow, uses, node, &state->region);
}

/* Whether the branch can be reached again within its region, other than by a retry, and something
 * on the way may poll. */
static bool polls_in_loop(polling *state, gt_node *branch)
{
    const gt_flow *flow = &state->kernel;
    bool repeats = false, has_poll = false;
    size_t depth = 0;
    for (state->stack[depth++] = branch; depth;) {
        const gt_node *node = state->stack[--depth];
        GT_EACH (instruction, node->block->first)
            has_poll |= polls(state, instruction) || instruction->is.effect == GT_CALL;
        for (int side = 0; side < 2; side++) {
            gt_node *next = side ? node->taken : node->next;
            place *reached = &state->of_node[next - flow->nodes];
            if (next == state->of_node[node - flow->nodes].retry ||
                !gt_region_has(flow, &state->region, next) || reached->walk == branch)
                continue;
            reached->walk = branch;
            repeats |= next == branch;
            state->stack[depth] = next;
            depth += next != branch;
        }
    }
    return repeats && has_poll;
}

/* Whatever is written only on one side of the branch is polled too. */
static void poll_region(gt_spread *spread, const gt_flow_region *region)
{
    for (size_t i = 0; i < region->count; i++) {
        GT_EACH (instruction, region->nodes[i]->block->first) {
            gt_effect effect = instruction->is.effect;
            poll_places(spread,
                        effect == GT_STORE || effect == GT_ATOMIC ? places_of(instruction) : 0);
            GT_EACH_OPERAND (operand, instruction)
                if (operand->is_result && gt_symbol_of(operand))
                    gt_spread_add(spread, operand->symbol, 1);
        }
    }
}

static void follow_branch(gt_spread *spread, const gt_ir_block *block)
{
    polling *state = spread->user;
    gt_flow *flow = &state->kernel;
    gt_node *branch = block->function == spread->ir->functions ? flow->of_block[block->id] : NULL;
    if (branch && !branch->may_repeat)
        return;
    state->waits |= !branch || state->has_jump_table || flow->steps_left < STEPS_FOR_A_BRANCH;
    if (state->waits)
        return;
    if (!state->of_node)
        prepare(state, spread->uses);
    place *own = &state->of_node[branch - flow->nodes];
    if (own->is_followed)
        return;
    own->is_followed = true;
    gt_find_region(flow, branch, &state->region);
    state->waits = polls_in_loop(state, branch);
    poll_region(spread, &state->region);
}

static uint64_t through(gt_spread *spread, const gt_instruction *instruction)
{
    polling *state = spread->user;
    gt_effect effect = instruction->is.effect;
    bool takes_polled = gt_spread_inputs(spread, instruction, GT_ALL_INPUTS);
    if (effect == GT_BRANCH && takes_polled)
        follow_branch(spread, instruction->block);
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

bool gt_may_wait(gt_ir *ir)
{
    polling state = {.kernel = gt_find_flow(ir, ir->functions),
                     .rereads = skips_the_cache(ir->module->options)};
    GT_EACH (function, ir->functions) {
        GT_EACH_INSTRUCTION (instruction, function) {
            state.rereads |= instruction->is.effect == GT_FENCE;
            state.has_jump_table |= instruction->is.op == GT_OP_brx;
        }
    }
    gt_spread spread = {ir, through, .user = &state};
    gt_spread_start(&spread);
    gt_spread_finish(&spread);
    return state.waits;
}
