/* Records to and from JSON. docs/cache.md has the format. */
#ifndef GT_CLI_FORMATS_EXPORT_H
#define GT_CLI_FORMATS_EXPORT_H

#include "cli/options/selection.h"

#define CLI_EXPORT_FORMAT "gridtune-export"

enum {
    CLI_EXPORT_VERSION = 1,
    CLI_MAX_EXPORT_MIB = 128,
    CLI_MAX_EXPORT_PARTS = 2000000, /* objects and lists, which cost far more memory than bytes */
    CLI_MAX_CACHE_MIB = 1024
};

typedef enum cli_json_form {
    CLI_JSON_EXPORT,
    CLI_JSON_REPORT,  /* an export with the derived fields */
    CLI_JSON_WINNERS, /* an array, with the derived fields */
    CLI_JSON_FAULTS
} cli_json_form;

/* Free `*text` whatever the status. */
gridtune_status cli_selection_to_json(const cli_selection *selection, cli_json_form form,
                                      bool with_trials, char **text, size_t *size);

/* Adds an export's records to `contents`. Messages and warnings start with `name`; with a NULL
 * `warnings` there are none. */
gridtune_status cli_read_export(const char *name, const char *text, size_t size, FILE *warnings,
                                gt_contents *contents);

#endif
