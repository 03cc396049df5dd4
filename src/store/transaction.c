#include "store/transaction.h"

#include "base/size_limit.h"
#include "store/migration.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static gridtune_status read_number(gt_database *database, const char *sql, int32_t *number)
{
    sqlite3_stmt *statement;
    GT_TRY(gt_prepare(database, sql, &statement));
    GT_TRY(gt_step(database, statement, NULL));
    *number = sqlite3_column_int(statement, 0);
    sqlite3_reset(statement);
    return GRIDTUNE_OK;
}

/* A file from elsewhere must not bring code of its own. False if this SQLite cannot see to that,
 * which it can from 3.31. The numbers are for older headers. */
static bool disable_stored_code(sqlite3 *connection)
{
    enum { ENABLE_VIEW = 1015, TRUSTED_SCHEMA = 1017 };
    return sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL) == SQLITE_OK &&
           sqlite3_db_config(connection, ENABLE_VIEW, 0, NULL) == SQLITE_OK &&
           sqlite3_db_config(connection, TRUSTED_SCHEMA, 0, NULL) == SQLITE_OK;
}

static gridtune_status guard_against_stored_code(gt_database *database)
{
    int32_t count = 0;
    if (!disable_stored_code(database->connection))
        GT_TRY(read_number(database,
                           "SELECT count(*) FROM sqlite_master WHERE sql NOT LIKE 'CREATE TABLE %'"
                           " AND sql NOT LIKE 'CREATE INDEX %' AND sql NOT LIKE 'CREATE UNIQUE %'",
                           &count));
    return count ? gt_refuse(database, "it has views or triggers, which SQLite before 3.31 cannot "
                                       "disable, and was left as it is")
                 : GRIDTUNE_OK;
}

/* `*schema_version` is 0 for an empty file. */
static gridtune_status begin(gt_database *database, int32_t *schema_version, int32_t *format)
{
    int32_t application;
    errno = 0; /* so that it tells only of this transaction */
    GT_TRY(gt_execute(database, database->access == GT_READ ? "BEGIN" : "BEGIN IMMEDIATE"));
    GT_TRY(read_number(database, "PRAGMA application_id", &application));
    GT_TRY(read_number(database, "PRAGMA user_version", format));
    GT_TRY(read_number(database, "PRAGMA schema_version", schema_version));
    bool is_empty = !application && !*format && !*schema_version;
    return is_empty ? GRIDTUNE_OK : gt_check_owner(database, application, *format);
}

/* Leaves no connection if there is nothing to do. */
static gridtune_status connect_and_begin(gt_database *database)
{
    GT_TRY(gt_connect(database));
    if (!database->connection)
        return GRIDTUNE_OK;
    /* NORMAL saves the second sync of the journal, whose pages have checksums. Without spilling,
     * readers are shut out only while a commit is written. A replaced winner's values must not
     * linger in free pages. */
    errno = 0;
    if (database->access != GT_READ)
        GT_TRY(gt_execute(database, "PRAGMA synchronous = NORMAL; PRAGMA cache_spill = OFF;"
                                    "PRAGMA secure_delete = ON"));
    int32_t schema_version, format;
    GT_TRY(begin(database, &schema_version, &format));
    if (!schema_version && (database->access == GT_READ || database->access == GT_CHANGE)) {
        gt_disconnect(database);
        return GRIDTUNE_OK;
    }
    GT_TRY(guard_against_stored_code(database));
    if (!schema_version)
        GT_TRY(gt_execute(database, gt_schema));
    else if (format == 1)
        GT_TRY(gt_open_format_1(database));
    /* Only a writer's connection is kept, and then checked against this. */
    return database->access == GT_READ
               ? GRIDTUNE_OK
               : read_number(database, "PRAGMA schema_version", &database->schema_version);
}

/* SQLite keeps the journal beside the file that a link leads to. */
static bool may_have_journal(const char *name)
{
    char journal[PATH_MAX + sizeof "-journal"];
    if (!realpath(name, journal))
        return true;
    memcpy(journal + strlen(journal), "-journal", sizeof "-journal");
    return access(journal, F_OK) == 0;
}

/* On the kept connection, if there is one and it still works. */
static gridtune_status start(gt_database *database)
{
    if (database->connection) {
        int32_t schema_version, format;
        gridtune_status status = begin(database, &schema_version, &format);
        if (status == GRIDTUNE_OK ? schema_version == database->schema_version
                                  : database->client->timed_out)
            return status;
        gt_disconnect(database);
    }
    gridtune_status status = connect_and_begin(database);
    if (!database->lacks_locks || database->access != GT_READ || may_have_journal(database->path))
        return status;
    /* Where nobody can lock the file, nobody writes it, and so it can be read without a lock. */
    gt_disconnect(database);
    database->lacks_locks = false;
    database->reads_unlocked = true;
    return connect_and_begin(database);
}

static gridtune_status run(gt_database *database, gt_transaction_fn work, void *user)
{
    GT_TRY(start(database));
    if (!database->connection)
        return GRIDTUNE_OK;
    GT_TRY(work(database, user));
    gt_reset_statements(database);
    GT_TRY(gt_execute(database, database->access == GT_REHEARSE ? "ROLLBACK" : "COMMIT"));
    /* Gives the space back if it can; the change itself is done either way. */
    if (database->access == GT_CHANGE)
        sqlite3_exec(database->connection, "VACUUM", NULL, NULL, NULL);
    return GRIDTUNE_OK;
}

/* A forked child must not use its parent's connection. Nor may it close it, as it may have given
 * the descriptor's number to another file since. */
static void discard(gt_database *database)
{
    if (database && database->process == getpid())
        gt_disconnect(database);
    free(database);
}

void gt_cache_release(gt_kept_connection *kept)
{
    discard(atomic_exchange(kept, NULL));
}

/* Any change by another could be a new file, or another cache copied over this one. */
static bool is_as_we_left_it(const gt_database *database, const char *path)
{
    const struct stat *then = &database->as_left;
    struct stat now;
    return database->process == getpid() && stat(path, &now) == 0 && now.st_dev == then->st_dev &&
           now.st_ino == then->st_ino && now.st_size == then->st_size &&
           memcmp(&now.st_ctim, &then->st_ctim, sizeof now.st_ctim) == 0;
}

static gt_database *take_kept(const char *path, const gt_cache_client *client)
{
    gt_database *database = client->kept ? atomic_exchange(client->kept, NULL) : NULL;
    if (database && is_as_we_left_it(database, path))
        return database;
    discard(database);
    return NULL;
}

/* Only one that has been set up for writing is kept, so a program that just reads keeps none. */
static bool can_keep(gt_database *database)
{
    if (!database->client->kept || !database->connection || !database->has_written)
        return false;
    return database->access == GT_READ || stat(database->path, &database->as_left) == 0;
}

gridtune_status gt_transact(const char *path, gt_access access, gt_cache_client *client,
                            gt_transaction_fn work, void *user)
{
    gt_cache_client in_line = {.patience = GT_WAIT_IN_LINE};
    client = client ? client : &in_line;
    gt_database *database = take_kept(path, client);
    if (!database && !(database = calloc(1, sizeof *database)))
        return gt_no_memory();
    database->process = getpid();
    database->path = path;
    database->access = access;
    database->client = client;
    gt_writing writing = gt_begin_writing();
    gridtune_status status = run(database, work, user);
    database->has_written |= access == GT_CREATE;
    if (status == GRIDTUNE_OK && can_keep(database))
        database = atomic_exchange(client->kept, database);
    discard(database);
    gt_end_writing(&writing);
    return status;
}
