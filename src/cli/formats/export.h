/* Records to and from JSON. docs/cache.md has the format. */
#ifndef GT_CLI_FORMATS_EXPORT_H
#define GT_CLI_FORMATS_EXPORT_H

#include "cli/options/selection.h"

#define CLI_EXPORT_FORMAT "gridtune-export"

enum { CLI_EXPORT_VERSION = 1 };

typedef enum cli_json_form {
    CLI_JSON_EXPORT,
    CLI_JSON_REPORT,  /* an export with the derived fields and no '<', for a script element */
    CLI_JSON_WINNERS, /* an array, with the derived fields */
    CLI_JSON_FAULTS
} cli_json_form;

/* The caller checks the stream for errors. */
gridtune_status cli_write_json(FILE *stream, const cli_selection *selection, cli_json_form form,
                               bool with_trials);

/* Adds an export's records to `contents`. Messages and warnings start with `name`; with a NULL
 * `warnings` there are none. */
gridtune_status cli_read_export(const char *name, FILE *file, FILE *warnings,
                                gt_contents *contents);

#endif
