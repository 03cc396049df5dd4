#include "cli/run/shapes.h"

#include "base/stats.h"
#include "compile/memory.h"
#include "compile/ptx.h"
#include "handle/tuner.h"
#include "store/derived.h"
#include "store/record.h"

#include <math.h>

/* Events add a little to both times, so this is less than what tuning asks for. */
#define LEAST_GAIN 1.01

enum { LEAST_PAIRS = 4, GAIN_UNIT = 1000 };

static uint64_t buckets_of(const gt_profile_row *row)
{
    return gt_derived_buckets(row->facts.grid, row->facts.block);
}

static bool has_same_key(const cli_shape *shape, const gt_profile_row *row, const gt_device *device)
{
    const gt_profile_row *total = &shape->total;
    return total->fingerprint == row->fingerprint && shape->device == device &&
           memcmp(total->facts.block, row->facts.block, sizeof row->facts.block) == 0 &&
           buckets_of(total) == buckets_of(row) && strcmp(total->symbol, row->symbol) == 0;
}

static void add_time(gt_sampled_time *total, const gt_sampled_time *time)
{
    total->weighted_ms += time->weighted_ms;
    total->weight += time->weight;
    total->count += time->count;
}

static void add_row(cli_shape *shape, const gt_profile_row *row, size_t index)
{
    gt_profile_row *total = &shape->total;
    total->launches += row->launches;
    total->graph_launches += row->graph_launches;
    total->suited += row->suited;
    total->served += row->served;
    add_time(&total->original, &row->original);
    add_time(&total->variant, &row->variant);
    for (unsigned i = 0; i < row->gain_count && total->gain_count < GT_CONFIRMING_PAIRS &&
                         row->served_tuned_at == total->served_tuned_at;
         i++)
        total->gains[total->gain_count++] = row->gains[i];
    total->has_other_constants |= row->has_other_constants;
    total->facts.grid_varies |= row->facts.grid_varies || memcmp(total->facts.grid, row->facts.grid,
                                                                 sizeof row->facts.grid) != 0;
    for (size_t i = 0; i < sizeof row->facts.varying; i++)
        total->facts.varying[i] |= row->facts.varying[i];
    if (!total->has_capture[GT_FIRST_CAPTURE] && row->has_capture[GT_FIRST_CAPTURE]) {
        memcpy(total->has_capture, row->has_capture, sizeof row->has_capture);
        total->first_is_all_zero = row->first_is_all_zero;
        total->device = row->device;
        shape->captured_row = index;
    }
}

static void take_row(cli_shapes *shapes, const gt_profile_row *row, size_t index)
{
    const gt_device *device;
    if (!row->is_ready || !row->launches)
        return;
    gt_must(gt_described_device(shapes->tuner, &row->device, &device) == GRIDTUNE_OK ? row : NULL);
    for (size_t i = 0; i < shapes->count; i++) {
        if (has_same_key(&shapes->items[i], row, device)) {
            add_row(&shapes->items[i], row, index);
            return;
        }
    }
    cli_shape *shape = &shapes->items[shapes->count++];
    *shape = (cli_shape){.total = *row,
                         .captured_row = index,
                         .device = device,
                         .name = gt_demangle(&shapes->heap, row->symbol)};
}

/* A kernel that runs only in graphs has no time until it is tuned. */
static double likely_ms(const cli_shape *shape)
{
    double ms = cli_shape_original_ms(shape);
    return ms > 0 ? ms : (double)shape->total.launches * GT_LAUNCH_MS;
}

static int by_cost(const void *first, const void *second)
{
    double a = likely_ms(first), b = likely_ms(second);
    return (a < b) - (a > b);
}

void cli_shapes_read(cli_shapes *shapes, const gt_profile *profile)
{
    size_t rows = profile->row_count;
    shapes->is_incomplete = rows > GT_PROFILE_ROWS;
    rows = shapes->is_incomplete ? GT_PROFILE_ROWS : rows;
    shapes->items = gt_must_array(&shapes->heap, rows, sizeof *shapes->items);
    for (size_t i = 0; i < rows; i++)
        take_row(shapes, &profile->rows[i], i);
    for (cli_shape *shape = shapes->items; shape < shapes->items + shapes->count; shape++)
        if (profile->mode != GT_RUN_SURVEY && cli_shape_reread(shapes, shape) != GRIDTUNE_OK)
            shape->reason = gt_must_format(&shapes->heap, "%s", gridtune_last_error());
    qsort(shapes->items, shapes->count, sizeof *shapes->items, by_cost);
}

void cli_shapes_free(cli_shapes *shapes)
{
    for (size_t i = 0; i < shapes->count; i++)
        gt_contents_free(&shapes->items[i].stored);
    gt_heap_free(&shapes->heap);
}

/* A shipped winner goes without its trials. */
static gridtune_status add_trials(const cli_shapes *shapes, cli_shape *shape)
{
    const char *cache = shapes->tuner->settings.cache;
    const gt_winner_record winner = *shape->winner;
    size_t place = (size_t)(shape->winner - shape->stored.winners),
           first = shape->stored.winner_count;
    gt_cache_query query = {
        .device = winner.identity.device, .kernel = winner.identity.kernel, .with_trials = true};
    gridtune_status status = cache ? gt_cache_load(cache, &query, &shape->stored) : GRIDTUNE_OK;
    for (size_t i = first; i < shape->stored.winner_count; i++)
        if (shape->stored.winners[i].kind == GT_DERIVED &&
            gt_records_equal(&gt_winner_layout, &shape->stored.winners[i], &winner))
            place = i;
    shape->winner = &shape->stored.winners[place];
    return status;
}

