#include "cli/tune/compare.h"

#include "base/clock.h"
#include "cli/shared/table.h"
#include "compile/memory.h"

/* After GT_LEAST_PAIRS rounds, more are made only while they are quick and the gain is in doubt. */
#define PATIENCE_MS 15000.0
#define SMALL_DOUBT 0.01
/* If watching the launches costs less than this share of a run, one served run gives both times. */
#define NEGLIGIBLE_SHARE 0.003
#define WATCHING_MS 0.0005 /* for a launch */
#define WATCH_START_MS 2.0

enum { MOST_ROUNDS = 12 };

typedef struct comparing {
    cli_runner *runner;
    bool watching_is_free;
    cli_comparison result;
    gt_groups judged; /* of the first served run that was watched */
    gt_pairs *pairs;  /* one for each of those */
} comparing;

bool cli_may_go_on(const cli_program_end *end)
{
    return !end->status && !end->was_told_to_end && !end->was_interrupted &&
           !cli_run_is_cancelled(NULL);
}

typedef enum run_kind { PLAIN, SERVED, WATCHED_PLAIN, WATCHED_SERVED, RUN_KINDS } run_kind;

/* Returns its time. All that `gridtune run` does around the program counts against a served one. */
static double make_run(comparing *state, run_kind kind, gt_groups *groups)
{
    cli_once run = {kind == WATCHED_PLAIN ? GT_RUN_SURVEY : GT_RUN_CACHED,
                    .has_rows = kind >= WATCHED_PLAIN, .only_times = kind >= WATCHED_PLAIN};
    double began_ms = gt_now_ms();
    if (kind == PLAIN)
        run.end = cli_run_program(&state->runner->program, NULL, &(gt_answers){0});
    else
        cli_run_once(state->runner, &run);
    state->result.end = run.end;
    *groups = run.groups;
    return gt_now_ms() - began_ms;
}

static uint64_t key_of(const gt_group *group)
{
    return gt_hint_key(group->symbol, group->total.facts.grid, group->total.facts.block);
}

/* Of the groups like this one, or with NULL of all. Those with launches in graphs have no time. */
static double kernels_ms(const gt_groups *groups, const gt_group *like)
{
    double ms = 0;
    for (const gt_group *group = groups->items; group < groups->items + groups->count; group++)
        if (!group->total.graph_launches && (!like || key_of(group) == key_of(like)))
            ms += gt_group_ms(group);
    return ms;
}

static bool is_unconfirmed(const gt_group *group)
{
    return gt_group_has_variant(group) && group->winner->confirmed_gain == 0 &&
           2 * group->total.served > group->total.launches;
}

static void add_pair(gt_pairs *pairs, double plain_ms, double served_ms)
{
    if (plain_ms > 0 && served_ms > 0)
        gt_pairs_add(pairs, plain_ms, served_ms, 1);
}

/* Takes over the served run if it is the first. */
static void note_kernels(comparing *state, const gt_groups *plain, gt_groups *served)
{
    add_pair(&state->result.kernels, kernels_ms(plain, NULL), kernels_ms(served, NULL));
    gt_groups *judged = state->pairs ? &state->judged : served;
    if (!state->pairs)
        state->pairs = gt_must_array(&served->heap, served->count + 1, sizeof *state->pairs);
    for (size_t i = 0; i < judged->count; i++)
        if (is_unconfirmed(&judged->items[i]))
            add_pair(&state->pairs[i], kernels_ms(plain, &judged->items[i]),
                     kernels_ms(served, &judged->items[i]));
    if (judged == served) {
        state->judged = *served;
        *served = (gt_groups){0};
    }
}

/* Which goes first alternates, so that a drift favours neither. */
static bool make_round(comparing *state, bool served_first)
{
    double ms[RUN_KINDS] = {0};
    gt_groups groups[RUN_KINDS] = {{.count = 0}};
    /* Kernels' times scatter far less than a process's. */
    bool goes_on = true, times_kernels = state->result.process.count < GT_LEAST_PAIRS;
    run_kind served = times_kernels && state->watching_is_free ? WATCHED_SERVED : SERVED;
    for (unsigned i = 0; i < (times_kernels ? RUN_KINDS : WATCHED_PLAIN) && goes_on; i++) {
        run_kind kind = i ^ served_first;
        if (kind != SERVED || served == SERVED)
            ms[kind] = make_run(state, kind, &groups[kind]);
        goes_on = cli_may_go_on(&state->result.end);
    }
    if (goes_on)
        add_pair(&state->result.process, ms[PLAIN], ms[served]);
    if (goes_on && times_kernels)
        note_kernels(state, &groups[WATCHED_PLAIN], &groups[WATCHED_SERVED]);
    for (int kind = 0; kind < RUN_KINDS; kind++)
        gt_groups_free(&groups[kind]);
    return goes_on;
}

