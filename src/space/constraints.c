/* Lists the combinations of parameters' values that meet the constraints.
 *
 * It fixes one parameter after another, by halving its range of values. A constraint that is false
 * throughout the ranges ends the branch, and one that is true throughout is not tested again. So
 * the work follows the number of builds, and not the product of all the values. */
#include "space/parameters.h"

#include "space/interval.h"

#define MAX_TESTS 100000000
#define MAX_PRODUCT 1e18 /* so that a combination's code has 64 bits */

typedef struct constraint_set {
    uint64_t words[GT_MAX_CONSTRAINTS / 64];
} constraint_set;

typedef struct lister {
    gt_parameters *parameters;
    uint64_t tests;
    gt_interval bounds[GRIDTUNE_MAX_PARAMETERS];
    gt_places places, earliest;

    /* The group that is being listed. */
    gt_parameter_group *group;
    size_t capacity;
    uint32_t members;
    unsigned order[GRIDTUNE_MAX_PARAMETERS], size;
    uint16_t latest[GRIDTUNE_MAX_PARAMETERS]; /* by depth: the last place of the previous listing */
} lister;

/* NOLINTBEGIN(misc-no-recursion): no deeper than the text is long, or 15 cuts a parameter. */
static gridtune_status add_constraint(gt_parameters *parameters, const gt_expression *expression)
{
    /* The two sides may concern different groups. */
    if (expression->kind == GT_AND) {
        GT_TRY(add_constraint(parameters, expression->left));
        return add_constraint(parameters, expression->right);
    }
    if (parameters->constraint_count == GT_MAX_CONSTRAINTS)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "there may be at most %d constraints",
                       GT_MAX_CONSTRAINTS);
    parameters->constraints[parameters->constraint_count++] = expression;
    return GRIDTUNE_OK;
}

gridtune_status gt_parameters_constrain(gt_parameters *parameters, const char *text)
{
    const gt_expression *expression;
    GT_TRY(gt_parameters_read_expression(parameters, text, &expression));
    return add_constraint(parameters, expression);
}

static gridtune_status too_many_builds(void)
{
    return gt_fail(GRIDTUNE_ERROR_TOO_LARGE,
                   "more than %d builds meet the constraints; narrow a parameter",
                   GRIDTUNE_MAX_CANDIDATES);
}

static gridtune_status no_build(void)
{
    return gt_fail(GRIDTUNE_ERROR_INVALID, "no values meet the constraints");
}

static bool is_earliest(const lister *state)
{
    for (uint32_t left = state->members; left; left &= left - 1) {
        int i = __builtin_ctz(left);
        const uint16_t *positions = state->parameters->items[i].positions;
        if (state->places.of[i] != state->earliest.of[i])
            return positions[state->places.of[i]] < positions[state->earliest.of[i]];
    }
    return false;
}

static gridtune_status add_combination(lister *state)
{
    gt_parameter_group *group = state->group;
    if (group->count == GRIDTUNE_MAX_CANDIDATES)
        return too_many_builds();
    uint64_t *codes = gt_with_room(group->codes, group->count, &state->capacity, sizeof *codes);
    if (!codes)
        return gt_no_memory();
    group->codes = codes;
    bool replaces = group->count == 0 || is_earliest(state);
    uint64_t code = 0;
    for (unsigned depth = 0; depth < state->size; depth++) {
        unsigned i = state->order[depth];
        code += state->places.of[i] * state->parameters->items[i].weight;
        state->earliest.of[i] = replaces ? state->places.of[i] : state->earliest.of[i];
    }
    codes[group->count++] = code;
    return GRIDTUNE_OK;
}

/* Tests the open constraints on one parameter, and drops those that now hold. False if one cannot.
 * `unfixed` has the parameters that still have several values. */
static bool may_hold(lister *state, unsigned parameter, uint32_t unfixed, constraint_set *open)
{
    for (size_t word = 0; word * 64 < state->parameters->constraint_count; word++) {
        for (uint64_t left = open->words[word]; left; left &= left - 1) {
            int bit = __builtin_ctzll(left);
            const gt_expression *constraint = state->parameters->constraints[word * 64 + bit];
            if (!(constraint->uses >> parameter & 1))
                continue;
            state->tests++;
            gt_interval value = gt_expression_bounds(constraint, state->bounds);
            if (gt_is_always_true(value))
                open->words[word] &= ~(UINT64_C(1) << bit);
            else if (gt_is_always_false(value) || !(constraint->uses & unfixed))
                return false;
        }
    }
    return true;
}

static void set_bounds(lister *state, unsigned parameter, size_t first, size_t end)
{
    const double *numbers = state->parameters->items[parameter].numbers;
    if (numbers)
        state->bounds[parameter] = (gt_interval){numbers[first], numbers[end - 1]};
}

/* The values that meet a constraint move little from one combination to the next. So a range is
 * first cut on either side of the latest such place, and only then halved. */
static size_t split_of(size_t first, size_t end, size_t latest)
{
    if (first + 1 < latest && latest <= end)
        return latest - 1;
    return first < latest + 2 && latest + 2 < end ? latest + 2 : first + (end - first) / 2;
}

