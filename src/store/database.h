/* A connection to a cache file: opening it, its statements, its locks and its errors. */
#ifndef GT_STORE_DATABASE_H
#define GT_STORE_DATABASE_H

#include "store/record.h"
#include "store/schema.h"

#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/types.h>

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
    const char *prefix; /* NULL, or what goes before each query: see migration.h */

    gt_cache_client *client;
    double waiting_since_ms, unchanged_since_ms;
    struct timespec changed_at;
    uint64_t jitter;

    /* For one that is kept between transactions. */
    pid_t process;
    bool has_written;
    struct stat as_left;
    int32_t schema_version;

    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[64]; /* more than there are */
} gt_database;

/* For GT_READ and GT_CHANGE, a missing or zero-length file leaves `connection` NULL. Disconnect
 * whatever the status; that rolls back what was not committed. */
gridtune_status gt_connect(gt_database *database);
void gt_disconnect(gt_database *database);

/* Fails with a message that names the file and the cause. */
gridtune_status gt_refuse(const gt_database *database, const char *cause);

/* Fails for another program's database, and for a later version's cache. */
gridtune_status gt_check_owner(const gt_database *database, int32_t application, int32_t version);

/* The statement for a string constant, ready to bind. It lasts as long as the connection. */
gridtune_status gt_prepare(gt_database *database, const char *sql, sqlite3_stmt **statement);

/* Ends those that have rows left, which would keep the file locked. */
void gt_reset_statements(gt_database *database);

/* `has_row` may be NULL. */
gridtune_status gt_step(gt_database *database, sqlite3_stmt *statement, bool *has_row);

/* For loops over rows. False after the last row, or once `*status` is a failure. */
bool gt_next_row(gt_database *database, sqlite3_stmt *rows, gridtune_status *status);

gridtune_status gt_execute(gt_database *database, const char *sql);

gridtune_status gt_has_table(gt_database *database, const char *name, bool *exists);

#endif