gridtune_status cli_shape_reread(cli_shapes *shapes, cli_shape *shape)
{
    const gt_profile_row *total = &shape->total;
    gt_contents_free(&shape->stored);
    shape->winner = NULL;
    if (!total->fingerprint)
        return GRIDTUNE_OK;
    gt_identity identity;
    GT_TRY(gt_derived_identity(&shapes->heap, shapes->tuner, shape->device, total->symbol,
                               total->fingerprint, &identity));
    GT_TRY(gt_store_read_derived(&shapes->tuner->store, &shape->device->model, &identity,
                                 &shape->stored));
    const gt_winner_record *winner =
        gt_derived_winner_in(&shape->stored, total->facts.block, buckets_of(total));
    if (!winner)
        return GRIDTUNE_OK;
    GT_TRY(
        gt_conditions_read(&shapes->heap, winner->code[GT_GENERAL].contract, &shape->conditions));
    shape->winner = winner;
    return add_trials(shapes, shape);
}

double cli_shape_gain(const cli_shape *shape)
{
    if (!cli_shape_has_variant(shape))
        return 1;
    unsigned confirmed = shape->conditions.confirmed_gain;
    double tuned = shape->winner->baseline_ms / fmax(shape->winner->time_ms, GT_LAUNCH_MS);
    return confirmed ? (double)confirmed / GAIN_UNIT : fmax(tuned, 1);
}

static double original_launch_ms(const cli_shape *shape)
{
    const gt_profile_row *total = &shape->total;
    if (total->original.count)
        return gt_mean_ms(&total->original);
    if (total->variant.count)
        return gt_mean_ms(&total->variant) * cli_shape_gain(shape);
    return shape->winner ? shape->winner->baseline_ms : 0;
}

double cli_shape_original_ms(const cli_shape *shape)
{
    return (double)shape->total.launches * original_launch_ms(shape);
}

double cli_shape_ms(const cli_shape *shape)
{
    const gt_profile_row *total = &shape->total;
    double original_ms = original_launch_ms(shape);
    double variant_ms =
        total->variant.count ? gt_mean_ms(&total->variant) : original_ms / cli_shape_gain(shape);
    return (double)(total->launches - total->served) * original_ms +
           (double)total->served * variant_ms;
}

static gridtune_status store_confirmed(cli_shapes *shapes, cli_shape *shape, double gain)
{
    gt_winner_record record = *shape->winner;
    gt_conditions conditions = shape->conditions;
    conditions.confirmed_gain = (unsigned)lround(fmin(gain, 1e6) * GAIN_UNIT);
    record.code[GT_SPECIALISED].contract = record.code[GT_GENERAL].contract =
        gt_must(gt_conditions_write(&shapes->heap, &conditions));
    void *code[GT_CODE_KINDS] = {0};
    gridtune_status status = GRIDTUNE_OK;
    for (int kind = 0; kind < GT_CODE_KINDS && status == GRIDTUNE_OK; kind++) {
        status = gt_store_read_code(&shapes->tuner->store, shape->winner, kind, &code[kind],
                                    &record.code[kind].size);
        record.code[kind].bytes = code[kind];
    }
    if (status == GRIDTUNE_OK)
        status = gt_store_put_with_code(&shapes->tuner->store, &record, true);
    for (int kind = 0; kind < GT_CODE_KINDS; kind++)
        free(code[kind]);
    return status;
}

/* The true median lies between these two quantiles 19 times in 20, however much launches differ. A
 * winner that all the pairs leave in doubt is judged by the median itself. */
gridtune_status cli_shape_confirm(cli_shapes *shapes, cli_shape *shape)
{
    gt_profile_row *total = &shape->total;
    size_t count = total->gain_count;
    if (count < LEAST_PAIRS)
        return GRIDTUNE_OK;
    GT_TRY(cli_shape_reread(shapes, shape));
    if (!cli_shape_has_variant(shape) || shape->winner->tuned_at != total->served_tuned_at)
        return GRIDTUNE_OK;
    double median = gt_summarize(total->gains, count).median;
    double doubt = count == GT_CONFIRMING_PAIRS ? 0 : 1 / sqrt((double)count);
    if (median >= LEAST_GAIN && gt_quantile(total->gains, count, 0.5 - doubt) > 1)
        GT_TRY(store_confirmed(shapes, shape, median));
    else if (gt_quantile(total->gains, count, 0.5 + doubt) < LEAST_GAIN)
        GT_TRY(gt_store_withdraw_derived(
            &shapes->tuner->store, shape->winner,
            gt_must_format(&shapes->heap, "withdrawn: %.2fx on the program's own launches",
                           fmin(median, 1)))); /* 1.006 would print as the 1.01 that it missed */
    return cli_shape_reread(shapes, shape);
}

const char *cli_short_name(gt_heap *heap, const char *name)
{
    enum { LONGEST = 48 };
    size_t length = strcspn(name, "(");
    /* Namespaces go first, as they tell kernels apart the least. */
    for (const char *colons; length > LONGEST && (colons = strstr(name, "::")) &&
                             colons < name + strcspn(name, "<(");) {
        name = colons + strlen("::");
        length = strcspn(name, "(");
    }
    return length <= LONGEST ? gt_must_copy(heap, name, length)
                             : gt_must_format(heap, "%.*s...", LONGEST - 3, name);
}
