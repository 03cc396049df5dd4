/* The store among crowds, crashes, full disks, locks and other people's files. */
#include "support/stored.h"

#include "base/random.h"
#include "cli/commands.h"
#include "cli/shared/cli.h"
#include "fast_clock.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CROWD = 32, SHARED_KEYS = 4, NOBODY = 65534 };

#define EXPORT_FIXTURE source_path("tests/fixtures/sample.json")

static gridtune_status try_to_read(const char *path)
{
    gt_contents contents = {0};
    gridtune_status status = gt_cache_load(path, &(gt_cache_query){.with_trials = true}, &contents);
    gt_contents_free(&contents);
    return status;
}

static gridtune_status try_to_write(const char *path)
{
    gt_winner_record winner = sample_winner("late", 1);
    return put_winner(path, &winner);
}

static const char *journal_path(void)
{
    return format_text("%s-journal", cache_path());
}

static int wait_for(pid_t child)
{
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* Each winner's `candidates` is its number of trials, so that a mix of two writes would show. */
static bool write_round(const char *path, int writer)
{
    char own[16];
    snprintf(own, sizeof own, "own%d", writer);
    for (int key = 0; key <= SHARED_KEYS; key++) {
        gt_winner_record winner = sample_winner(key ? "shared" : own, UINT64_C(1) << key);
        winner.candidates = winner.trial_count = 1 + (size_t)writer % 5;
        if (put_winner(path, &winner) != GRIDTUNE_OK ||
            (key == 0 && try_to_read(path) != GRIDTUNE_OK)) {
            fprintf(stderr, "%s\n", gridtune_last_error());
            return false;
        }
    }
    return true;
}

static void assert_whole(const char *path, size_t least_own)
{
    const gt_contents *contents = load_all(path);
    size_t shared = 0, trials = 0;
    for (size_t i = 0; i < contents->winner_count; i++) {
        shared += strcmp(contents->winners[i].identity.kernel, "shared") == 0;
        trials += contents->winners[i].trial_count;
        ck_assert_uint_eq(contents->winners[i].trial_count, contents->winners[i].candidates);
    }
    ck_assert_uint_eq(shared, SHARED_KEYS);
    ck_assert_uint_ge(contents->winner_count - shared, least_own);
    ck_assert_str_eq(run_sql(path, "SELECT count(*) FROM trials"), format_text("%zu", trials));
    ck_assert_str_eq(run_sql(path, "PRAGMA integrity_check"), "ok");
}

LOOP_TEST(a_crowd_creates_and_writes_one_cache_while_half_are_killed, 0, 4)
{
    const char *path = scratch_path("a/b/cache.db");
    int gate[2];
    ck_assert_int_eq(pipe(gate), 0);
    pid_t writers[CROWD];
    for (int i = 0; i < CROWD; i++) {
        writers[i] = fork();
        ck_assert_int_ge(writers[i], 0);
        if (writers[i])
            continue;
        close(gate[1]);
        bool ok = read(gate[0], &(char){0}, 1) == 0 && write_round(path, i);
        /* Those to be killed keep at it, so that the signal finds them busy. */
        for (int round = 0; ok && i % 2 && round < 10000; round++)
            ok = write_round(path, i);
        _exit(!ok);
    }
    close(gate[1]);
    uint64_t seed = (uint64_t)_i;
    for (int i = 1; i < CROWD; i += 2) {
        usleep(gt_random_below(&seed, 1000u << (2 * _i)));
        kill(writers[i], SIGKILL);
    }
    for (int i = 0; i < CROWD; i++)
        ck_assert_int_eq(wait_for(writers[i]), i % 2 ? 128 + SIGKILL : 0);
    assert_whole(path, CROWD / 2);
    for (int i = 0; i < CROWD; i += 2)
        ck_assert_str_eq(
            run_sql(path, format_text("SELECT count(*) FROM winners WHERE kernel = 'own%d'", i)),
            "1");
}

typedef struct thread_writer {
    pthread_t thread;
    const char *path;
    int number;
    bool ok;
} thread_writer;

static void *write_in_thread(void *user)
{
    thread_writer *writer = user;
    writer->ok = write_round(writer->path, writer->number);
    return NULL;
}

TEST(threads_share_a_cache)
{
    thread_writer writers[8];
    for (int i = 0; i < (int)GT_COUNT(writers); i++) {
        writers[i] = (thread_writer){.path = cache_path(), .number = i};
        ck_assert_int_eq(pthread_create(&writers[i].thread, NULL, write_in_thread, &writers[i]), 0);
    }
    for (size_t i = 0; i < GT_COUNT(writers); i++) {
        pthread_join(writers[i].thread, NULL);
        ck_assert(writers[i].ok);
    }
    assert_whole(cache_path(), GT_COUNT(writers));
}

/* ---- Writes that stop half-way ---- */

static int writes_left, write_error = ENOSPC;
static bool dies;

static ssize_t rationed_pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    if (writes_left-- > 0)
        return pwrite(file, bytes, size, offset);
    if (dies)
        raise(SIGKILL);
    errno = write_error;
    return -1;
}

