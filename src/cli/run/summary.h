/* The summary of a run: as JSON, which docs/run.md describes, and that as text. */
#ifndef GT_CLI_RUN_SUMMARY_H
#define GT_CLI_RUN_SUMMARY_H

#include "cli/shared/cli.h"
#include "run/groups.h"

json_t *cli_run_summary(gt_groups *groups, const char *program, const char *mode);

/* 0 and "" where the object has no such member. */
static inline double cli_number_in(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline const char *cli_text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* Without its parameters, and short enough for a table. */
const char *cli_short_name(gt_heap *heap, const char *name);

/* Any JSON is safe to print. */
gridtune_status cli_print_run_summary(FILE *stream, const json_t *summary);

#endif
