#include "compile/arch.h"
#include "compile/ptxas_options.h"
#include "compile/usage.h"

#include <stdlib.h>
#include <string.h>

/* What is passed on to ptxas can be neither a path nor a second option. */
static void check_options(const char *text)
{
    gt_ptxas_options options;
    if (gt_ptxas_options_parse(text, &options) != GRIDTUNE_OK)
        return;
    for (size_t i = 0; i < options.count; i++)
        if (strncmp(options.words[i], "--", 2) != 0 || strpbrk(options.words[i], "/., "))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *report = strndup((const char *)data, size);
    gt_usage usage;
    gt_arch arch;
    if (report && gt_usage_parse(report, "k", &usage) == GRIDTUNE_OK &&
        gt_arch_parse("sm_90", &arch) == GRIDTUNE_OK) {
        gt_function_limits function = gt_usage_limits(&usage, &arch.limits, 0);
        if (gt_resident_blocks(&arch.limits, &function, 128, 0) > 16)
            abort();
    }
    check_options(report);
    free(report);
    return 0;
}
