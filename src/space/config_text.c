/* Reads a configuration from "name=value,..." text. */
#include "space/axes.h"

#include "space/source.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static gridtune_status find_axis(const gt_space *space, const char *name, unsigned *axis)
{
    for (*axis = 0; *axis < GT_AXIS_COUNT; ++*axis)
        if (gt_axis_exists(space, *axis) && strcmp(gt_axis_name(space, *axis), name) == 0)
            return GRIDTUNE_OK;
    gt_config_text example;
    return gt_fail(GRIDTUNE_ERROR_INVALID, "there is no axis '%s'; the baseline reads %s", name,
                   gt_config_write(space, &space->baseline, &example));
}

static gridtune_status find_variant(const gt_space *space, const char *name, int *index)
{
    for (*index = 0; (size_t)*index < space->variant_count; ++*index)
        if (strcmp(space->variants[*index].name, name) == 0)
            return GRIDTUNE_OK;
    char names[GT_MESSAGE_SIZE / 2];
    gt_text list = gt_text_in(names, sizeof names);
    for (size_t i = 0; i < space->variant_count; i++)
        gt_text_add(&list, "%s%s", i ? ", " : "", space->variants[i].name);
    return gt_fail(GRIDTUNE_ERROR_INVALID, "there is no variant '%s'; the variants are %s", name,
                   names);
}

typedef struct reading {
    gridtune_config config;
    bool given[GT_AXIS_COUNT];
    gt_places places; /* of a source's parameters */
    bool given_parameters[GRIDTUNE_MAX_PARAMETERS];
} reading;

static gridtune_status note_given(const char *name, bool *given)
{
    if (*given)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "%s is given twice", name);
    *given = true;
    return GRIDTUNE_OK;
}

static gridtune_status read_pair(const gt_space *space, char *pair, reading *read)
{
    gridtune_config *config = &read->config;
    const char *name = gt_trim(strsep(&pair, "="));
    if (!pair)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "'%s' is not of the form name=value", name);
    const char *word = gt_trim(pair);
    const gt_parameters *parameters = space->source ? &space->source->parameters : NULL;
    const gt_parameter_values *parameter =
        parameters ? gt_parameter_named(parameters, name, strlen(name)) : NULL;
    if (parameter) {
        GT_TRY(note_given(name, &read->given_parameters[parameter - parameters->items]));
        return gt_parameters_set(parameters, parameter, word, &read->places);
    }

    unsigned axis;
    GT_TRY(find_axis(space, name, &axis));
    GT_TRY(note_given(name, &read->given[axis]));
    if (axis == GT_AXIS_VARIANT)
        return find_variant(space, word, gt_axis_field(config, axis));
    char *end;
    errno = 0;
    long value = strtol(word, &end, 10);
    if (end == word || *end || errno || value > INT_MAX ||
        value < (axis < GT_AXIS_USER ? 0 : INT_MIN))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "%s cannot be '%s'", name, word);
    *gt_axis_field(config, axis) = (int)value;
    return GRIDTUNE_OK;
}

/* Another variant than the baseline's may not be able to take the baseline's values. */
static void fit_omitted_axes(const gt_space *space, const bool given[GT_AXIS_COUNT],
                             gridtune_config *config)
{
    gt_variant variant = gt_declared_variant(space, config->variant);
    for (unsigned d = 0; d < 3; d++)
        if (!given[GT_AXIS_BLOCK_X + d] && variant.fixed_block[0])
            config->block[d] = variant.fixed_block[d];
    if (!given[GT_AXIS_GRID_MULTIPLE] && !(variant.flags & GRIDTUNE_GRID_STRIDE))
        config->grid_multiple = 0;
    if (!given[GT_AXIS_Y_SPLIT] && !(variant.flags & GRIDTUNE_Y_SPLIT))
        config->y_split = gt_unsplit(space);
}

gridtune_status gt_config_read(const gt_space *space, const char *text, gridtune_config *config)
{
    gt_config_text copy;
    if (!memccpy(copy.text, text, '\0', sizeof copy.text))
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "a configuration has at most %zu bytes",
                       sizeof copy.text - 1);
    reading read = {.config = space->baseline};
    if (space->source)
        read.places = gt_build_places(&space->source->parameters, 0);
    for (char *rest = copy.text; rest;)
        GT_TRY(read_pair(space, strsep(&rest, ","), &read));
    if (space->source)
        GT_TRY(gt_build_number(&space->source->parameters, &read.places, &read.config.variant));
    fit_omitted_axes(space, read.given, &read.config);
    GT_TRY(gt_space_admits(space, &read.config));
    *config = read.config;
    return GRIDTUNE_OK;
}