static ssize_t rationed_write(int file, const void *bytes, size_t size)
{
    return rationed_pwrite(file, bytes, size, lseek(file, 0, SEEK_CUR));
}

/* In a child, whose exit status is 0 if the write was done and 1 if it found the disk full. */
static int write_with_ration(int writes, bool then_die)
{
    const char *path = cache_path();
    pid_t child = fork();
    if (child)
        return wait_for(child);
    writes_left = writes;
    dies = then_die;
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    system->xSetSystemCall(system, "write", (sqlite3_syscall_ptr)rationed_write);
    system->xSetSystemCall(system, "pwrite", (sqlite3_syscall_ptr)rationed_pwrite);
    system->xSetSystemCall(system, "pwrite64", (sqlite3_syscall_ptr)rationed_pwrite);
    if (try_to_write(path) == GRIDTUNE_OK)
        _exit(0);
    _exit(strstr(gridtune_last_error(), "full") && strstr(gridtune_last_error(), path) ? 1 : 2);
}

/* From the sixth on, the write migrates a released cache. */
LOOP_TEST(a_kill_or_a_full_disk_at_any_write_loses_nothing, 0, 9)
{
    bool killed = _i & 1;
    write_error = _i == 4 ? EDQUOT : ENOSPC;
    write_scratch("cache.db", "");
    if (_i > 4)
        copy_file(source_path(_i > 6 ? "tests/fixtures/9e8071e/cache.db"
                                     : "tests/fixtures/7d689c6/cache.db"),
                  cache_path());
    else if (_i & 2)
        store(sample_winner("early", 1));
    size_t existed = load_all(cache_path())->winner_count;
    file_bytes before = remember_file(cache_path());
    int writes = 0;
    for (int status; (status = write_with_ration(writes, killed)) != 0; writes++) {
        ck_assert_int_eq(status, killed ? 128 + SIGKILL : 1);
        ck_assert_uint_eq(load_all(cache_path())->winner_count, existed);
        assert_unchanged(before);
    }
    ck_assert_int_gt(writes, 5);
    ck_assert_uint_eq(load_all(cache_path())->winner_count, existed + 1);
}

/* Dies with the file half changed. */
static void leave_hot_journal(const char *path, const char *change)
{
    const char *sql = format_text("PRAGMA cache_size = 1; BEGIN; %s; CREATE TABLE filler AS "
                                  "SELECT zeroblob(1000000)",
                                  change);
    pid_t child = fork();
    if (!child) {
        sqlite3 *connection;
        sqlite3_open(path, &connection);
        _exit(sqlite3_exec(connection, sql, NULL, NULL, NULL));
    }
    ck_assert_int_eq(wait_for(child), SQLITE_OK);
    ck_assert(file_exists(journal_path()));
}

TEST(show_undoes_a_hot_journal)
{
    store(sample_winner("saxpy", 4096));
    file_bytes before = remember_file(cache_path());
    leave_hot_journal(cache_path(), "DELETE FROM winners");
    ck_assert_uint_gt(remember_file(cache_path()).size, before.size);
    ck_assert_uint_eq(json_array_size(json_output(run_gridtune("show", "--json"))), 1);
    assert_unchanged(before);
    ck_assert(!file_exists(journal_path()));
}

