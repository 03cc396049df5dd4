#include "store/database.h"

#include "base/clock.h"
#include "base/random.h"

#include <arpa/inet.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HEADER_BYTES = 100, USER_VERSION_AT = 60, APPLICATION_ID_AT = 68 };
enum { BRIEF_WAIT_MS = 20, WAIT_MS = 5000, LONGEST_WAIT_MS = 600000, LONGEST_SLEEP_MS = 500 };

gridtune_status gt_refuse(const gt_database *database, const char *cause)
{
    return gt_fail(GRIDTUNE_ERROR_CACHE, "cannot %s the cache '%s': %s",
                   database->access == GT_READ ? "read" : "write", database->path, cause);
}

static gridtune_status refuse_for_errno(const gt_database *database, int error)
{
    char buffer[256];
    return gt_refuse(database, strerror_r(error, buffer, sizeof buffer));
}

static gridtune_status refuse_as_foreign(const gt_database *database)
{
    return gt_refuse(database, "it is not a gridtune cache, and was left as it is");
}

static gridtune_status refuse_as_locked(const gt_database *database)
{
    char cause[64];
    double waited_ms =
        database->waiting_since_ms > 0 ? gt_now_ms() - database->waiting_since_ms : 0;
    snprintf(cause, sizeof cause, "it stayed locked for %.0f ms", waited_ms);
    database->client->timed_out = true;
    return gt_refuse(database, cause);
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
        gt_refuse(database, "out of host memory");
        return GRIDTUNE_ERROR_NO_MEMORY;
    }
    if (primary == SQLITE_NOTADB)
        return refuse_as_foreign(database);
    database->lacks_locks |= code == SQLITE_IOERR_LOCK || code == SQLITE_IOERR_RDLOCK;
    if (database->lacks_locks)
        return gt_refuse(database,
                         "its file system has no POSIX locks, so it can only be read, and "
                         "only with no journal beside it; write to a local cache instead");
    if (primary == SQLITE_BUSY)
        return refuse_as_locked(database);
    if (code == SQLITE_READONLY_ROLLBACK)
        return gt_refuse(database, "a writer was interrupted, and undoing its journal needs write "
                                   "access; run 'gridtune show' on it as its owner");
    if (code == SQLITE_READONLY_DIRECTORY)
        return gt_refuse(database, "its folder is read-only");
    if (code == SQLITE_READONLY)
        return gt_refuse(database, "it is read-only");
    int error = primary == SQLITE_IOERR || primary == SQLITE_CANTOPEN ? system_error(database) : 0;
    if (primary == SQLITE_FULL || error == ENOSPC || error == EDQUOT || error == EFBIG)
        return gt_refuse(database, "the disk is full, or a quota is reached");
    if (primary == SQLITE_IOERR && error)
        return refuse_for_errno(database, error);
    return gt_refuse(database, sqlite3_errmsg(database->connection));
}

