/* What inspect has found, for people and as JSON. */
#ifndef GT_CLI_INSPECT_PRINT_H
#define GT_CLI_INSPECT_PRINT_H

#include "cli/inspect/kernels.h"

/* `whose` says where the architecture comes from, as in " (this machine's GPU)". */
void cli_print_inspection(const cli_inspection *all, const char *whose);

/* Returns an exit status. */
int cli_print_inspection_json(const cli_inspection *all);

#endif
