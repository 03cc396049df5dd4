/* Stored winners and faults in memory, before any descriptor has given their text a meaning. */
#ifndef GT_STORE_ROWS_H
#define GT_STORE_ROWS_H

#include "store/store.h"

typedef enum gt_row_kind {
    GT_ROW_FAULT,
    GT_ROW_WRONG, /* a configuration that the search for this key found wrong */
    GT_ROW_WINNER
} gt_row_kind;

typedef struct gt_row {
    gt_row_kind kind;
    gt_identity identity;
    const char *config;
    int64_t stored_at;
    gt_layer layer;
    gt_key key;
    gt_finding finding; /* a winner's, without its configuration */
    unsigned narrowed;
    bool is_sound;
    const char *code[GT_CODE_KINDS]; /* the hashes, if the winner has code */
} gt_row;

typedef struct gt_rows {
    const gt_row *const *items;
    size_t count;
} gt_rows;

/* Reads both caches into `heap`. The rows are sorted by kernel. A kernel's faults come first, and
 * then the rest in the order in which they are to replace each other. */
gridtune_status gt_rows_read(gt_store *store, gt_patience patience, gt_cache_query query,
                             gt_heap *heap, gt_rows *rows);

gt_rows gt_rows_of_kernel(gt_rows rows, const char *kernel);

#endif
