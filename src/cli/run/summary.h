/* The summary of a run: as JSON, which docs/run.md describes, and that as text. */
#ifndef GT_CLI_RUN_SUMMARY_H
#define GT_CLI_RUN_SUMMARY_H

#include "cli/run/shapes.h"
#include "cli/shared/cli.h"

json_t *cli_run_summary(cli_shapes *shapes, const char *program, const char *mode);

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

/* Any JSON is safe to print. */
gridtune_status cli_print_run_summary(FILE *stream, const json_t *summary);

#endif
