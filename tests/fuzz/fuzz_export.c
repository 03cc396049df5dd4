/* An export that is accepted can be listed and charted, and survives being written and read
 * again. */
#include "cache/record.h"
#include "cli/formats/export.h"
#include "cli/print/listing.h"

#include <stdlib.h>

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void exercise(const gt_winner_record *winner, FILE *sink)
{
    require(gt_record_check(&gt_winner_layout, winner) == GRIDTUNE_OK);
    cli_selection selection = {.winners = &(cli_winner){winner, false}, .winner_count = 1};
    cli_print_winners(sink, &selection);
    cli_print_trials(sink, winner);
    cli_print_chart(sink, winner);

    char *text;
    size_t size;
    gt_contents again = {0};
    require(cli_selection_to_json(&selection, CLI_JSON_REPORT, true, &text, &size) == GRIDTUNE_OK &&
            cli_read_export("again", text, size, NULL, &again) == GRIDTUNE_OK &&
            gt_records_equal(&gt_winner_layout, winner, again.winners) &&
            again.winners->trial_count == winner->trial_count);
    for (size_t i = 0; i < winner->trial_count; i++)
        require(gt_records_equal(&gt_trial_layout, &winner->trials[i], &again.winners->trials[i]));
    gt_contents_free(&again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    FILE *sink = fopen("/dev/null", "w");
    gt_contents contents = {0};
    cli_read_export("input", (const char *)data, length, sink, &contents);
    for (size_t i = 0; i < contents.winner_count; i++)
        exercise(&contents.winners[i], sink);
    gt_contents_free(&contents);
    fclose(sink);
    return 0;
}