TEST(import_onto_a_disk_without_room_fails_and_changes_nothing)
{
    gt_winner_record winner = sample_winner("large", 1);
    give_trials(&winner, 5000);
    assert_ok(put_winner(scratch_path("large.db"), &winner));
    store(sample_winner("saxpy", 4096));
    file_bytes before = remember_file(cache_path());

    signal(SIGXFSZ, SIG_DFL);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = 100000;
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
    program_run run = run_gridtune("import", scratch_path("large.db"));
    assert_exit(run, 1);
    assert_contains(run.err, cache_path());
    assert_contains(run.err, "the disk is full");
    assert_unchanged(before);
}

/* ---- Permissions and locks ---- */

/* Root may write anything, so it becomes another user for a while. */
static void give_up_root(mode_t folder_mode)
{
    ck_assert_int_eq(chmod(scratch_path(".."), 0755), 0);
    ck_assert_int_eq(chmod(scratch_path("."), folder_mode), 0);
    ck_assert(getuid() != 0 || seteuid(NOBODY) == 0);
}

static void take_back_root(void)
{
    ck_assert_int_eq(seteuid(getuid()), 0);
    prctl(PR_SET_DUMPABLE, 1); /* LeakSanitizer needs it */
    chmod(scratch_path("."), 0700);
}

LOOP_TEST(a_read_only_file_or_folder_is_read_but_not_written, 0, 2)
{
    store(sample_winner("saxpy", 4096));
    file_bytes before = remember_file(cache_path());
    ck_assert_ptr_nonnull(freopen(scratch_path("errors"), "w", stderr));
    chmod(cache_path(), _i ? 0666 : 0444);
    give_up_root(_i ? 0555 : 0777);
    ck_assert_uint_eq(load_all(cache_path())->winner_count, 1);
    assert_status(try_to_write(cache_path()), GRIDTUNE_ERROR_CACHE);
    assert_contains(gridtune_last_error(), _i ? "its folder is read-only" : "it is read-only");
    /* Called here, because that user may not be able to reach the executable. */
    ck_assert_int_eq(cli_prune(2, (char *[]){"prune", "--all", NULL}), CLI_FAILED);
    take_back_root();
    fflush(stderr);
    assert_contains(read_file(scratch_path("errors"), NULL), cache_path());
    assert_unchanged(before);
}

TEST(a_cache_cannot_be_created_in_a_read_only_folder)
{
    give_up_root(0555);
    assert_status(try_to_write(cache_path()), GRIDTUNE_ERROR_CACHE);
    assert_contains(gridtune_last_error(), "Permission denied");
    assert_status(try_to_write(scratch_path("below/cache.db")), GRIDTUNE_ERROR_CACHE);
    assert_contains(gridtune_last_error(), "Permission denied");
    take_back_root();
}

TEST(a_hot_journal_that_cannot_be_undone_is_not_read_past)
{
    store(sample_winner("saxpy", 4096));
    leave_hot_journal(cache_path(), "DELETE FROM winners");
    file_bytes before = remember_file(cache_path());
    chmod(cache_path(), 0444);
    give_up_root(0555);
    assert_status(try_to_read(cache_path()), GRIDTUNE_ERROR_CACHE);
    assert_contains(gridtune_last_error(), "a writer was interrupted");
    take_back_root();
    assert_unchanged(before);
}

