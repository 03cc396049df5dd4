/* The part of a cache that a subcommand's arguments ask for. */
#ifndef GT_CLI_SHARED_SELECTION_H
#define GT_CLI_SHARED_SELECTION_H

#include "cli/shared/cli.h"
#include "cli/shared/size.h"
#include "store/cache.h"

enum { CLI_MAX_KERNELS = 256 };

/* Start from zero, which is everything in the default cache. */
typedef struct cli_filter {
    const char *cache;
    const char *kernels[CLI_MAX_KERNELS];
    size_t kernel_count;
    const char *device;
    cli_size size; /* any, if it has no dimensions */
    bool with_trials, with_code;
    /* Records are then just as stored, and names must match for certain. One that the cache lacks
     * is a warning, not wrong usage. */
    bool is_for_removal;
} cli_filter;

/* Rows for the table of a request that has a cli_filter named `filter`. */
/* clang-format off */
#define CLI_FILTER_OPTIONS(type)                                                                   \
    {"kernel", "NAME", "only this kernel; the same as naming it, and may be repeated",             \
     CLI_PARSED(type, filter, cli_take_kernel)},                                                   \
    {"device", "WORDS", "only devices with these whole words in their name, as H100 or sm_90",     \
     CLI_FIELD(type, filter.device)},                                                              \
    {"size", "SIZE", "only this size's bucket: 4096, 1e6, 64K or 1920x1080",                       \
     CLI_PARSED(type, filter.size, cli_take_size)},                                                \
    {"cache", "FILE", CLI_CACHE_HELP, CLI_FIELD(type, filter.cache)}
/* clang-format on */

cli_parser cli_take_kernel;

/* As cli_parse, with the operands as more kernels for the request's filter. */
int cli_parse_filtered(const cli_syntax *syntax, int argc, char **argv, void *request,
                       cli_filter *filter);

/* A lineage is one device, kernel, tag, kind and family, from the executable or library at one
 * path. A winner is superseded if the build that lies there now has been tuned under another
 * fingerprint.
 */
typedef struct cli_winner {
    const gt_winner_record *record;
    bool superseded;
} cli_winner;

/* A fault is superseded with the last winner of its fingerprint. */
typedef struct cli_fault {
    const gt_fault_record *record;
    bool superseded;
} cli_fault;

/* Sorted by device, kernel, tag and size. */
typedef struct cli_selection {
    char *path;
    cli_winner *winners;
    size_t winner_count;
    cli_fault *faults;
    size_t fault_count;
    gt_contents contents;
} cli_selection;

/* Free the selection whatever the status. */
gridtune_status cli_select(const cli_filter *filter, cli_selection *selection);
void cli_selection_free(cli_selection *selection);

/* gt_cache_locate, but for a command, to which a cache in memory is of no use. */
gridtune_status cli_locate_cache(const char *path, char **located);

void cli_warn_of_left_out(const char *path, size_t rows);

#endif
