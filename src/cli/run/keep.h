/* Captures that outlast their run, for `gridtune sweep`. Both functions return an exit status. */
#ifndef GT_CLI_RUN_KEEP_H
#define GT_CLI_RUN_KEEP_H

#include "run/groups.h"

int cli_prepare_to_keep(const char *folder);
int cli_keep_captures(gt_groups *groups, const char *folder);

#endif
