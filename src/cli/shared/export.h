/* Records to and from JSON. docs/cache.md has the format. */
#ifndef GT_CLI_SHARED_EXPORT_H
#define GT_CLI_SHARED_EXPORT_H

#include "cli/shared/selection.h"

#define CLI_EXPORT_FORMAT "gridtune-export"

enum { CLI_EXPORT_VERSION = 2 };

/* The field that has a derived winner's code, in hexadecimal. */
static inline const char *cli_code_field(gt_code_kind kind)
{
    return kind == GT_SPECIALISED ? "specialised_code" : "general_code";
}

typedef enum cli_json_form {
    CLI_JSON_EXPORT,
    CLI_JSON_WINNERS, /* an array, with computed fields such as the speed-up, and without code */
    CLI_JSON_REPORT,  /* those and the faults, with no '<', for a script element */
    CLI_JSON_FAULTS
} cli_json_form;

/* Without trials, an export still has the wrong ones. The caller checks the stream for errors. */
gridtune_status cli_write_json(FILE *stream, const cli_selection *selection, cli_json_form form,
                               bool with_trials);

/* Any value, with no '<'. */
void cli_write_script_json(FILE *stream, const json_t *value);

/* Adds an export's records to `contents`. Messages and warnings start with `name`; with a NULL
 * `warnings` there are none. */
gridtune_status cli_read_export(const char *name, FILE *file, FILE *warnings,
                                gt_contents *contents);

#endif
