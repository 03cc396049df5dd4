/* The processor time that it takes to list the builds that constraints leave of 10^9 combinations.
 * No GPU. */
#include "space/parameters.h"

#include <stdio.h>
#include <time.h>

/* The parameters are A, B, ..., each with the values from 1 to `values`. */
static const struct {
    int parameters, values;
    const char *constraint;
} cases[] = {
    {9, 10, "A == B && C + D == 11 && H == I"},
    {9, 10, "A + B + C + D + E + F + G + H + I <= 22"},
    {9, 10, "A * B * C <= 64 && C % D == 0 && D * E % F == 0 && F + G + H + I == 12"},
    {3, 1000, "A * B * C <= 20000"},
    {3, 1000, "A + B + C == 1500"},
    {3, 1000, "(A + B + C) % 1000 == 0"},
};

static gridtune_status list(gt_parameters *parameters, int count, int values,
                            const char *constraint)
{
    for (int i = 0; i < count; i++) {
        char given[8192];
        gt_text text = gt_text_in(given, sizeof given);
        gt_text_add(&text, "%c=1", 'A' + i);
        for (int value = 2; value <= values; value++)
            gt_text_add(&text, ",%d", value);
        GT_TRY(gt_parameters_add(parameters, given));
    }
    GT_TRY(gt_parameters_constrain(parameters, constraint));
    return gt_parameters_list_builds(parameters);
}

int main(void)
{
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        gt_parameters parameters = {0};
        clock_t started = clock();
        if (list(&parameters, cases[i].parameters, cases[i].values, cases[i].constraint) !=
            GRIDTUNE_OK)
            puts(gridtune_last_error());
        printf("%7u builds in %4.0f ms: %s\n", parameters.build_count,
               1e3 * (double)(clock() - started) / CLOCKS_PER_SEC, cases[i].constraint);
        gt_parameters_free(&parameters);
    }
    return 0;
}
