/* gridtune prune: removes winners and faults from the cache. */
#include "cli/commands.h"
#include "cli/shared/listing.h"
#include "cli/shared/terminal.h"
#include "store/runs.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct request {
    cli_filter filter;
    double age_ms; /* negative for any */
    bool superseded, only_faults, all, impossible, dry_run, as_json;
} request;

static const cli_option options[] = {
    CLI_FILTER_OPTIONS(request),
    {"older-than", "AGE", "only those older than 90d, 12h, 30m, 45s or 2w; a bare number is days",
     CLI_DURATION(request, age_ms, CLI_DAYS)},
    {"superseded", NULL,
     "only those whose program has been rebuilt with other code, and tuned again",
     CLI_FIELD(request, superseded)},
    {"faults", NULL, "only faults, so that their candidates are tried again",
     CLI_FIELD(request, only_faults)},
    {"all", NULL, "no condition: every winner and fault", CLI_FIELD(request, all)},
    {"impossible", NULL, "remove the rows that cannot be read, alone or besides the above",
     CLI_FIELD(request, impossible)},
    {"dry-run", NULL, "list what would go, and change nothing", CLI_FIELD(request, dry_run),
     .letter = 'n'},
    {"json", NULL, "print the counts as JSON", CLI_FIELD(request, as_json)},
    {0}};

const cli_syntax cli_prune_syntax = {
    "prune",
    "Usage: gridtune prune [KERNEL...] [FLAG...]\n"
    "Removes the winners, with their trials, and the faults that meet every condition given.\n",
    options, NULL};

static bool has_condition(const request *asked)
{
    const cli_filter *filter = &asked->filter;
    return filter->kernel_count || filter->device || filter->size.dimensions ||
           asked->age_ms >= 0 || asked->superseded || asked->only_faults || asked->all;
}

static bool is_doomed(const request *asked, int64_t age_seconds, bool superseded)
{
    return has_condition(asked) && (superseded || !asked->superseded) &&
           (asked->age_ms < 0 || (double)age_seconds * CLI_SECONDS >= asked->age_ms);
}

/* Narrows the selection to what is to go, and copies that into `doomed`. */
static gridtune_status choose(const request *asked, cli_selection *selection, gt_contents *doomed)
{
    int64_t now = time(NULL);
    for (size_t i = 0; i < selection->winner_count && !asked->only_faults; i++) {
        cli_winner winner = selection->winners[i];
        if (!is_doomed(asked, now - winner.record->tuned_at, winner.superseded))
            continue;
        selection->winners[doomed->winner_count] = winner;
        GT_TRY(gt_contents_add_winner(doomed, winner.record));
    }
    for (size_t i = 0; i < selection->fault_count; i++) {
        cli_fault fault = selection->faults[i];
        if (!is_doomed(asked, now - fault.record->faulted_at, fault.superseded))
            continue;
        selection->faults[doomed->fault_count] = fault;
        GT_TRY(gt_contents_add_fault(doomed, fault.record));
    }
    selection->winner_count = doomed->winner_count;
    selection->fault_count = doomed->fault_count;
    return GRIDTUNE_OK;
}

static gridtune_status count_impossible(const char *path, size_t *rows)
{
    gt_contents everything = {0};
    gridtune_status status = gt_cache_load(path, &(gt_cache_query){.with_code = true}, &everything);
    *rows = everything.left_out;
    gt_contents_free(&everything);
    return status;
}

static gridtune_status prune(const request *asked, cli_selection *selection, gt_contents *doomed)
{
    GT_TRY(cli_select(&asked->filter, selection));
    GT_TRY(choose(asked, selection, doomed));
    if (asked->impossible)
        GT_TRY(count_impossible(selection->path, &doomed->left_out));
    /* They would speak of winners that are gone. */
    bool outdates_runs = asked->all;
    for (size_t i = 0; i < doomed->winner_count; i++)
        outdates_runs |= doomed->winners[i].kind == GT_DERIVED;
    if (outdates_runs && !asked->dry_run)
        GT_TRY(gt_cache_remove_runs(selection->path));
    if (asked->dry_run || !(doomed->winner_count + doomed->fault_count + doomed->left_out))
        return GRIDTUNE_OK;
    return gt_cache_remove(selection->path, doomed, doomed->left_out > 0);
}

static void print_text(const cli_selection *selection, size_t impossible, bool dry_run)
{
    cli_print_winners(stdout, selection);
    cli_print_faults(stdout, selection);
    printf("%s %s and %s", dry_run ? "Would remove" : "Removed",
           cli_count(selection->winner_count, "winner").text,
           cli_count(selection->fault_count, "fault").text);
    if (impossible)
        printf(", and %s", cli_count(impossible, "impossible row").text);
    putchar('\n');
}

static int run(const request *asked)
{
    cli_selection selection;
    gt_contents doomed = {0};
    int status = cli_stored_exit(prune(asked, &selection, &doomed));
    if (status == CLI_DONE && asked->as_json)
        status = cli_print_json(json_pack(
            "{sb sI sI sI}", "dry_run", asked->dry_run, "winners", (json_int_t)doomed.winner_count,
            "faults", (json_int_t)doomed.fault_count, "impossible", (json_int_t)doomed.left_out));
    else if (status == CLI_DONE)
        print_text(&selection, doomed.left_out, asked->dry_run);
    gt_contents_free(&doomed);
    cli_selection_free(&selection);
    return status;
}

int cli_prune(int argc, char **argv)
{
    request asked = {.filter.is_for_removal = true, .age_ms = -1};
    int parsed = cli_parse_filtered(&cli_prune_syntax, argc, argv, &asked, &asked.filter);
    if (parsed != CLI_CONTINUE)
        return parsed;
    if (!has_condition(&asked) && !asked.impossible)
        return cli_fail(CLI_USAGE, "prune needs a condition: --kernel, --device, --size, "
                                   "--older-than, --superseded, --faults, --impossible or --all");
    return run(&asked);
}
