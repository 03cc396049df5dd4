/* What the summary of a run says is left to do. Any JSON is safe to read, and so is NULL. */
#ifndef GT_CLI_RUN_OUTLOOK_H
#define GT_CLI_RUN_OUTLOOK_H

#include "cli/shared/cli.h"
#include "run/groups.h"

/* NULL if there is nothing to do. */
const char *cli_outlook_word(gt_outlook outlook);

void cli_hints_of(const json_t *summary, bool stays_given_up, gt_hints *hints);

/* What stays given up is not tried again, so its reason is that of the run before. */
void cli_carry_reasons(const json_t *earlier, gt_groups *groups);

/* Each block and size bucket counts as a kernel. */
typedef struct cli_work_left {
    size_t to_tune, to_confirm;
    double share_to_tune;
} cli_work_left;

cli_work_left cli_work_left_in(const json_t *summary);

/* One line on whether another run would help. */
void cli_print_outlook(FILE *stream, cli_work_left left);

#endif