gridtune_status gt_execute(gt_database *database, const char *sql)
{
    return check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

gridtune_status gt_has_table(gt_database *database, const char *name, bool *exists)
{
    int code = sqlite3_table_column_metadata(database->connection, "main", name, NULL, NULL, NULL,
                                             NULL, NULL, NULL);
    *exists = code == SQLITE_OK;
    return code == SQLITE_ERROR ? GRIDTUNE_OK : check(database, code);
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
        *prepared = NULL;
        char *whole = database->prefix ? sqlite3_mprintf("%s%s", database->prefix, sql) : NULL;
        int code =
            database->prefix && !whole
                ? SQLITE_NOMEM
                : sqlite3_prepare_v2(database->connection, whole ? whole : sql, -1, prepared, NULL);
        sqlite3_free(whole);
        GT_TRY(check(database, code));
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

bool gt_next_row(gt_database *database, sqlite3_stmt *rows, gridtune_status *status)
{
    bool has_row = false;
    if (*status == GRIDTUNE_OK)
        *status = gt_step(database, rows, &has_row);
    return has_row;
}

/* While the file keeps changing, the lock is passing from hand to hand and will come to us. */
static bool has_waited_enough(gt_database *database, double now_ms)
{
    double waited_ms = now_ms - database->waiting_since_ms;
    if (database->client->patience != GT_WAIT_IN_LINE)
        return waited_ms >= (database->client->patience == GT_WAIT_ONCE ? WAIT_MS : BRIEF_WAIT_MS);
    struct stat file;
    if (stat(database->path, &file) == 0 &&
        memcmp(&file.st_mtim, &database->changed_at, sizeof file.st_mtim) != 0) {
        database->changed_at = file.st_mtim;
        database->unchanged_since_ms = now_ms;
    }
    return now_ms - database->unchanged_since_ms >= WAIT_MS || waited_ms >= LONGEST_WAIT_MS;
}

/* Sleeps are random, so that waiters do not wake together, and grow with the wait, so that a
 * crowd leaves the processors to the lock's holder. */
static int wait_for_lock(void *user, int attempts)
{
    gt_database *database = user;
    /* SQLite takes this error for a lock that is held. */
    database->lacks_locks = errno == ENOLCK;
    double now_ms = gt_now_ms();
    if (attempts == 0) {
        database->waiting_since_ms = database->unchanged_since_ms = now_ms;
        database->jitter += (uint64_t)syscall(SYS_gettid);
    }
    if (database->lacks_locks || has_waited_enough(database, now_ms))
        return 0;
    double longest_ms = fmin(1 + (now_ms - database->waiting_since_ms) / 4, LONGEST_SLEEP_MS);
    usleep(200 + gt_random_below(&database->jitter, (uint32_t)(1000 * longest_ms)));
    return 1;
}

gridtune_status gt_check_owner(const gt_database *database, int32_t application, int32_t version)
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
    return gt_check_owner(database, header_number(header, APPLICATION_ID_AT),
                          header_number(header, USER_VERSION_AT));
}

/* SQLite would create the file without write access for the group, whatever the umask. It is not
 * opened, because closing it would drop the locks of a thread that has got ahead. */
static gridtune_status create_file(const gt_database *database, char *name)
{
    mode_t allowed = gt_cache_is_default(database->path) ? S_IRWXU : 0777;
    for (char *slash = strchr(name + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int error = mkdir(name, allowed) == 0 ? 0 : errno;
        if (error && access(name, F_OK) != 0)
            return refuse_for_errno(database, error);
        *slash = '/';
    }
    /* SQLite creates the file where mknod cannot, as at the end of a link. */
    if (mknod(name, S_IFREG | (0664 & allowed), 0) != 0 &&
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
        return gt_refuse(database,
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

/* A link is not followed: the folder that it leads to may hold much else. */
static void shut_out_others(const char *path)
{
    struct stat file;
    if (lstat(path, &file) == 0 && !S_ISLNK(file.st_mode) && file.st_uid == geteuid() &&
        file.st_mode & (S_IRWXG | S_IRWXO))
        chmod(path, file.st_mode & S_IRWXU);
}

/* Releases left the default cache to the umask. SQLite gives new side files the cache's mode. */
static void make_private(const gt_database *database)
{
    static const char *const endings[] = {"", "-journal", "-wal", "-shm"};
    char path[PATH_MAX + sizeof "-journal"];
    const char *file = sqlite3_db_filename(database->connection, "main");
    for (size_t i = 0; file && *file && i < GT_COUNT(endings); i++) {
        snprintf(path, sizeof path, "%s%s", file, endings[i]);
        shut_out_others(path);
    }
    snprintf(path, sizeof path, "%s", database->path);
    shut_out_others(dirname(path));
}

gridtune_status gt_connect(gt_database *database)
{
    char name[PATH_MAX];
    GT_TRY(find_file(database, name));
    if (!name[0])
        return GRIDTUNE_OK;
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
    GT_TRY(check_header(database));
    if (gt_cache_is_default(database->path))
        make_private(database);
    return GRIDTUNE_OK;
}

void gt_reset_statements(gt_database *database)
{
    for (size_t slot = 0; slot < GT_COUNT(database->prepared) && database->prepared[slot].sql;
         slot++)
        sqlite3_reset(database->prepared[slot].statement);
}

void gt_disconnect(gt_database *database)
{
    for (size_t slot = 0; slot < GT_COUNT(database->prepared); slot++)
        sqlite3_finalize(database->prepared[slot].statement);
    memset(database->prepared, 0, sizeof database->prepared);
    sqlite3_close(database->connection);
    database->connection = NULL;
    database->has_written = false;
    database->prefix = NULL;
}
