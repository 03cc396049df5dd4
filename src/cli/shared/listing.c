#include "cli/shared/listing.h"

#include "base/text.h"
#include "cli/shared/labels.h"
#include "cli/shared/table.h"
#include "cli/shared/words.h"
#include "compile/memory.h"
#include "compile/ptx.h"
#include "store/standing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *cli_name_of(gt_heap *heap, const gt_identity *identity)
{
    return identity->kernel[0] == '_' ? gt_demangle(heap, identity->kernel) : identity->kernel;
}

const char **cli_labels_in(gt_heap *heap, const cli_selection *selection, int width)
{
    size_t winners = selection->winner_count, count = winners + selection->fault_count;
    const char **labels = gt_must_array(heap, count + 1, sizeof *labels);
    for (size_t i = 0; i < count; i++)
        labels[i] = i < winners ? selection->winners[i].record->identity.kernel
                                : selection->faults[i - winners].record->identity.kernel;
    cli_label_all(heap, labels, count, width);
    return labels;
}

bool cli_knows_compared(const gt_winner_record *winner)
{
    bool knows = !winner->verified || (winner->family && *winner->family);
    for (size_t i = 0; i < winner->trial_count && !knows; i++)
        knows = winner->trials[i].compared;
    return knows;
}

bool cli_is_uncompared(const gt_winner_record *winner, const gt_trial_record *trial)
{
    return trial->outcome == GT_TRIAL_MEASURED && !trial->compared &&
           strcmp(trial->config, winner->baseline_config) != 0;
}

static void note(gt_text *notes, bool applies, const char *lead, const char *words)
{
    if (applies)
        gt_text_add(notes, "%s%s%s", notes->length ? ", " : "", lead, words);
}

static void ratio_cell(cli_table *table, double ratio)
{
    if (ratio > 0)
        cli_cell(table, "%.2fx", ratio);
    else
        cli_cell(table, "-");
}

static void add_winner_row(cli_table *table, const cli_winner *entry, const char *label)
{
    const gt_winner_record *winner = entry->record;
    char buffer[GT_MESSAGE_SIZE];
    gt_text notes = gt_text_in(buffer, sizeof buffer);
    note(&notes, entry->superseded, "", "superseded");
    note(&notes, winner->kind != GT_DECLARED, "",
         winner->kind == GT_FROM_SOURCE ? "from source" : "derived");
    note(&notes, !gt_is_sound(winner), "", "outdated: tune again");
    note(&notes, !winner->verified, "", "unverified");
    note(&notes, winner->state != GT_FINAL, "", gt_name_of(&gt_state_names, winner->state));
    note(&notes, *winner->identity.tag, "tag ", winner->identity.tag);

    cli_cell(table, "%s", label);
    cli_cell(table, "%s", cli_size_of(winner).text);
    cli_cell(table, "%s", cli_duration(winner->time_ms).text);
    ratio_cell(table, cli_speedup(winner));
    cli_colour(table, cli_speedup(winner) > 1 ? CLI_GOOD : CLI_PLAIN);
    cli_cell(table, "%s", cli_date(winner->tuned_at).text);
    cli_cell(table, "%s%s%s%s",
             winner->kind == GT_DERIVED ? cli_winner_words(winner).text : winner->config,
             *buffer ? "  (" : "", buffer, *buffer ? ")" : "");
}

void cli_print_winners(FILE *stream, const cli_selection *selection)
{
    static const char *const titles[] = {"kernel", "size", "time", "speed-up", "tuned", "winner"};
    gt_heap heap = {0};
    const char **label = cli_labels_in(&heap, selection, cli_label_width(stream));
    const cli_winner *entry = selection->winners, *end = entry + selection->winner_count;
    while (entry < end) {
        const char *device = entry->record->identity.device;
        fputs(entry == selection->winners ? "" : "\n", stream);
        cli_paragraph(stream, CLI_BOLD, "%s", device);
        cli_table table = {.alignment = "lrrrll"};
        cli_heading(&table, titles);
        while (entry < end && strcmp(entry->record->identity.device, device) == 0)
            add_winner_row(&table, entry++, *label++);
        cli_table_print(&table, stream);
    }
    gt_heap_free(&heap);
}

