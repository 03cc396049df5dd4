#include "cache/database.h"

#include "base/clock.h"
#include "base/random.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HEADER_BYTES = 100, USER_VERSION_AT = 60, APPLICATION_ID_AT = 68 };
enum { BRIEF_WAIT_MS = 20, WAIT_MS = 5000, LONGEST_WAIT_MS = 600000, LONGEST_SLEEP_MS = 500 };

static gridtune_status refuse(const gt_database *database, const char *cause)
{
    return gt_fail(GRIDTUNE_ERROR_CACHE, "cannot %s the cache '%s': %s",
                   database->access == GT_READ ? "read" : "write", database->path, cause);
}

static gridtune_status refuse_for_errno(const gt_database *database, int error)
{
    char buffer[256];
    return refuse(database, strerror_r(error, buffer, sizeof buffer));
}

static gridtune_status refuse_as_foreign(const gt_database *database)
{
    return refuse(database, "it is not a gridtune cache, and was left as it is");
}

static gridtune_status refuse_as_locked(const gt_database *database)
{
    char cause[64];
    double waited_ms =
        database->waiting_since_ms > 0 ? gt_now_ms() - database->waiting_since_ms : 0;
    snprintf(cause, sizeof cause, "it stayed locked for %.0f ms", waited_ms);
    database->wait->timed_out = true;
    return refuse(database, cause);
}

/* SQLite does not keep the cause of a commit that failed. */
static int system_error(const gt_database *database)
{
    int latest = errno, kept = sqlite3_system_errno(database->connection);
    return kept ? kept : latest;
}

static gridtune_status check(gt_database *database, int code)
{
    int primary = code & 0xff;
    if (primary == SQLITE_OK || primary == SQLITE_ROW || primary == SQLITE_DONE)
        return GRIDTUNE_OK;
    if (primary == SQLITE_NOMEM || code == SQLITE_IOERR_NOMEM) {
        refuse(database, "out of host memory");
        return GRIDTUNE_ERROR_NO_MEMORY;
    }
    if (primary == SQLITE_NOTADB)
        return refuse_as_foreign(database);
    database->lacks_locks |= code == SQLITE_IOERR_LOCK || code == SQLITE_IOERR_RDLOCK;
    if (database->lacks_locks)
        return refuse(database, "its file system has no POSIX locks, so it can only be read, and "
                                "only with no journal beside it; write to a local cache instead");
    if (primary == SQLITE_BUSY)
        return refuse_as_locked(database);
    if (code == SQLITE_READONLY_ROLLBACK)
        return refuse(database, "a writer was interrupted, and undoing its journal needs write "
                                "access; run 'gridtune show' on it as its owner");
    if (code == SQLITE_READONLY_DIRECTORY)
        return refuse(database, "its folder is read-only");
    if (code == SQLITE_READONLY)
        return refuse(database, "it is read-only");
    int error = primary == SQLITE_IOERR || primary == SQLITE_CANTOPEN ? system_error(database) : 0;
    if (primary == SQLITE_FULL || error == ENOSPC || error == EDQUOT || error == EFBIG)
        return refuse(database, "the disk is full, or a quota is reached");
    if (primary == SQLITE_IOERR && error)
        return refuse_for_errno(database, error);
    return refuse(database, sqlite3_errmsg(database->connection));
}

