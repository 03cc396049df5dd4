/* gridtune show: lists the winners, or a kernel's trials. */
#include "cli/commands.h"
#include "cli/run/stored.h"
#include "cli/shared/export.h"
#include "cli/shared/labels.h"
#include "cli/shared/listing.h"
#include "cli/shared/table.h"
#include "cli/shared/words.h"
#include "store/code_hash.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct request {
    cli_filter filter;
    bool only_faults, only_runs, json;
} request;

static const cli_option options[] = {
    CLI_FILTER_OPTIONS(request),
    {"faults", NULL, "only the candidates that faulted", CLI_FIELD(request, only_faults)},
    {"runs", NULL, "only the summary of each program's latest 'gridtune run'",
     CLI_FIELD(request, only_runs)},
    {"json", NULL, "an array with one object a winner, or else one a fault or a run",
     CLI_FIELD(request, json)},
    {0}};

const cli_syntax cli_show_syntax = {
    "show",
    "Usage: gridtune show [KERNEL...] [FLAG...]\n"
    "Lists the cached winners, and the candidates that faulted. For a named kernel, it prints\n"
    "every tried candidate's time or why it was rejected, and a chart.\n",
    options, "A candidate that was only timed is marked as not compared.\n"};

static void print_line(const char *label, const char *text, const char *after)
{
    printf("  %-14s", label);
    cli_put_plain(stdout, text);
    printf("%s\n", after);
}

static void print_choice(const char *label, const char *config, double time_ms)
{
    if (!*config)
        return;
    char after[sizeof(cli_word) + 2] = "";
    if (time_ms > 0)
        snprintf(after, sizeof after, "  %s", cli_duration(time_ms).text);
    print_line(label, config, after);
}

static double time_of(const gt_winner_record *winner, const char *config)
{
    for (size_t i = 0; i < winner->trial_count; i++)
        if (cli_has_time(&winner->trials[i]) && strcmp(winner->trials[i].config, config) == 0)
            return winner->trials[i].time_ms;
    return 0;
}

static size_t count_tried(const gt_winner_record *winner)
{
    size_t tried = 0;
    for (size_t i = 0; i < winner->trial_count; i++)
        tried += winner->trials[i].outcome != GT_TRIAL_ILLEGAL;
    return tried;
}

static void print_comparisons(const gt_winner_record *winner)
{
    size_t uncompared = 0;
    for (size_t i = 0; i < winner->trial_count; i++)
        uncompared += cli_is_uncompared(winner, &winner->trials[i]);
    if (!uncompared)
        return;
    if (cli_knows_compared(winner))
        printf("  %-14s%s only timed, and may be wrong\n", "not compared",
               cli_count(uncompared, "candidate").text);
    else
        print_line("not compared", "unknown: this tune did not note which outputs it checked", "");
}

/* For a pin between single quotes in a shell. A bare semicolon would end the pin. */
static gridtune_status print_quoted(const char *text)
{
    char *quoted = malloc(4 * strlen(text) + 1), *end = quoted;
    if (!quoted)
        return gt_no_memory();
    for (; *text; text++)
        end = stpcpy(end, *text == '\'' ? "'\\''" : *text == ';' ? "\\;" : (char[]){*text, '\0'});
    *end = '\0';
    cli_put_plain(stdout, quoted);
    free(quoted);
    return GRIDTUNE_OK;
}

static gridtune_status print_pin(const gt_winner_record *winner)
{
    printf("  %-14sGRIDTUNE_PIN='", "to pin it");
    GT_TRY(print_quoted(winner->identity.kernel));
    putchar(':');
    GT_TRY(print_quoted(winner->config));
    puts("'");
    return GRIDTUNE_OK;
}

static void print_derivation(const gt_winner_record *winner)
{
    print_line("derived",
               gt_has_code(winner) ? "its code is in the cache" : "the original kernel stays", "");
    const char *contract = winner->code[GT_SPECIALISED].contract;
    contract = *contract ? contract : winner->code[GT_GENERAL].contract;
    if (*contract)
        print_line("compiled for", contract, "");
}

