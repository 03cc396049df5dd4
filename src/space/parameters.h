/* Compile-time parameters, and the builds: those combinations of their values that meet the
 * constraints.
 *
 * Parameters that constraints connect form a group. Only each group's own combinations are listed,
 * and a build takes one from every group. */
#ifndef GT_SPACE_PARAMETERS_H
#define GT_SPACE_PARAMETERS_H

#include "base/text.h"
#include "space/expression.h"

#define GT_MAX_CONSTRAINTS 256 /* counting each side of && */

/* A value's `place` is its index in these arrays. */
typedef struct gt_parameter_values {
    const char *name;
    size_t count;
    const char **texts;
    double *numbers; /* ascending; NULL if a value is a word, and they stay as they were given */
    uint16_t *positions; /* in the list as it was given */
    unsigned group;
    uint64_t weight; /* of its place, in the code of a combination */
} gt_parameter_values;

typedef struct gt_parameter_group {
    uint64_t *codes; /* of its combinations, ascending */
    uint32_t count;
    uint32_t weight; /* of a combination's index, in the rank of a build */
} gt_parameter_group;

/* Starts as zeros. Add the parameters, then the constraints, and then list the builds. */
typedef struct gt_parameters {
    gt_heap heap;
    gt_parameter_values items[GRIDTUNE_MAX_PARAMETERS];
    size_t count;
    const gt_expression *constraints[GT_MAX_CONSTRAINTS];
    size_t constraint_count;

    gt_parameter_group groups[GRIDTUNE_MAX_PARAMETERS];
    size_t group_count;
    uint32_t build_count;
    uint32_t baseline_rank; /* A build's number is its rank, but this one and 0 change places. */
} gt_parameters;

/* A place for each parameter. */
typedef struct gt_places {
    uint16_t of[GRIDTUNE_MAX_PARAMETERS];
} gt_places;

/* "UNROLL=1,2,4" */
gridtune_status gt_parameters_add(gt_parameters *parameters, const char *text);
gridtune_status gt_parameters_constrain(gt_parameters *parameters, const char *text);

/* Fails if no build or more than GRIDTUNE_MAX_CANDIDATES are left. Build 0 has the earliest values,
 * as they were given, that meet the constraints. */
gridtune_status gt_parameters_list_builds(gt_parameters *parameters);

void gt_parameters_free(gt_parameters *parameters);

/* NULL if there is none of that name. */
const gt_parameter_values *gt_parameter_named(const gt_parameters *parameters, const char *name,
                                              size_t length);

/* Sets the place of the parameter's value. */
gridtune_status gt_parameters_set(const gt_parameters *parameters,
                                  const gt_parameter_values *parameter, const char *value,
                                  gt_places *places);

gridtune_status gt_parameters_read_expression(gt_parameters *parameters, const char *text,
                                              const gt_expression **expression);

/* A value's number, as the compiler reads it: 010 is eight. NaN if it is a word. */
double gt_number_of(const char *value);

gt_places gt_build_places(const gt_parameters *parameters, uint32_t build);

static inline const char *gt_value_text(const gt_parameters *parameters, const gt_places *places,
                                        size_t parameter)
{
    return parameters->items[parameter].texts[places->of[parameter]];
}

/* Fails if the values do not meet the constraints. */
gridtune_status gt_build_number(const gt_parameters *parameters, const gt_places *places,
                                uint32_t *build);

/* Renumbers the builds, so that this one is 0. */
void gt_make_baseline(gt_parameters *parameters, uint32_t build);

/* "TILE=16,UNROLL=2" */
void gt_write_values(const gt_parameters *parameters, const gt_places *places, gt_text *text);

/* "TILE=16,32;UNROLL=1,2" */
void gt_write_parameters(const gt_parameters *parameters, gt_text *text);

/* Writes "gemm<TILE>" as "gemm<16>". Returns a bit for each parameter that it has replaced. */
uint32_t gt_write_substituted(const gt_parameters *parameters, const gt_places *places,
                              const char *pattern, gt_text *text);

#endif