gridtune_status gt_execute(gt_database *database, const char *sql)
{
    return check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

gridtune_status gt_prepare(gt_database *database, const char *sql, sqlite3_stmt **statement)
{
    size_t slot = 0;
    while (slot + 1 < GT_COUNT(database->prepared) && database->prepared[slot].sql &&
           database->prepared[slot].sql != sql)
        slot++;
    sqlite3_stmt **prepared = &database->prepared[slot].statement;
    if (database->prepared[slot].sql != sql) {
        sqlite3_finalize(*prepared);
        GT_TRY(check(database, sqlite3_prepare_v2(database->connection, sql, -1, prepared, NULL)));
        database->prepared[slot].sql = sql;
    }
    sqlite3_reset(*prepared);
    *statement = *prepared;
    return GRIDTUNE_OK;
}

gridtune_status gt_step(gt_database *database, sqlite3_stmt *statement, bool *has_row)
{
    int code = sqlite3_step(statement);
    if (has_row)
        *has_row = code == SQLITE_ROW;
    return check(database, code);
}

static void finalize_statements(gt_database *database)
{
    for (size_t slot = 0; slot < GT_COUNT(database->prepared); slot++)
        sqlite3_finalize(database->prepared[slot].statement);
    memset(database->prepared, 0, sizeof database->prepared);
}

/* While the file keeps changing, the lock is passing from hand to hand and will come to us. */
static bool has_waited_enough(gt_database *database, double now_ms)
{
    double waited_ms = now_ms - database->waiting_since_ms;
    if (database->wait->patience != GT_WAIT_IN_LINE)
        return waited_ms >= (database->wait->patience == GT_WAIT_ONCE ? WAIT_MS : BRIEF_WAIT_MS);
    struct stat file;
    if (stat(database->path, &file) == 0 &&
        memcmp(&file.st_mtim, &database->changed_at, sizeof file.st_mtim) != 0) {
        database->changed_at = file.st_mtim;
        database->unchanged_since_ms = now_ms;
    }
    return now_ms - database->unchanged_since_ms >= WAIT_MS || waited_ms >= LONGEST_WAIT_MS;
}

/* Sleeps are random, so that waiters do not wake together, and grow with the wait, so that a crowd
 * leaves the processors to the lock's holder. */
static int wait_for_lock(void *user, int attempts)
{
    gt_database *database = user;
    /* SQLite takes this error for a lock that is held. */
    database->lacks_locks = errno == ENOLCK;
    double now_ms = gt_now_ms();
    if (attempts == 0)
        database->waiting_since_ms = database->unchanged_since_ms = now_ms;
    if (database->lacks_locks || has_waited_enough(database, now_ms))
        return 0;
    double longest_ms = fmin(1 + (now_ms - database->waiting_since_ms) / 4, LONGEST_SLEEP_MS);
    usleep(200 + gt_random_below(&database->jitter, (uint32_t)(1000 * longest_ms)));
    return 1;
}

static gridtune_status check_owner(const gt_database *database, int32_t application,
                                   int32_t version)
{
    if (application != GT_APPLICATION_ID || version < 1)
        return refuse_as_foreign(database);
    if (version > GT_CACHE_VERSION)
        return gt_fail(GRIDTUNE_ERROR_CACHE,
                       "cannot use the cache '%s': a newer gridtune wrote it (schema version %d, "
                       "not %d), and it was left as it is",
                       database->path, version, GT_CACHE_VERSION);
    return GRIDTUNE_OK;
}

static int32_t header_number(const char *header, size_t offset)
{
    uint32_t big_endian;
    memcpy(&big_endian, header + offset, sizeof big_endian);
    return (int32_t)ntohl(big_endian);
}

/* A first query would already replay a stranger's journal or create its WAL files, so the header is
 * read before it. That goes through SQLite's descriptor: closing one of our own would drop the
 * POSIX locks that other threads hold on the file. */
static gridtune_status check_header(gt_database *database)
{
    static const char blank[HEADER_BYTES], magic[] = "SQLite format 3";
    char header[HEADER_BYTES] = {0};
    sqlite3_file *file = NULL;
    sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    if (file && file->pMethods)
        file->pMethods->xRead(file, header, sizeof header, 0);
    /* Possibly a cache that is being created; that is settled under the lock. */
    if (memcmp(header, blank, sizeof header) == 0)
        return GRIDTUNE_OK;
    if (memcmp(header, magic, sizeof magic) != 0)
        return refuse_as_foreign(database);
    return check_owner(database, header_number(header, APPLICATION_ID_AT),
                       header_number(header, USER_VERSION_AT));
}

/* SQLite would create the file without write access for the group, whatever the umask. It is not
 * opened, because closing it would drop the locks of a thread that has got ahead. */
static gridtune_status create_file(const gt_database *database, char *name)
{
    for (char *slash = strchr(name + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int error = mkdir(name, 0777) == 0 ? 0 : errno;
        if (error && access(name, F_OK) != 0)
            return refuse_for_errno(database, error);
        *slash = '/';
    }
    /* SQLite creates the file where mknod cannot, as at the end of a link. */
    if (mknod(name, S_IFREG | 0664, 0) != 0 &&
        (errno == EACCES || errno == EROFS || errno == ENOSPC || errno == EDQUOT))
        return refuse_for_errno(database, errno);
    return GRIDTUNE_OK;
}

/* `name` is what SQLite is to open, or "" if there is nothing to do. */
static gridtune_status find_file(const gt_database *database, char name[PATH_MAX])
{
    /* The prefix keeps SQLite from taking "file:x?y" as a URI. */
    const char *prefix = database->path[0] == '/' ? "" : "./";
    if (snprintf(name, PATH_MAX, "%s%s", prefix, database->path) >= PATH_MAX)
        return refuse_for_errno(database, ENAMETOOLONG);

    struct stat file;
    bool in_memory = strcmp(database->path, GRIDTUNE_NO_CACHE) == 0;
    bool exists = !in_memory && stat(name, &file) == 0;
    if (!exists && !in_memory && errno != ENOENT)
        return refuse_for_errno(database, errno);
    if (exists && !S_ISREG(file.st_mode))
        return refuse(database,
                      S_ISDIR(file.st_mode) ? "it is a folder" : "it is not a plain file");
    if (exists && file.st_size > 0)
        return file.st_size < HEADER_BYTES ? refuse_as_foreign(database) : GRIDTUNE_OK;

    if (database->access == GT_READ || database->access == GT_CHANGE) {
        name[0] = '\0';
    } else if (in_memory || database->access == GT_REHEARSE) {
        snprintf(name, PATH_MAX, ":memory:");
    } else if (!exists) {
        return create_file(database, name);
    }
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

static gridtune_status connect_to(gt_database *database, const char *name)
{
    /* Readers too ask for write access, without which they could not undo a killed writer's
     * journal. SQLite falls back to read-only by itself. */
    int flags = (database->reads_unlocked ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE) |
                (database->access == GT_CREATE ? SQLITE_OPEN_CREATE : 0) | SQLITE_OPEN_NOMUTEX |
                SQLITE_OPEN_PRIVATECACHE;
    int code = sqlite3_open_v2(name, &database->connection, flags,
                               database->reads_unlocked ? "unix-none" : NULL);
    int error = code == SQLITE_CANTOPEN ? sqlite3_system_errno(database->connection) : 0;
    GT_TRY(error ? refuse_for_errno(database, error) : check(database, code));

    sqlite3_extended_result_codes(database->connection, 1);
    sqlite3_busy_handler(database->connection, wait_for_lock, database);
    return check_header(database);
}

static gridtune_status read_number(gt_database *database, const char *sql, int32_t *number)
{
    sqlite3_stmt *statement;
    GT_TRY(gt_prepare(database, sql, &statement));
    GT_TRY(gt_step(database, statement, NULL));
    *number = sqlite3_column_int(statement, 0);
    sqlite3_reset(statement);
    return GRIDTUNE_OK;
}

static gridtune_status begin(gt_database *database, bool *is_empty)
{
    /* NORMAL saves the second sync of the journal, whose pages have checksums. Without spilling,
     * readers are shut out only while a commit is written. */
    GT_TRY(gt_execute(database, database->access == GT_READ
                                    ? "PRAGMA temp_store = MEMORY; BEGIN"
                                    : "PRAGMA synchronous = NORMAL; PRAGMA cache_spill = OFF;"
                                      "BEGIN IMMEDIATE"));
    int32_t application, version, schema_changes;
    GT_TRY(read_number(database, "PRAGMA application_id", &application));
    GT_TRY(read_number(database, "PRAGMA user_version", &version));
    GT_TRY(read_number(database, "PRAGMA schema_version", &schema_changes));
    *is_empty = !application && !version && !schema_changes;
    return *is_empty ? GRIDTUNE_OK : check_owner(database, application, version);
}

static gridtune_status guard_against_stored_code(gt_database *database)
{
    int32_t count = 0;
    if (!disable_stored_code(database->connection))
        GT_TRY(read_number(database,
                           "SELECT count(*) FROM sqlite_master WHERE sql NOT LIKE 'CREATE TABLE %'"
                           " AND sql NOT LIKE 'CREATE INDEX %' AND sql NOT LIKE 'CREATE UNIQUE %'",
                           &count));
    return count ? refuse(database, "it has views or triggers, which SQLite before 3.31 cannot "
                                    "disable, and was left as it is")
                 : GRIDTUNE_OK;
}

/* A file that only release 1.0 has written lacks some tables. */
static gridtune_status complete_schema(gt_database *database)
{
    int32_t count;
    GT_TRY(read_number(database,
                       "SELECT count(*) FROM sqlite_master WHERE name IN (" GT_ADDED_TABLES ")",
                       &count));
    if (count == GT_ADDED_TABLE_COUNT)
        return GRIDTUNE_OK;
    return gt_execute(database,
                      database->access == GT_READ ? gt_temporary_schema : gt_added_schema);
}

static gridtune_status run(gt_database *database, const char *name, gt_transaction_fn work,
                           void *user)
{
    bool is_empty;
    GT_TRY(connect_to(database, name));
    errno = 0; /* wait_for_lock and system_error read it */
    GT_TRY(begin(database, &is_empty));
    if (is_empty && (database->access == GT_READ || database->access == GT_CHANGE))
        return GRIDTUNE_OK;
    GT_TRY(guard_against_stored_code(database));
    if (is_empty)
        GT_TRY(gt_execute(database, gt_first_schema));
    GT_TRY(complete_schema(database));
    GT_TRY(work(database, user));
    finalize_statements(database);
    if (database->access == GT_READ || database->access == GT_REHEARSE)
        return GRIDTUNE_OK;

    GT_TRY(gt_execute(database, "COMMIT"));
    /* Gives the space back if it can; the change itself is done either way. */
    if (database->access == GT_CHANGE)
        sqlite3_exec(database->connection, "VACUUM", NULL, NULL, NULL);
    return GRIDTUNE_OK;
}

static gridtune_status run_and_close(gt_database *database, const char *name,
                                     gt_transaction_fn work, void *user)
{
    gridtune_status status = run(database, name, work, user);
    finalize_statements(database);
    sqlite3_close(database->connection); /* rolls back whatever was not committed */
    return status;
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

gridtune_status gt_transact(const char *path, gt_access access, gt_lock_wait *wait,
                            gt_transaction_fn work, void *user)
{
    gt_lock_wait in_line = {.patience = GT_WAIT_IN_LINE};
    gt_database database = {.path = path,
                            .access = access,
                            .wait = wait ? wait : &in_line,
                            .jitter = (uint64_t)syscall(SYS_gettid)};
    char name[PATH_MAX];
    GT_TRY(find_file(&database, name));
    if (!name[0])
        return GRIDTUNE_OK;
    gridtune_status status = run_and_close(&database, name, work, user);
    /* Where nobody can lock the file, nobody writes it, and so it can be read without a lock. */
    if (!database.lacks_locks || access != GT_READ || may_have_journal(name))
        return status;
    database.lacks_locks = false;
    database.reads_unlocked = true;
    return run_and_close(&database, name, work, user);
}
