/* What `gridtune explain` prints. */
#ifndef GT_CLI_EXPLAIN_PRINT_H
#define GT_CLI_EXPLAIN_PRINT_H

#include "compile/arch.h"
#include "compile/usage.h"

typedef struct cli_explanation {
    const char *kernel; /* NULL without a file */
    const gt_arch *arch;
    size_t shared_fixed, shared_per_thread; /* dynamic */
    gt_usage usage;
    gt_function_limits function;
    unsigned max_block;

    /* The block under discussion. */
    unsigned threads;
    size_t dynamic_shared;
    gt_fit fit;
} cli_explanation;

/* "shared_memory", as in JSON. */
const char *cli_resource_id(gt_resource resource);

void cli_print_explanation(const cli_explanation *found);

/* Returns an exit status. */
int cli_print_explanation_json(const cli_explanation *found);

#endif