void cli_print_faults(FILE *stream, const cli_selection *selection)
{
    static const char *const titles[] = {"kernel", "faulted", "candidate", "reason"};
    gt_heap heap = {0};
    const char **label =
        cli_labels_in(&heap, selection, cli_label_width(stream)) + selection->winner_count;
    const cli_fault *entry = selection->faults, *end = entry + selection->fault_count;
    while (entry < end) {
        const char *device = entry->record->identity.device;
        fputs(entry == selection->faults && !selection->winner_count ? "" : "\n", stream);
        cli_paragraph(stream, CLI_BOLD, "Faults on %s", device);
        cli_table table = {.alignment = "llll"};
        cli_heading(&table, titles);
        for (; entry < end && strcmp(entry->record->identity.device, device) == 0; entry++) {
            const gt_fault_record *fault = entry->record;
            cli_cell(&table, "%s", *label++);
            cli_cell(&table, "%s", cli_date(fault->faulted_at).text);
            cli_cell(&table, "%s", fault->config);
            cli_cell(&table, "%s%s", fault->reason, entry->superseded ? "  (superseded)" : "");
        }
        cli_table_print(&table, stream);
    }
    gt_heap_free(&heap);
}

typedef struct ranked {
    const gt_trial_record *trial;
} ranked;

static int order_trials(const void *first, const void *second)
{
    const gt_trial_record *a = ((const ranked *)first)->trial, *b = ((const ranked *)second)->trial;
    if (cli_has_time(a) != cli_has_time(b))
        return cli_has_time(a) ? -1 : 1;
    if (cli_has_time(a) && a->time_ms != b->time_ms)
        return a->time_ms < b->time_ms ? -1 : 1;
    return (a > b) - (a < b);
}

static void add_trial_row(cli_table *table, const gt_winner_record *winner,
                          const gt_trial_record *trial, bool knows_compared)
{
    char buffer[96];
    gt_text roles = gt_text_in(buffer, sizeof buffer);
    note(&roles, strcmp(trial->config, winner->config) == 0, "", "winner");
    note(&roles, strcmp(trial->config, winner->baseline_config) == 0, "", "baseline");
    note(&roles, strcmp(trial->config, winner->occupancy_config) == 0, "", "occupancy API");
    note(&roles, knows_compared && cli_is_uncompared(winner, trial), "", "not compared");
    note(&roles, trial->outcome != GT_TRIAL_MEASURED, "",
         gt_name_of(&gt_trial_outcome_names, trial->outcome));

    bool timed = cli_has_time(trial);
    cli_cell(table, "%s", cli_duration(timed ? trial->time_ms : 0).text);
    /* One sample has no spread to speak of. */
    if (timed && trial->samples != 1)
        cli_cell(table, "%.1f%%", 100 * trial->spread);
    else
        cli_cell(table, "-");
    cli_cell(table, "%u", trial->samples);
    cli_cell(table, "%u", trial->registers);
    cli_cell(table, "%" PRIu64, trial->local_bytes);
    cli_cell(table, "%.0f%%", 100 * trial->occupancy);
    cli_cell(table, "%s%s%s%s%s",
             winner->kind == GT_DERIVED ? cli_variant_words(trial->config, false).text
                                        : trial->config,
             *buffer ? "  " : "", buffer, *trial->reason ? ": " : "", trial->reason);
}

void cli_print_trials(FILE *stream, const gt_winner_record *winner)
{
    static const char *const titles[] = {"time",  "spread",    "samples",  "regs",
                                         "local", "occupancy", "candidate"};
    if (!winner->trial_count)
        return;
    cli_table table = {.alignment = "rrrrrrl"};
    ranked *order = gt_must_array(&table.heap, winner->trial_count, sizeof *order);
    for (size_t i = 0; i < winner->trial_count; i++)
        order[i].trial = &winner->trials[i];
    qsort(order, winner->trial_count, sizeof *order, order_trials);
    cli_heading(&table, titles);
    bool knows_compared = cli_knows_compared(winner);
    for (size_t i = 0; i < winner->trial_count; i++)
        add_trial_row(&table, winner, order[i].trial, knows_compared);
    cli_table_print(&table, stream);
}
