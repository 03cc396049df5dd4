/* The builds that a constraint leaves are those for which it is true. The same bytes are read as a
 * parameter and as a symbol too. */
#include "binary/mangled.h"
#include "space/parameters.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the text is long. */
static bool is_exact_in_a_double(const gt_expression *expression, const gt_variable *values)
{
    long double value = gt_expression_value(expression, values, true);
    return (isnan(value) || (fabsl(value) < 1e12 && value == truncl(value))) &&
           (!expression->left || (is_exact_in_a_double(expression->left, values) &&
                                  is_exact_in_a_double(expression->right, values)));
}

static void compare(gt_parameters *parameters, const gt_expression *constraint)
{
    bool is_listed = gt_parameters_list_builds(parameters) == GRIDTUNE_OK;
    for (uint16_t combination = 0; combination < 4 * 4; combination++) {
        gt_places places = {{combination % 4, combination / 4}};
        gt_variable values[] = {{"A", parameters->items[0].numbers[places.of[0]]},
                                {"B", parameters->items[1].numbers[places.of[1]]}};
        uint32_t build;
        bool is_build = is_listed && gt_build_number(parameters, &places, &build) == GRIDTUNE_OK;
        if (is_exact_in_a_double(constraint, values) &&
            is_build != islessgreater(gt_expression_value(constraint, values, true), 0))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    char *text = strndup((const char *)data, length);
    gt_parameters parameters = {0};
    const gt_expression *constraint;
    if (!text || gt_parameters_add(&parameters, "A=-3,0,2,8") != GRIDTUNE_OK ||
        gt_parameters_add(&parameters, "B=1,2,5,16") != GRIDTUNE_OK)
        abort();
    if (gt_parameters_read_expression(&parameters, text, &constraint) == GRIDTUNE_OK &&
        gt_parameters_constrain(&parameters, text) == GRIDTUNE_OK)
        compare(&parameters, constraint);
    else
        gt_parameters_add(&parameters, text);
    gt_argument_kinds_of(text);
    gt_parameters_free(&parameters);
    free(text);
    return 0;
}
