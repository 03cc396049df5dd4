/* What a run has shown of each kernel's launches with one block and size bucket, over all of the
 * program's processes, and the winner for them. */
#ifndef GT_CLI_RUN_SHAPES_H
#define GT_CLI_RUN_SHAPES_H

#include "derive/serve.h"
#include "run/profile.h"

typedef struct cli_shape {
    gt_profile_row total; /* its rows, added up */
    size_t captured_row;  /* one that has a capture, if total.has_capture says so */
    const gt_device *device;
    const char *name; /* as in the source */

    gt_contents stored;             /* holds the next one */
    const gt_winner_record *winner; /* NULL if there is none; with its trials */
    gt_conditions conditions;

    const char *reason;  /* why this run left it alone, or NULL */
    const char *capture; /* the file that was tuned on, or else the best one; or NULL */
    bool is_new;         /* this run found the winner */
} cli_shape;

typedef struct cli_shapes {
    gt_heap heap;
    gridtune *tuner;
    cli_shape *items; /* the costliest first */
    size_t count;
    bool is_incomplete; /* the profile was full */
} cli_shapes;

/* Also finds the winners, unless the run is a survey. */
void cli_shapes_read(cli_shapes *shapes, const gt_profile *profile);
void cli_shapes_free(cli_shapes *shapes);

/* Reads the shape's winner from the caches again. */
gridtune_status cli_shape_reread(cli_shapes *shapes, cli_shape *shape);

static inline bool cli_shape_has_variant(const cli_shape *shape)
{
    return shape->winner && gt_derived_has_code(shape->winner);
}

/* What overlapping may save a launch. A source edit or a launch in a graph would not get it. */
static inline double cli_shape_overlap_ms(const cli_shape *shape)
{
    return shape->conditions.overlaps ? 0.001 : 0;
}

/* The original's time over the winner's: as confirmed, or else as tuned. 1 without a variant. */
double cli_shape_gain(const cli_shape *shape);

/* GPU time in this run, and what it would have been with the original alone. Launches in graphs are
 * not timed, so where there are no others, these come from the winner, or are 0. */
double cli_shape_ms(const cli_shape *shape);
double cli_shape_original_ms(const cli_shape *shape);

/* Stores what the program's own launches have shown of the winner, if they are enough. */
gridtune_status cli_shape_confirm(cli_shapes *shapes, cli_shape *shape);

/* Without its parameters, and short enough for a table. */
const char *cli_short_name(gt_heap *heap, const char *name);

#endif
