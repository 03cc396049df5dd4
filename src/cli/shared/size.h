/* Problem sizes as people type them: 4096, 1e6, 64K, 1920x1080. */
#ifndef GT_CLI_SHARED_SIZE_H
#define GT_CLI_SHARED_SIZE_H

#include "cli/shared/options.h"
#include "space/expression.h"

/* The most items in one size, over all its sides. A double holds every count up to it exactly. */
#define CLI_MAX_ITEMS (UINT64_C(1) << 52)

enum { CLI_SIZE_TEXT = 64 }; /* holds any size as text */

typedef struct cli_size {
    unsigned dimensions; /* the sides that were typed, 1 to 3 */
    uint64_t extent[3];  /* 1 past them */
} cli_size;

/* Each side is a whole number from 1 up; K, M and G are powers of 1024. On failure
 * gridtune_last_error() has the cause. */
gridtune_status cli_size_from_text(const char *text, cli_size *size);

/* The sides of a block: "256", "16x16", or between commas "16,16" and expressions over `scope`.
 * Their product is from 1 to INT_MAX. */
gridtune_status cli_sides_from_text(const char *text, gt_bindings scope, cli_size *sides);

/* For a cli_size field. */
cli_parser cli_take_size, cli_take_sides;

/* "49152" or "48K", for a size_t field. */
cli_parser cli_take_bytes;

/* "1920x1080". Returns `text`. */
const char *cli_size_to_text(const cli_size *size, char text[CLI_SIZE_TEXT]);

#endif
