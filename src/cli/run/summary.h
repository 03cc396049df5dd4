/* The summary of a run: as JSON, which docs/cli.md describes, and that as text. */
#ifndef GT_CLI_RUN_SUMMARY_H
#define GT_CLI_RUN_SUMMARY_H

#include "cli/shared/cli.h"
#include "run/groups.h"

json_t *cli_run_summary(gt_groups *groups, const char *mode);

/* Bytes that are not UTF-8 become '?'. */
json_t *cli_text_or_null(gt_heap *heap, const char *text);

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

/* Any JSON is safe to give to these. */
const char **cli_kernel_labels(gt_heap *heap, const json_t *kernels, int width);
void cli_print_run_summary(FILE *stream, const json_t *summary);
/* Gives each kernel its "label", and its "winner" in words. */
void cli_put_into_words(json_t *summary);

#endif