static gridtune_status print_summary(const cli_winner *entry)
{
    const gt_winner_record *winner = entry->record;
    bool is_derived = winner->kind == GT_DERIVED;
    print_choice("winner", is_derived ? cli_winner_words(winner).text : winner->config,
                 winner->time_ms);
    print_choice("baseline",
                 is_derived ? cli_variant_words(winner->baseline_config, false).text
                            : winner->baseline_config,
                 winner->baseline_ms);
    print_choice("occupancy API", winner->occupancy_config,
                 time_of(winner, winner->occupancy_config));
    if (cli_speedup(winner) > 0)
        printf("  %-14s%.2fx over the baseline\n", "speed-up", cli_speedup(winner));
    if (gt_cold_gain(winner->cold) > 0)
        printf("  %-14s%.2fx: %s against %s\n", "in a cold L2", gt_cold_gain(winner->cold),
               cli_duration(winner->cold.winner_ms).text,
               cli_duration(winner->cold.baseline_ms).text);
    printf("  %-14s%s, %s, effort %s; tried %zu of %" PRIu64 " legal candidates in %s, on %s\n",
           "search", gt_name_of(&gt_state_names, winner->state),
           winner->verified ? "verified" : "unverified",
           gt_name_of(&gt_stored_effort_names, winner->effort), count_tried(winner),
           winner->candidates, cli_duration(winner->tune_ms).text, cli_date(winner->tuned_at).text);
    print_comparisons(winner);
    if (*winner->family)
        print_line("source", winner->family, "");
    print_line("fingerprint", winner->identity.fingerprint,
               entry->superseded ? " (superseded)" : "");
    print_line("space", winner->identity.space, "");
    if (*winner->identity.tag)
        print_line("tag", winner->identity.tag, "");
    if (winner->kind == GT_FROM_SOURCE)
        print_line("from source", "its code is in the cache", "");
    if (!is_derived)
        return print_pin(winner);
    print_derivation(winner);
    return GRIDTUNE_OK;
}

static void print_heading(const gt_winner_record *winner)
{
    gt_heap heap = {0};
    cli_paragraph(stdout, CLI_BOLD, "%s at %s on %s", cli_label(&heap, winner->identity.kernel),
                  cli_size_of(winner).text, winner->identity.device);
    gt_heap_free(&heap);
}

static void print_trials(const gt_winner_record *winner)
{
    cli_print_trials(stdout, winner);
    fputs(winner->trial_count ? "\n" : "", stdout);
}

/* A terminal gets every long table first, which leaves the charts and winners on the screen. */
static gridtune_status print_details(const cli_selection *selection)
{
    bool tables_first = isatty(STDOUT_FILENO);
    for (size_t i = 0; tables_first && i < selection->winner_count; i++) {
        const gt_winner_record *winner = selection->winners[i].record;
        if (winner->trial_count)
            print_heading(winner);
        print_trials(winner);
    }
    if (tables_first)
        cli_print_faults(stdout, selection);
    for (size_t i = 0; i < selection->winner_count; i++) {
        const gt_winner_record *winner = selection->winners[i].record;
        fputs(i || (tables_first && selection->fault_count) ? "\n" : "", stdout);
        print_heading(winner);
        if (!tables_first)
            print_trials(winner);
        GT_TRY(cli_print_chart(stdout, winner));
        GT_TRY(print_summary(&selection->winners[i]));
    }
    if (!tables_first)
        cli_print_faults(stdout, selection);
    return GRIDTUNE_OK;
}

static gridtune_status print_text(const cli_selection *selection, bool in_detail, bool only_faults)
{
    if (!selection->winner_count && !selection->fault_count)
        cli_say("found no %s in the cache '%s'", only_faults ? "faults" : "winners",
                selection->path);
    if (in_detail)
        return print_details(selection);
    cli_print_winners(stdout, selection);
    cli_print_faults(stdout, selection);
    return GRIDTUNE_OK;
}

static gridtune_status print_json(const cli_selection *selection, bool in_detail, bool only_faults)
{
    return cli_write_json(stdout, selection, only_faults ? CLI_JSON_FAULTS : CLI_JSON_WINNERS,
                          in_detail);
}

static gridtune_status print_runs(const request *asked, const char *cache)
{
    json_t *runs;
    gridtune_status status = cli_load_runs(cache, &asked->filter, &runs);
    if (status == GRIDTUNE_OK && asked->json)
        cli_print_json(json_incref(runs));
    else if (status == GRIDTUNE_OK)
        cli_print_runs(stdout, runs);
    json_decref(runs);
    return status;
}

int cli_show(int argc, char **argv)
{
    request asked = {0};
    int parsed = cli_parse_filtered(&cli_show_syntax, argc, argv, &asked, &asked.filter);
    if (parsed != CLI_CONTINUE)
        return parsed;
    bool in_detail = asked.filter.with_trials = asked.filter.kernel_count && !asked.only_faults;

    cli_selection selection;
    gridtune_status status = cli_select(&asked.filter, &selection);
    if (status == GRIDTUNE_OK && !asked.only_runs) {
        cli_warn_of_left_out(selection.path, selection.contents.left_out);
        if (asked.only_faults)
            selection.winner_count = 0;
        status = (asked.json ? print_json : print_text)(&selection, in_detail, asked.only_faults);
    }
    if (status == GRIDTUNE_OK && (asked.only_runs || (!asked.json && !asked.only_faults)))
        status = print_runs(&asked, selection.path);
    cli_selection_free(&selection);
    return cli_stored_exit(status);
}
