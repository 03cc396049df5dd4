/* The change to a kernel's source that would give most of its winner's gain. */
#ifndef GT_CLI_RUN_EDIT_H
#define GT_CLI_RUN_EDIT_H

#include "run/groups.h"

/* For a group that has a variant. NULL unless there is one that is known to be right. */
const char *cli_suggest_edit(gt_groups *groups, const gt_group *group);

#endif
