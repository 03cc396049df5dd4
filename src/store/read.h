/* Turns rows into records, trusting none of them. */
#ifndef GT_STORE_READ_H
#define GT_STORE_READ_H

#include "store/transaction.h"

/* These give GRIDTUNE_ERROR_INVALID for an impossible row. Its text lasts until the next step. */
gridtune_status gt_row_to_winner(sqlite3_stmt *row, gt_winner_record *winner);
gridtune_status gt_row_to_fault(sqlite3_stmt *row, gt_fault_record *fault);

/* What is read for a winner besides its row. Start from zero, and free it whatever the status. */
typedef struct gt_attachments {
    gt_trial_record *trials;
    size_t capacity;
    gt_heap heap;
} gt_attachments;

/* These add to the winner that was read from `row`. Bad code is GRIDTUNE_ERROR_INVALID. */
gridtune_status gt_attach_trials(gt_database *database, sqlite3_stmt *row, gt_winner_record *winner,
                                 gt_attachments *attached);
gridtune_status gt_attach_code(gt_database *database, gt_winner_record *winner,
                               gt_attachments *attached);
void gt_attachments_free(gt_attachments *attached);

#endif
