/* Finding, naming and rejecting the candidates of a problem that is open. */
#include "engine/problem.h"

#include "store/record.h"

uint32_t gt_problem_find(const gt_problem *problem, uint32_t build, const gridtune_config *config)
{
    if (problem->options.provider->builds_are_variants)
        build = config->variant;
    for (uint32_t i = problem->ranges[build].first; i < problem->ranges[build].end; i++)
        if (gt_config_equal(&problem->trials[i].config, config))
            return i;
    return GT_NO_CANDIDATE;
}

void gt_problem_note_tried(gt_problem *problem, uint32_t candidate)
{
    problem->tried += !problem->notes[candidate].tried;
    problem->notes[candidate].tried = true;
}

void gt_problem_reject(gt_problem *problem, uint32_t candidate, gt_trial_outcome outcome,
                       const char *reason)
{
    gt_notes *notes = &problem->notes[candidate];
    if (notes->rejected)
        return;
    problem->trials[candidate].outcome = outcome;
    problem->trials[candidate].reason = reason;
    notes->rejected = true;
    notes->verified = false;
    problem->rejected += notes->tried;
    problem->candidates -= !notes->tried;
    gt_search_reject(problem->search, candidate);
}

void gt_problem_skip(gt_problem *problem, uint32_t candidate, gt_trial_outcome outcome,
                     const char *reason)
{
    if (!gt_problem_is_open(problem, candidate))
        return;
    problem->notes[candidate].skipped = true;
    gt_problem_reject(problem, candidate, outcome, reason);
}

/* A macro named block_size_x is in the label already. */
static bool is_axis_of(const gt_provider *provider, const gt_setting *setting)
{
    for (size_t i = 0; provider->sets_block && i < provider->axis_count; i++)
        if (gt_setting_is(setting, provider->axes[i].name))
            return true;
    return false;
}

const char *gt_problem_text(const gt_problem *problem, uint32_t candidate, gt_config_text *text)
{
    const gt_trial *trial = &problem->trials[candidate];
    const char *label = gt_problem_build(problem, candidate)->label;
    gt_config_text shape;
    gt_text whole = gt_text_in(text->text, sizeof text->text);
    gt_text_add(&whole, "%s", label);
    const char *rest = gt_config_write(trial->space, &trial->config, &shape);
    for (gt_setting setting; gt_next_setting(&rest, ',', &setting);)
        if (!is_axis_of(problem->options.provider, &setting))
            gt_text_add(&whole, "%s%.*s=%.*s", whole.length ? "," : "", setting.name_length,
                        setting.name, setting.value_length, setting.value);
    return text->text;
}
