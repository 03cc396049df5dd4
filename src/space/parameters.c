#include "space/parameters.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define invalid(...) gt_fail(GRIDTUNE_ERROR_INVALID, __VA_ARGS__)

enum { LONGEST_WORD = 64 };

double gt_number_of(const char *value)
{
    if (strcmp(value, "true") == 0 || strcmp(value, "false") == 0)
        return *value == 't';
    char *end;
    double number = (double)strtoll(value, &end, 0);
    if (end[strspn(end, "uUlL")])
        number = (double)gt_read_number(value, &end);
    return end == value || end[strspn(end, "uUlLfF")] || !isfinite(number) ? NAN : number;
}

/* Values stand in source code, in "name=value,..." text and in pins. */
static gridtune_status check_value(const char *value)
{
    size_t length = 0;
    while ((value[length] >= '0' && value[length] <= '9') ||
           gt_identifier_length((char[]){value[length], '\0'}) ||
           (value[length] && strchr(".+-:<> ", value[length])))
        length++;
    if (!length || value[length] || length > LONGEST_WORD)
        return invalid("a value is a number or a name of up to %d characters, not '%.64s'",
                       LONGEST_WORD, value);
    return GRIDTUNE_OK;
}

static gridtune_status split_values(char *list, gt_parameter_values *parameter)
{
    for (size_t i = 0; i < parameter->count; i++) {
        const char *value = parameter->texts[i] = gt_trim(strsep(&list, ","));
        GT_TRY(check_value(value));
        double number = parameter->numbers[i] = gt_number_of(value);
        parameter->positions[i] = (uint16_t)i;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (isnan(number) ? strcmp(parameter->texts[earlier], value) == 0
                              : parameter->numbers[earlier] == number)
                return invalid("the value %s is given twice", value);
    }
    return GRIDTUNE_OK;
}

static void sort_if_numbers(gt_parameter_values *parameter)
{
    double *numbers = parameter->numbers;
    for (size_t i = 0; i < parameter->count; i++)
        if (isnan(numbers[i]))
            parameter->numbers = NULL;
    for (size_t i = 1; parameter->numbers && i < parameter->count; i++) {
        const char *text = parameter->texts[i];
        double number = numbers[i];
        size_t place = i;
        for (; place > 0 && numbers[place - 1] > number; place--) {
            numbers[place] = numbers[place - 1];
            parameter->texts[place] = parameter->texts[place - 1];
            parameter->positions[place] = parameter->positions[place - 1];
        }
        numbers[place] = number;
        parameter->texts[place] = text;
        parameter->positions[place] = (uint16_t)i;
    }
}

gridtune_status gt_parameters_add(gt_parameters *parameters, const char *text)
{
    size_t length = gt_identifier_length(text), count = 1;
    if (!length || length > LONGEST_WORD || text[length] != '=')
        return invalid("it takes NAME=VALUE,..., as in UNROLL=1,2,4, not '%.64s'", text);
    if (gt_parameter_named(parameters, text, length))
        return invalid("%.*s is given twice", (int)length, text);
    if (parameters->count == GRIDTUNE_MAX_PARAMETERS)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "there may be at most %d parameters",
                       GRIDTUNE_MAX_PARAMETERS);
    for (const char *at = text; *at; at++)
        count += *at == ',';
    if (count > GRIDTUNE_MAX_AXIS_VALUES)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE, "there are more than %d values",
                       GRIDTUNE_MAX_AXIS_VALUES);
    gt_heap *heap = &parameters->heap;
    char *name = gt_heap_string(heap, text);
    gt_parameter_values added = {.name = name,
                                 .count = count,
                                 .texts = gt_heap_array(heap, count, sizeof(char *)),
                                 .numbers = gt_heap_array(heap, count, sizeof(double)),
                                 .positions = gt_heap_array(heap, count, sizeof(uint16_t))};
    if (!name || !added.texts || !added.numbers || !added.positions)
        return gt_no_memory();
    name[length] = '\0';
    GT_TRY(split_values(name + length + 1, &added));
    sort_if_numbers(&added);
    parameters->items[parameters->count++] = added;
    return GRIDTUNE_OK;
}

void gt_parameters_free(gt_parameters *parameters)
{
    for (size_t i = 0; i < parameters->group_count; i++)
        free(parameters->groups[i].codes);
    gt_heap_free(&parameters->heap);
}

const gt_parameter_values *gt_parameter_named(const gt_parameters *parameters, const char *name,
                                              size_t length)
{
    for (size_t i = 0; i < parameters->count; i++) {
        const gt_parameter_values *parameter = &parameters->items[i];
        if (strncmp(parameter->name, name, length) == 0 && !parameter->name[length])
            return parameter;
    }
    return NULL;
}