/* Too few pairs have an infinite doubt, so they show neither a gain nor a loss. */
static bool has_gain(const gt_pairs *pairs)
{
    return gt_pairs_gain(pairs) - gt_pairs_doubt(pairs) > 1;
}

static bool has_loss(const gt_pairs *pairs)
{
    return gt_pairs_gain(pairs) + gt_pairs_doubt(pairs) < 1;
}

bool cli_is_slower_served(const cli_comparison *comparison)
{
    return has_loss(&comparison->process);
}

bool cli_shows_no_gain(const cli_comparison *comparison)
{
    return comparison->process.count >= GT_LEAST_PAIRS && !has_gain(&comparison->kernels) &&
           !has_gain(&comparison->process);
}

/* For launches in graphs there is only the whole process to go by, which can show that they harm.
 */
static void judge(comparing *state)
{
    gt_groups *groups = &state->judged;
    const gt_pairs *process = &state->result.process;
    bool is_slower = cli_is_slower_served(&state->result);
    for (size_t i = 0; i < groups->count; i++) {
        gt_group *group = &groups->items[i];
        const gt_pairs *pairs = group->total.graph_launches ? process : &state->pairs[i];
        if (!is_unconfirmed(group) || !pairs->count)
            continue;
        double unseen_ms = gt_group_unseen_ms(group) * (double)group->total.served;
        gt_judgement judgement = pairs != process ? gt_judge_pairs(pairs, unseen_ms)
                                 : is_slower      ? GT_WITHDRAWN
                                                  : GT_IN_DOUBT;
        cli_exit_status(gt_group_settle(groups, group, judgement, gt_pairs_gain(pairs)));
        state->result.withdrawn +=
            judgement == GT_WITHDRAWN && group->winner && !gt_group_has_variant(group);
    }
}

cli_comparison cli_compare(cli_runner *runner, double launches, double run_ms)
{
    comparing state = {.runner = runner,
                       .watching_is_free =
                           launches * WATCHING_MS + WATCH_START_MS < NEGLIGIBLE_SHARE * run_ms};
    const gt_pairs *process = &state.result.process;
    double deadline_ms = gt_now_ms() + PATIENCE_MS;
    for (unsigned round = 0; round < MOST_ROUNDS && make_round(&state, round % 2); round++)
        if (process->count >= GT_LEAST_PAIRS &&
            (gt_now_ms() > deadline_ms || gt_pairs_doubt(process) < SMALL_DOUBT))
            break;
    /* A winner of another size is not this program's to judge. */
    state.judged.is_cached = false;
    judge(&state);
    gt_groups_free(&state.judged);
    return state.result;
}

static json_t *pairs_json(const gt_pairs *pairs)
{
    if (pairs->count < GT_LEAST_PAIRS)
        return json_null();
    return json_pack("{s:f, s:f, s:f, s:f, s:I}", "plain_ms", pairs->original_ms / pairs->weight,
                     "served_ms", pairs->variant_ms / pairs->weight, "gain", gt_pairs_gain(pairs),
                     "doubt", gt_pairs_doubt(pairs), "rounds", (json_int_t)pairs->count);
}

json_t *cli_comparison_json(const cli_comparison *comparison)
{
    return gt_must(json_pack("{s:o, s:o}", "kernels", pairs_json(&comparison->kernels), "process",
                             pairs_json(&comparison->process)));
}

static void add_row(cli_table *table, const char *what, const gt_pairs *pairs)
{
    if (pairs->count < GT_LEAST_PAIRS)
        return;
    cli_cell(table, "%s", what);
    cli_cell(table, "%s", cli_duration(pairs->original_ms / pairs->weight).text);
    cli_cell(table, "%s", cli_duration(pairs->variant_ms / pairs->weight).text);
    cli_cell(table, "%zu", (size_t)pairs->count);
    cli_cell(table, "%.3fx +- %.3f", gt_pairs_gain(pairs), gt_pairs_doubt(pairs));
    cli_colour(table, has_gain(pairs) ? CLI_GOOD : has_loss(pairs) ? CLI_BAD : CLI_PLAIN);
}

void cli_print_comparison(FILE *stream, const cli_comparison *comparison)
{
    if (comparison->process.count < GT_LEAST_PAIRS)
        return;
    cli_table table = {.alignment = "lrrrl"};
    cli_heading(&table,
                (const char *[]){"delivered", "plain", "served", "rounds", "gain, 95% sure"});
    add_row(&table, "kernels", &comparison->kernels);
    add_row(&table, "whole process", &comparison->process);
    fputc('\n', stream);
    cli_table_print(&table, stream);
    fputc('\n', stream);
}
