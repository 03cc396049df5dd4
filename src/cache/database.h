/* One transaction on one cache file. */
#ifndef GT_CACHE_DATABASE_H
#define GT_CACHE_DATABASE_H

#include "cache/record.h"
#include "cache/schema.h"

#include <sqlite3.h>
#include <time.h>

typedef enum gt_access {
    GT_READ,
    GT_CHANGE, /* a missing file stays missing */
    GT_CREATE,
    GT_REHEARSE /* as GT_CREATE, but rolled back, and a missing file stays missing */
} gt_access;

typedef struct gt_database {
    const char *path;
    gt_access access;
    sqlite3 *connection;
    bool lacks_locks; /* its file system was found to have none */
    bool reads_unlocked;

    gt_lock_wait *wait;
    double waiting_since_ms, unchanged_since_ms;
    struct timespec changed_at;
    uint64_t jitter;

    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[32]; /* more than any transaction uses */
} gt_database;

typedef gridtune_status (*gt_transaction_fn)(gt_database *database, void *user);

/* Commits if `work` succeeds. GT_READ and GT_CHANGE do not call it on a missing or empty file. */
gridtune_status gt_transact(const char *path, gt_access access, gt_lock_wait *wait,
                            gt_transaction_fn work, void *user);

/* The statement for a string constant, ready to bind. It lasts as long as the transaction. */
gridtune_status gt_prepare(gt_database *database, const char *sql, sqlite3_stmt **statement);

/* `has_row` may be NULL. */
gridtune_status gt_step(gt_database *database, sqlite3_stmt *statement, bool *has_row);

gridtune_status gt_execute(gt_database *database, const char *sql);

#endif
