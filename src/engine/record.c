#include "engine/record.h"

#include "engine/layout.h"
#include "space/source.h"
#include "verify/outputs.h"

#include <time.h>

gt_finding gt_problem_finding(const gt_problem *problem, uint32_t winner, gt_winner_state state,
                              bool verified)
{
    gt_summary summary = gt_search_summary(problem->search, winner);
    return (gt_finding){.config = problem->trials[winner].config,
                        .state = state,
                        .verified = verified,
                        .effort = problem->options.effort,
                        .time_ms = summary.median,
                        .spread = summary.spread,
                        .baseline_ms = gt_search_summary(problem->search, GT_BASELINE).median,
                        .candidates = problem->candidates,
                        .extent = {problem->extent[0], problem->extent[1], problem->extent[2]}};
}

void gt_result_describe(gridtune_result *result, const gt_finding *finding)
{
    result->verified = finding->verified;
    result->config = finding->config;
    result->time_ms = finding->time_ms;
    result->spread = finding->spread;
    result->baseline_ms = finding->baseline_ms;
    result->cold_ms = finding->cold.winner_ms;
    result->cold_baseline_ms = finding->cold.baseline_ms;
    result->candidates = finding->candidates;
}

static const char *shape_text(gt_heap *heap, const gt_space *space, const gridtune_config *config)
{
    gt_config_text text;
    return gt_heap_string(heap, gt_config_write(space, config, &text));
}

/* "variant=a,b;block_size_x=32,64" */
static void write_axes(const gt_space *space, const gt_values values[GT_AXIS_COUNT], gt_text *text)
{
    if (space->source)
        gt_write_parameters(&space->source->parameters, text);
    for (unsigned axis = 0; axis < GT_AXIS_COUNT; axis++) {
        if (!gt_axis_exists(space, axis))
            continue;
        gt_text_add(text, "%s%s", text->length ? ";" : "", gt_axis_name(space, axis));
        for (size_t i = 0; i < values[axis].count; i++) {
            gt_text_add(text, "%c", i ? ',' : '=');
            gt_axis_write_value(space, axis, values[axis].items[i], text);
        }
    }
}

static gridtune_status record_axes(const gt_problem *problem, uint32_t build, gt_heap *heap,
                                   gt_winner_record *record)
{
    const gt_space *space = problem->trials[GT_BASELINE].space;
    gt_values values[GT_AXIS_COUNT] = {{0}};
    for (unsigned axis = 0; axis < GT_AXIS_COUNT; axis++)
        if (gt_axis_exists(space, axis))
            GT_TRY(gt_values_on(problem, build, axis, heap, &values[axis]));
    gt_text text = gt_text_on(heap);
    write_axes(space, values, &text);
    record->axes = gt_text_whole(&text);
    return record->axes ? GRIDTUNE_OK : gt_no_memory();
}

static gt_trial_record trial_record(const gt_problem *problem, uint32_t candidate)
{
    const gt_trial *trial = &problem->trials[candidate];
    const gt_function_limits *limits = &trial->space->variants[trial->config.variant].limits;
    gt_summary summary = {0};
    if (gt_problem_is_open(problem, candidate))
        summary = gt_search_summary(problem->search, candidate);
    return (gt_trial_record){.outcome = trial->outcome,
                             .reason = trial->reason ? trial->reason : "",
                             .time_ms = summary.median,
                             .spread = summary.spread,
                             .samples = (unsigned)summary.count,
                             .registers = limits->registers,
                             .local_bytes = limits->local_bytes,
                             .occupancy = problem->notes[candidate].occupancy,
                             .compared = trial->compared};
}

static const char *without_values(gt_heap *heap, const char *reason)
{
    const char *values = strstr(reason, GT_BEFORE_VALUES);
    return values ? gt_heap_format(heap, "%.*s", (int)(values - reason), reason) : reason;
}

static gridtune_status record_trials(const gt_problem *problem, uint32_t build, gt_heap *heap,
                                     gt_winner_record *record)
{
    gt_trial_record *trials = gt_heap_array(heap, problem->listed, sizeof *trials);
    if (!trials)
        return gt_no_memory();
    record->trials = trials;
    for (uint32_t i = 0; i < problem->listed; i++) {
        if (build != GT_ALL_BUILDS && problem->notes[i].build != build)
            continue;
        bool is_open = gt_problem_is_open(problem, i);
        record->candidates += is_open || problem->notes[i].tried;
        if (is_open && !problem->notes[i].tried)
            continue;
        gt_trial_record trial = trial_record(problem, i);
        if (is_open && trial.samples == 0)
            continue;
        trial.config = shape_text(heap, problem->trials[i].space, &problem->trials[i].config);
        trial.reason = without_values(heap, trial.reason);
        if (!trial.config || !trial.reason)
            return gt_no_memory();
        trials[record->trial_count++] = trial;
    }
    return GRIDTUNE_OK;
}

/* The builds that share a space with this one. */
static uint32_t builds_with(const gt_problem *problem, uint32_t build)
{
    return problem->options.provider->builds_are_variants ? GT_ALL_BUILDS : build;
}