gridtune_status gt_parameters_set(const gt_parameters *parameters,
                                  const gt_parameter_values *parameter, const char *value,
                                  gt_places *places)
{
    for (size_t place = 0; place < parameter->count; place++) {
        if (strcmp(parameter->texts[place], value) != 0)
            continue;
        places->of[parameter - parameters->items] = (uint16_t)place;
        return GRIDTUNE_OK;
    }
    return invalid("%s=%.64s is not in the declared space", parameter->name, value);
}

gridtune_status gt_parameters_read_expression(gt_parameters *parameters, const char *text,
                                              const gt_expression **expression)
{
    gt_variable variables[GRIDTUNE_MAX_PARAMETERS];
    for (size_t i = 0; i < parameters->count; i++)
        variables[i] =
            (gt_variable){parameters->items[i].name, parameters->items[i].numbers ? 0 : NAN};
    return gt_expression_read(&parameters->heap, text, (gt_bindings){variables, parameters->count},
                              expression);
}

/* From a build's number to its rank, and back. */
static uint32_t swapped(const gt_parameters *parameters, uint32_t number)
{
    return number == 0                           ? parameters->baseline_rank
           : number == parameters->baseline_rank ? 0
                                                 : number;
}

void gt_make_baseline(gt_parameters *parameters, uint32_t build)
{
    parameters->baseline_rank = swapped(parameters, build);
}

gt_places gt_build_places(const gt_parameters *parameters, uint32_t build)
{
    gt_places places = {{0}};
    uint32_t rank = swapped(parameters, build);
    for (size_t i = 0; i < parameters->count; i++) {
        const gt_parameter_values *parameter = &parameters->items[i];
        const gt_parameter_group *group = &parameters->groups[parameter->group];
        uint64_t code = group->codes[rank / group->weight % group->count];
        places.of[i] = (uint16_t)(code / parameter->weight % parameter->count);
    }
    return places;
}

static int order_codes(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

gridtune_status gt_build_number(const gt_parameters *parameters, const gt_places *places,
                                uint32_t *build)
{
    uint64_t codes[GRIDTUNE_MAX_PARAMETERS] = {0};
    for (size_t i = 0; i < parameters->count; i++)
        codes[parameters->items[i].group] += places->of[i] * parameters->items[i].weight;
    uint32_t rank = 0;
    for (size_t i = 0; i < parameters->group_count; i++) {
        const gt_parameter_group *group = &parameters->groups[i];
        const uint64_t *found =
            bsearch(&codes[i], group->codes, group->count, sizeof *codes, order_codes);
        if (!found) {
            char values[GT_MESSAGE_SIZE / 2];
            gt_text text = gt_text_in(values, sizeof values);
            gt_write_values(parameters, places, &text);
            return invalid("%s does not meet the constraints", values);
        }
        rank += (uint32_t)(found - group->codes) * group->weight;
    }
    *build = swapped(parameters, rank);
    return GRIDTUNE_OK;
}

void gt_write_values(const gt_parameters *parameters, const gt_places *places, gt_text *text)
{
    for (size_t i = 0; i < parameters->count; i++)
        gt_text_add(text, "%s%s=%s", i ? "," : "", parameters->items[i].name,
                    gt_value_text(parameters, places, i));
}

void gt_write_parameters(const gt_parameters *parameters, gt_text *text)
{
    for (size_t i = 0; i < parameters->count; i++) {
        const gt_parameter_values *parameter = &parameters->items[i];
        gt_text_add(text, "%s%s", i ? ";" : "", parameter->name);
        for (size_t place = 0; place < parameter->count; place++)
            gt_text_add(text, "%c%s", place ? ',' : '=', parameter->texts[place]);
    }
}

uint32_t gt_write_substituted(const gt_parameters *parameters, const gt_places *places,
                              const char *pattern, gt_text *text)
{
    uint32_t replaced = 0;
    for (size_t length; *pattern; pattern += length) {
        /* A number goes as a whole, so that its suffix is not taken for a name. */
        length = strspn(pattern, "0123456789");
        length += gt_identifier_length(pattern + length);
        length += length == 0;
        const gt_parameter_values *parameter = gt_parameter_named(parameters, pattern, length);
        if (parameter) {
            gt_text_add(text, "%s", parameter->texts[places->of[parameter - parameters->items]]);
            replaced |= UINT32_C(1) << (parameter - parameters->items);
        } else {
            gt_text_add(text, "%.*s", (int)length, pattern);
        }
    }
    return replaced;
}