TEST(a_lock_that_is_held_too_long_is_an_error)
{
    store(sample_winner("saxpy", 4096));
    sqlite3 *holder;
    sqlite3_open(cache_path(), &holder);
    ck_assert_int_eq(sqlite3_exec(holder, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    /* A writer that has not begun to commit keeps no reader out, and no reader drops its lock. */
    ck_assert_uint_eq(load_all(cache_path())->winner_count, 1);
    program_run run = run_gridtune("import", EXPORT_FIXTURE);
    assert_exit(run, 1);
    assert_contains(run.err, "locked");

    ck_assert_int_eq(sqlite3_exec(holder, "END; BEGIN EXCLUSIVE", NULL, NULL, NULL), SQLITE_OK);
    seconds_to_skip = one_second;
    assert_status(try_to_read(cache_path()), GRIDTUNE_ERROR_CACHE);
    assert_contains(gridtune_last_error(), "locked");
    sqlite3_close(holder);
    assert_ok(try_to_write(cache_path()));
}

static sqlite3 *busy_writer;
static int seconds_passed;

/* To the waiter, others write once a second for longer than one wait lasts. */
static int keep_busy(void)
{
    seconds_passed++;
    const struct timespec changed[2] = {{seconds_passed, 0}, {seconds_passed, 0}};
    utimensat(AT_FDCWD, sqlite3_db_filename(busy_writer, "main"), changed, 0);
    if (seconds_passed == 8)
        sqlite3_exec(busy_writer, "END", NULL, NULL, NULL);
    return 1;
}

LOOP_TEST(a_writer_waits_as_long_as_others_make_progress, 0, 2)
{
    store(sample_winner("saxpy", 4096));
    gt_winner_record winner = sample_winner("late", 1);
    gt_cache_client client = {.patience = _i ? GT_WAIT_IN_LINE : GT_WAIT_ONCE};
    sqlite3_open(cache_path(), &busy_writer);
    ck_assert_int_eq(sqlite3_exec(busy_writer, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    const char *path = cache_path();
    seconds_to_skip = keep_busy;
    gridtune_status status = gt_cache_write(path, &(gt_change){.winner = &winner}, &client);
    seconds_to_skip = NULL;
    sqlite3_close(busy_writer);
    assert_status(status, _i ? GRIDTUNE_OK : GRIDTUNE_ERROR_CACHE);
    ck_assert(client.timed_out == !_i);
}

LOOP_TEST(the_umask_decides_whether_the_group_may_write, 0, 2)
{
    umask(_i ? 002 : 027);
    assert_ok(try_to_write(scratch_path("group/cache.db")));
    struct stat file, folder;
    ck_assert(!stat(scratch_path("group/cache.db"), &file) &&
              !stat(scratch_path("group"), &folder));
    ck_assert_uint_eq(file.st_mode & 0777, _i ? 0664 : 0640);
    ck_assert_uint_eq(folder.st_mode & 0777, _i ? 0775 : 0750);
}

static unsigned mode_of(const char *name)
{
    struct stat file;
    ck_assert_int_eq(stat(scratch_path(name), &file), 0);
    return file.st_mode & 0777;
}

TEST(only_its_owner_can_read_a_new_default_cache_or_its_journal)
{
    umask(0);
    setenv("XDG_CACHE_HOME", scratch_path("xdg"), 1);
    const char *path = scratch_path("xdg/gridtune/cache.db");
    assert_ok(try_to_write(path));
    ck_assert_uint_eq(mode_of("xdg/gridtune"), 0700);
    ck_assert_uint_eq(mode_of("xdg/gridtune/cache.db"), 0600);
    run_sql(path, "PRAGMA journal_mode = PERSIST; UPDATE winners SET tuned_at = 1");
    ck_assert_uint_eq(mode_of("xdg/gridtune/cache.db-journal"), 0600);
}

/* Its folder is a plain one, or a link to one that is not gridtune's to close. */
LOOP_TEST(a_read_closes_an_existing_default_cache_to_others, 0, 2)
{
    umask(0);
    const char *folder = _i ? "elsewhere" : "gridtune", *path = scratch_path("gridtune/cache.db");
    assert_ok(try_to_write(scratch_path(format_text("%s/cache.db", folder))));
    ck_assert(!_i || symlink(folder, scratch_path("gridtune")) == 0);
    sqlite3 *other;
    sqlite3_open(path, &other);
    sqlite3_exec(other, "PRAGMA journal_mode = WAL; UPDATE winners SET tuned_at = 1", NULL, NULL,
                 NULL);
    ck_assert_uint_eq(mode_of("gridtune/cache.db-wal"), 0664);

    setenv("XDG_CACHE_HOME", scratch_path("."), 1);
    ck_assert_uint_eq(load_all(scratch_path("./gridtune/cache.db"))->winner_count, 1);
    ck_assert_uint_eq(mode_of(folder), _i ? 0777 : 0700);
    ck_assert_uint_eq(mode_of("gridtune/cache.db"), 0600);
    ck_assert_uint_eq(mode_of("gridtune/cache.db-wal"), 0600);
    ck_assert_uint_eq(mode_of("gridtune/cache.db-shm"), 0600);
    sqlite3_close(other);
}

static int lock_error;

static int refuse_locks(int file, int command, ...)
{
    (void)file, (void)command;
    errno = lock_error;
    return -1;
}

LOOP_TEST(a_file_system_without_locks_is_read_but_not_written, 0, 3)
{
    static const int errors[] = {ENOSYS, ENOLCK, 524};
    store(sample_winner("saxpy", 4096));
    if (_i == 1)
        copy_file(source_path("tests/fixtures/9e8071e/cache.db"), cache_path());
    size_t winners = load_all(cache_path())->winner_count;
    file_bytes before = remember_file(cache_path());
    lock_error = errors[_i];
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    system->xSetSystemCall(system, "fcntl", (sqlite3_syscall_ptr)refuse_locks);
    ck_assert_uint_eq(load_all(cache_path())->winner_count, winners);
    assert_status(try_to_write(cache_path()), GRIDTUNE_ERROR_CACHE);
    assert_contains(gridtune_last_error(), "no POSIX locks");

    write_scratch("cache.db-journal", "of a writer on another machine");
    ck_assert_int_eq(symlink(cache_path(), scratch_path("link.db")), 0);
    assert_status(try_to_read(scratch_path("link.db")), GRIDTUNE_ERROR_CACHE);
    assert_contains(gridtune_last_error(), "no journal beside it");
    assert_unchanged(before);
}

/* ---- Files that are not ours ---- */

enum { TEXT, ONE_BYTE, ZEROS, FOREIGN, FOREIGN_WAL, FOREIGN_HOT, NEWER, NEWER_WAL, CUT, KINDS };

static void make_unusable(int kind)
{
    const char *path = cache_path();
    if (kind <= ZEROS)
        write_scratch("cache.db", kind == TEXT       ? format_text("%200s", "notes")
                                  : kind == ONE_BYTE ? "\n"
                                                     : "");
    else if (kind <= FOREIGN_HOT)
        run_sql(path, "CREATE TABLE winners (name); INSERT INTO winners VALUES ('of a raffle')");
    else
        store(sample_winner("saxpy", 4096));

    if (kind == NEWER || kind == NEWER_WAL)
        run_sql(path, "PRAGMA user_version = 3");
    if (kind == FOREIGN_WAL || kind == NEWER_WAL)
        run_sql(path, "PRAGMA journal_mode = WAL");
    if (kind == FOREIGN_HOT)
        leave_hot_journal(path, "DELETE FROM winners");
    if (kind == ZEROS || kind == CUT)
        ck_assert_int_eq(truncate(path, 6000), 0);
}

LOOP_TEST(a_file_that_is_not_ours_is_left_byte_for_byte, 0, KINDS)
{
    make_unusable(_i);
    file_bytes before = remember_file(cache_path());
    /* Even a side file that came and went would move the folder's time. */
    const struct timespec long_ago[2] = {{1, 0}, {1, 0}};
    ck_assert_int_eq(utimensat(AT_FDCWD, scratch_path("."), long_ago, 0), 0);
    assert_status(try_to_read(cache_path()), GRIDTUNE_ERROR_CACHE);
    assert_status(try_to_write(cache_path()), GRIDTUNE_ERROR_CACHE);
    struct stat folder;
    ck_assert(stat(scratch_path("."), &folder) == 0 && folder.st_mtime == 1);

    program_run runs[] = {
        run_gridtune("show"),
        run_gridtune("export"),
        run_gridtune("prune", "--all"),
        run_gridtune("report", "-o", scratch_path("report.html")),
        run_gridtune("import", EXPORT_FIXTURE),
        run_gridtune("import", cache_path(), "--cache", scratch_path("other.db")),
    };
    for (size_t i = 0; i < GT_COUNT(runs); i++) {
        assert_exit(runs[i], 1);
        assert_contains(runs[i].err, cache_path());
        ck_assert_str_eq(runs[i].out, "");
    }
    assert_contains(runs[0].err, _i < NEWER ? "not a gridtune cache"
                                 : _i < CUT ? "newer"
                                            : "malformed");
    assert_unchanged(before);
    ck_assert(!file_exists(scratch_path("other.db")) && !file_exists(scratch_path("report.html")));
}

static bool is_old_sqlite;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_sqlite3_db_config(sqlite3 *connection, int option, ...);
int __wrap_sqlite3_db_config(sqlite3 *connection, int option, int value, int *result)
{
    enum { LAST_OPTION_OF_3_26 = 1010 };
    if (is_old_sqlite && option > LAST_OPTION_OF_3_26)
        return SQLITE_ERROR;
    return __real_sqlite3_db_config(connection, option, value, result);
}
/* NOLINTEND(bugprone-reserved-identifier) */

LOOP_TEST(an_old_sqlite_refuses_views_and_triggers, 0, 2)
{
    static const char *const additions[] = {
        "CREATE TRIGGER t AFTER INSERT ON winners BEGIN DELETE FROM winners; END",
        "DROP TABLE faults; CREATE VIEW faults AS SELECT * FROM winners"};
    is_old_sqlite = true;
    store(sample_winner("saxpy", 4096));
    run_sql(cache_path(), "CREATE UNIQUE INDEX mine ON winners (id); ANALYZE");
    assert_ok(try_to_read(cache_path()));
    run_sql(cache_path(), additions[_i]);
    file_bytes before = remember_file(cache_path());
    assert_status(try_to_read(cache_path()), GRIDTUNE_ERROR_CACHE);
    assert_status(try_to_write(cache_path()), GRIDTUNE_ERROR_CACHE);
    assert_contains(gridtune_last_error(), "views or triggers");
    assert_unchanged(before);
}

TEST(a_folder_or_a_pipe_is_no_cache)
{
    assert_status(try_to_read(scratch_path(".")), GRIDTUNE_ERROR_CACHE);
    assert_contains(gridtune_last_error(), "it is a folder");
    ck_assert_int_eq(mkfifo(cache_path(), 0600), 0);
    assert_status(try_to_read(cache_path()), GRIDTUNE_ERROR_CACHE);
    assert_status(try_to_write(cache_path()), GRIDTUNE_ERROR_CACHE);
}

/* ---- SQLite out of memory ---- */

static sqlite3_mem_methods real_memory;
static long allocations_left = -1; /* negative for no limit */
static bool ran_out, stays_out;

static bool may_allocate(void)
{
    if (allocations_left != 0) {
        allocations_left -= allocations_left > 0;
        return true;
    }
    ran_out = true;
    allocations_left = stays_out ? 0 : -1;
    return false;
}

static void *rationed_malloc(int size)
{
    return may_allocate() ? real_memory.xMalloc(size) : NULL;
}

static void *rationed_realloc(void *memory, int size)
{
    return may_allocate() ? real_memory.xRealloc(memory, size) : NULL;
}

LOOP_TEST(any_allocation_may_fail, 0, 4)
{
    bool writes = _i & 1;
    stays_out = _i & 2;
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &real_memory);
    sqlite3_mem_methods rationed = real_memory;
    rationed.xMalloc = rationed_malloc;
    rationed.xRealloc = rationed_realloc;
    ck_assert_int_eq(sqlite3_config(SQLITE_CONFIG_MALLOC, &rationed), SQLITE_OK);
    const char *path = cache_path();
    store(sample_winner("early", 1));

    long failures = 0;
    for (long allowed = 0; !allowed || ran_out; allowed++) {
        if (writes)
            unlink(path);
        gt_contents read = {0};
        ran_out = false;
        allocations_left = allowed;
        gridtune_status status =
            writes ? try_to_write(path)
                   : gt_cache_load(path, &(gt_cache_query){.with_trials = true}, &read);
        allocations_left = -1;
        if (status != GRIDTUNE_OK) {
            failures++;
            assert_status(status, GRIDTUNE_ERROR_NO_MEMORY);
            assert_contains(gridtune_last_error(), path);
        }
        const gt_contents *result = writes ? load_all(path) : &read;
        ck_assert(status != GRIDTUNE_OK ||
                  (result->winner_count == 1 && result->winners->trial_count == 5));
        gt_contents_free(&read);
        ck_assert_int_eq(sqlite3_memory_used(), 0);
    }
    ck_assert_int_gt(failures, 20);
}