gridtune_status gt_record_build(const gt_problem *problem, uint32_t baseline,
                                const gt_finding *finding, double elapsed_ms, gt_heap *heap,
                                gt_winner_record *record)
{
    const gt_space *space = problem->trials[baseline].space;
    uint32_t build = problem->notes[baseline].build;
    const gridtune_config *choice = problem->ranges[build].occupancy_choice;
    *record = (gt_winner_record){.config = shape_text(heap, space, &finding->config),
                                 .state = finding->state,
                                 .verified = finding->verified,
                                 .effort = finding->effort,
                                 .time_ms = finding->time_ms,
                                 .spread = finding->spread,
                                 .baseline_ms = finding->baseline_ms,
                                 .cold = finding->cold,
                                 .tune_ms = elapsed_ms,
                                 .tuned_at = time(NULL),
                                 .narrowed = problem->narrowed,
                                 .generation = gt_generations_of(GT_DECLARED).present,
                                 .declared_bytes = finding->declared_bytes,
                                 .baseline_config =
                                     shape_text(heap, space, &problem->trials[baseline].config),
                                 .occupancy_config = choice ? shape_text(heap, space, choice) : ""};
    memcpy(record->extent, problem->extent, sizeof record->extent);
    memcpy(record->keys, problem->keys, sizeof record->keys);
    if (!record->config || !record->baseline_config || !record->occupancy_config)
        return gt_no_memory();
    build = builds_with(problem, build);
    GT_TRY(record_axes(problem, build, heap, record));
    return record_trials(problem, build, heap, record);
}

static const char *whole_text(gt_heap *heap, const gt_problem *problem, uint32_t candidate)
{
    gt_config_text text;
    return gt_heap_string(heap, gt_problem_text(problem, candidate, &text));
}

static gridtune_status add_tried(const gt_problem *problem, gt_heap *heap, gt_trial_record *trials,
                                 size_t *count)
{
    size_t known = *count;
    for (uint32_t i = 0; i < problem->count; i++) {
        if (!problem->notes[i].tried)
            continue;
        gt_trial_record trial = trial_record(problem, i);
        if (!(trial.config = whole_text(heap, problem, i)) ||
            !(trial.reason = gt_heap_string(heap, trial.reason)))
            return gt_no_memory();
        bool is_new = trial.samples > 0 || !gt_problem_is_open(problem, i);
        for (size_t other = 0; other < known; other++)
            is_new = is_new && strcmp(trials[other].config, trial.config) != 0;
        if (is_new)
            trials[(*count)++] = trial;
    }
    return GRIDTUNE_OK;
}

/* Whether "=a,b" has the word that `value` begins with, up to a comma. */
static bool lists(const char *values, const char *value)
{
    size_t length = strcspn(value, ",");
    for (const char *at = values; at; at = strchr(at + 1, ','))
        if (strcspn(at + 1, ",") == length && strncmp(at + 1, value, length) == 0)
            return true;
    return false;
}

/* The values of the builds' axes are read from the trials, which begin with their labels. */
static const char *with_build_axes(const gt_provider *provider, const gt_winner_record *record,
                                   gt_heap *heap)
{
    char axes[GRIDTUNE_MAX_CONFIG_TEXT];
    gt_text text = gt_text_in(axes, sizeof axes);
    for (size_t a = 0; a < provider->axis_count && text.length < text.capacity; a++) {
        gt_text_add(&text, "%s=", provider->axes[a].name);
        const char *values = axes + text.length - 1;
        for (size_t t = 0; t < record->trial_count && text.length < text.capacity; t++) {
            const char *value = record->trials[t].config;
            for (size_t skipped = 0; skipped <= a; skipped++)
                value = strchr(value, '=') + 1;
            if (!lists(values, value))
                gt_text_add(&text, "%s%.*s", values[1] ? "," : "", (int)strcspn(value, ","), value);
        }
        gt_text_add(&text, ";");
    }
    gt_text_add(&text, "%s", record->axes);
    return gt_heap_string(heap, axes);
}

gridtune_status gt_record_builds(const gt_problem *problem, const gt_problem *earlier,
                                 uint32_t winner, const gt_finding *finding, double elapsed_ms,
                                 gt_heap *heap, gt_winner_record *record)
{
    GT_TRY(gt_record_build(problem, GT_BASELINE, finding, elapsed_ms, heap, record));
    GT_TRY(record_axes(earlier, GT_ALL_BUILDS, heap, record));
    gt_trial_record *trials = gt_heap_array(heap, problem->tried + earlier->tried, sizeof *trials);
    record->config = whole_text(heap, problem, winner);
    record->baseline_config = whole_text(heap, problem, GT_BASELINE);
    record->occupancy_config = "";
    record->candidates = earlier->candidates + (earlier == problem ? 0 : problem->candidates);
    record->trials = trials;
    record->trial_count = 0;
    if (!trials || !record->config || !record->baseline_config)
        return gt_no_memory();
    GT_TRY(add_tried(problem, heap, trials, &record->trial_count));
    GT_TRY(add_tried(earlier, heap, trials, &record->trial_count));
    record->axes = with_build_axes(problem->options.provider, record, heap);
    return record->axes ? GRIDTUNE_OK : gt_no_memory();
}

void gt_store_faults_of(const gt_problem *problem, uint32_t build, gridtune_kernel *kernel)
{
    gt_build_range range = problem->ranges[build];
    if (builds_with(problem, build) == GT_ALL_BUILDS)
        range = (gt_build_range){.end = problem->count};
    for (uint32_t i = range.first; i < range.end; i++) {
        const gt_trial *trial = &problem->trials[i];
        if (i != GT_BASELINE && trial->outcome == GT_TRIAL_FAULTED && !problem->notes[i].skipped)
            gt_kernel_put_fault(kernel, &trial->config,
                                trial->reason ? trial->reason : "it faulted");
    }
}