static gridtune_status list_from(lister *state, unsigned depth, uint32_t unfixed,
                                 const constraint_set *open);

/* The parameter at this depth has the places from `first` to before `end`. */
static gridtune_status list_range(lister *state, unsigned depth, size_t first, size_t end,
                                  uint32_t unfixed, const constraint_set *inherited)
{
    unsigned parameter = state->order[depth];
    constraint_set open = *inherited;
    bool is_fixed = end - first == 1;
    unfixed &= ~((uint32_t)is_fixed << parameter);
    set_bounds(state, parameter, first, end);
    if (state->tests > MAX_TESTS)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE,
                       "the constraints take more than %d tests to solve; narrow a parameter",
                       MAX_TESTS);
    if (!may_hold(state, parameter, unfixed, &open))
        return GRIDTUNE_OK;
    if (is_fixed) {
        state->places.of[parameter] = (uint16_t)first;
        return list_from(state, depth + 1, unfixed, &open);
    }
    size_t middle = split_of(first, end, state->latest[depth]);
    GT_TRY(list_range(state, depth, first, middle, unfixed, &open));
    return list_range(state, depth, middle, end, unfixed, &open);
}

static gridtune_status list_from(lister *state, unsigned depth, uint32_t unfixed,
                                 const constraint_set *open)
{
    if (depth == state->size)
        return add_combination(state);
    unsigned parameter = state->order[depth];
    size_t count = state->parameters->items[parameter].count;
    state->latest[depth] = state->places.of[parameter];
    gridtune_status status = list_range(state, depth, 0, count, unfixed, open);
    set_bounds(state, parameter, 0, count);
    return status;
}
/* NOLINTEND(misc-no-recursion) */

static double product_of(const gt_parameters *parameters, uint32_t members)
{
    double product = 1;
    for (; members; members &= members - 1)
        product *= (double)parameters->items[__builtin_ctz(members)].count;
    return product;
}

static uint32_t connected_to(const gt_parameters *parameters, uint32_t members)
{
    for (uint32_t before = 0; before != members;) {
        before = members;
        for (size_t i = 0; i < parameters->constraint_count; i++)
            if (parameters->constraints[i]->uses & members)
                members |= parameters->constraints[i]->uses;
    }
    return members;
}

/* Next come the parameters of the constraint that the fewest further combinations complete. */
static void choose_order(lister *state)
{
    const gt_parameters *parameters = state->parameters;
    state->size = 0;
    for (uint32_t left = state->members; left;) {
        uint32_t next = left;
        for (size_t i = 0; i < parameters->constraint_count; i++) {
            uint32_t needed = parameters->constraints[i]->uses & left;
            if (needed && product_of(parameters, needed) < product_of(parameters, next))
                next = needed;
        }
        for (left &= ~next; next; next &= next - 1)
            state->order[state->size++] = (unsigned)__builtin_ctz(next);
    }
}

static gridtune_status list_group(lister *state, uint32_t members)
{
    gt_parameters *parameters = state->parameters;
    state->members = members;
    state->group = &parameters->groups[parameters->group_count];
    state->capacity = 0;
    choose_order(state);
    /* The codes then come out in ascending order. */
    uint64_t weight = 1;
    for (unsigned depth = state->size; depth-- > 0;) {
        gt_parameter_values *parameter = &parameters->items[state->order[depth]];
        parameter->group = (unsigned)parameters->group_count;
        parameter->weight = weight;
        weight *= parameter->count;
        set_bounds(state, state->order[depth], 0, parameter->count);
    }
    parameters->group_count++;
    constraint_set open = {{0}};
    for (size_t i = 0; i < parameters->constraint_count; i++)
        open.words[i / 64] |= (uint64_t)((parameters->constraints[i]->uses & members) != 0)
                              << i % 64;
    GT_TRY(list_from(state, 0, members, &open));
    return state->group->count ? GRIDTUNE_OK : no_build();
}

gridtune_status gt_parameters_list_builds(gt_parameters *parameters)
{
    lister state = {.parameters = parameters};
    uint32_t left = (UINT32_C(1) << parameters->count) - 1;
    if (product_of(parameters, left) > MAX_PRODUCT)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "the parameters have more than %g combinations",
                       MAX_PRODUCT);
    for (size_t i = 0; i < parameters->constraint_count; i++)
        if (!parameters->constraints[i]->uses &&
            !gt_is_always_true(gt_expression_bounds(parameters->constraints[i], state.bounds)))
            return no_build();
    uint64_t count = 1;
    for (; left; left &= ~state.members) {
        GT_TRY(list_group(&state, connected_to(parameters, left & -left)));
        state.group->weight = (uint32_t)count;
        count *= state.group->count;
        if (count > GRIDTUNE_MAX_CANDIDATES)
            return too_many_builds();
    }
    parameters->build_count = (uint32_t)count;
    uint32_t earliest = 0;
    GT_TRY(gt_build_number(parameters, &state.earliest, &earliest));
    gt_make_baseline(parameters, earliest);
    return GRIDTUNE_OK;
}
