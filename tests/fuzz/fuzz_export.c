/* An export that is accepted can be listed and charted, and survives being written and read
 * again. */
#include "cli/shared/export.h"
#include "cli/shared/listing.h"
#include "store/record.h"

#include <stdlib.h>

static void require(bool condition)
{
    if (!condition)
        abort();
}

static gridtune_status read_export(const void *text, size_t size, FILE *warnings,
                                   gt_contents *contents)
{
    FILE *file = fmemopen((void *)text, size, "r");
    require(file != NULL);
    gridtune_status status = cli_read_export("input", file, warnings, contents);
    fclose(file);
    return status;
}

static void exercise(const gt_winner_record *winner, FILE *sink)
{
    require(gt_winner_check(winner) == GRIDTUNE_OK);
    cli_selection selection = {.winners = &(cli_winner){winner, false}, .winner_count = 1};
    cli_print_winners(sink, &selection);
    cli_print_trials(sink, winner);
    cli_print_chart(sink, winner);

    char *text;
    size_t size;
    gt_contents again = {0};
    FILE *written = open_memstream(&text, &size);
    require(cli_write_json(written, &selection, CLI_JSON_EXPORT, true) == GRIDTUNE_OK);
    fclose(written);
    require(read_export(text, size, NULL, &again) == GRIDTUNE_OK &&
            gt_records_equal(gt_layout_of(winner), winner, again.winners) &&
            again.winners->trial_count == winner->trial_count);
    for (size_t i = 0; i < winner->trial_count; i++)
        require(gt_records_equal(&gt_trial_layout, &winner->trials[i], &again.winners->trials[i]));
    gt_contents_free(&again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    char *printed;
    size_t size;
    FILE *sink = open_memstream(&printed, &size);
    gt_contents contents = {0};
    read_export(data, length, sink, &contents);
    for (size_t i = 0; i < contents.winner_count; i++)
        exercise(&contents.winners[i], sink);
    gt_contents_free(&contents);
    fclose(sink);
    free(printed);
    return 0;
}
