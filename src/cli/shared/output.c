#include "cli/shared/output.h"

#include "base/clock.h"
#include "cli/shared/cli.h"
#include "store/cache.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

typedef struct path_text {
    char text[PATH_MAX];
} path_text;

static bool join(path_text *path, const char *folder, const char *name)
{
    int length =
        snprintf(path->text, sizeof path->text, "%s%s%s", folder, *folder ? "/" : "", name);
    errno = ENAMETOOLONG;
    return length < (int)sizeof path->text;
}

/* As realpath, for a file that need not exist yet and that a link may already point at. */
static bool resolve(const char *path, path_text *resolved)
{
    if (!join(resolved, "", path))
        return false;
    for (int links = 0; links < MAX_LINKS; links++) {
        path_text for_folder = *resolved, for_name = *resolved, folder, target = {0};
        if (!realpath(dirname(for_folder.text), folder.text))
            return false;
        if (readlink(resolved->text, target.text, sizeof target.text - 1) < 0)
            return join(resolved, folder.text, basename(for_name.text));
        if (!join(resolved, *target.text == '/' ? "" : folder.text, target.text))
            return false;
    }
    errno = ELOOP;
    return false;
}

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return S_ISREG(a->st_mode) && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    path_text first_resolved, second_resolved;
    if (!first || !second)
        return false;
    if (stat(first, &a) == 0 && stat(second, &b) == 0)
        return is_same_inode(&a, &b);
    return resolve(first, &first_resolved) && resolve(second, &second_resolved) &&
           strcmp(first_resolved.text, second_resolved.text) == 0;
}

bool cli_is_stdout(const char *path)
{
    struct stat named, redirected;
    return stat(path, &named) == 0 && fstat(STDOUT_FILENO, &redirected) == 0 &&
           is_same_inode(&named, &redirected);
}

/* ---- The guard ------------------------------------------------------------------------------- */

/* Any database counts, so that a damaged cache or one of a later version is spared too. */
static bool is_database(const char *path)
{
    static const char magic[] = "SQLite format 3";
    char start[sizeof magic];
    struct stat info;
    FILE *file = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    bool found = fread(start, sizeof start, 1, file) && memcmp(start, magic, sizeof magic) == 0;
    fclose(file);
    return found;
}

/* A cache that is named counts even before it exists. */
static bool is_named_cache(const char *path, const char *flag)
{
    const char *const names[] = {flag, NULL, getenv("GRIDTUNE_SHIPPED_CACHE")};
    bool found = false;
    for (size_t i = 0; i < GT_COUNT(names) && !found; i++) {
        char *cache;
        found = gt_cache_locate(names[i], &cache) == GRIDTUNE_OK && is_same_file(path, cache);
        free(cache);
    }
    return found;
}

static bool is_journal(const char *path, const char *flag)
{
    path_text cache;
    char *suffix = resolve(path, &cache) ? strrchr(cache.text, '-') : NULL;
    if (!suffix || (strcmp(suffix, "-journal") != 0 && strcmp(suffix, "-wal") != 0 &&
                    strcmp(suffix, "-shm") != 0))
        return false;
    *suffix = '\0';
    return is_named_cache(cache.text, flag) || is_database(cache.text);
}

/* What the output must not be and is, or NULL. */
static const char *find_clash(const cli_files *files, size_t index)
{
    const char *output = files->outputs[index];
    if (is_named_cache(output, files->cache))
        return "the cache itself";
    if (is_database(output))
        return "a cache, or another database";
    if (is_journal(output, files->cache))
        return "the journal of a cache";
    for (size_t i = 0; i < index; i++)
        if (is_same_file(output, files->outputs[i]))
            return "another output of this command";
    return cli_is_stdout(output) ? "also the standard output" : NULL;
}

/* Sets errno if not. */
static bool can_write(const char *path)
{
    struct stat info;
    path_text target;
    if (stat(path, &info) == 0) {
        errno = EISDIR;
        if (S_ISDIR(info.st_mode) || access(path, W_OK) != 0)
            return false;
        if (!S_ISREG(info.st_mode))
            return true;
    } else if (errno != ENOENT || !*path || path[strlen(path) - 1] == '/') {
        return false;
    }
    return resolve(path, &target) && access(dirname(target.text), W_OK) == 0;
}

static int check_output(const cli_files *files, size_t index)
{
    const char *output = files->outputs[index];
    if (strcmp(output, "-") == 0)
        return cli_fail(CLI_FAILED,
                        "cannot write to '-': standard output has the results, so name a file");
    const char *clash = find_clash(files, index);
    if (clash)
        return cli_fail(CLI_USAGE, "'%s' is %s; write the output elsewhere", output, clash);
    for (size_t i = 0; i < files->input_count; i++)
        if (is_same_file(output, files->inputs[i]))
            return cli_fail(CLI_FAILED,
                            "'%s' would overwrite the source or data that this command reads",
                            output);
    if (!can_write(output))
        return cli_fail(CLI_FAILED, "cannot write '%s': %s", output, strerror(errno));
    return CLI_DONE;
}

int cli_check_outputs(const cli_files *files)
{
    int status = CLI_DONE;
    for (size_t i = 0; i < CLI_MAX_OUTPUTS && status == CLI_DONE; i++)
        if (files->outputs[i])
            status = check_output(files, i);
    return status;
}

/* ---- Writing --------------------------------------------------------------------------------- */

const char *cli_write_error(int error)
{
    return error == ENOSPC   ? "the disk is full"
           : error == EDQUOT ? "the disk is full: your quota is used up"
           : error == EFBIG  ? "the disk is full, or the limit on a file's size is reached"
                             : strerror(error);
}

static gridtune_status cannot_write(const char *path)
{
    return gt_fail(GRIDTUNE_ERROR_INVALID, "cannot write '%s': %s", path, cli_write_error(errno));
}

/* Closes the file. A network file system may report a full disk only on fsync or close. */
static gridtune_status fill(const char *path, FILE *file, bool sync, cli_writer *write,
                            const void *contents)
{
    gridtune_status status = write(file, contents);
    if (ferror(file) || fflush(file) != 0 || (sync && fsync(fileno(file)) != 0))
        status = cannot_write(path);
    if (fclose(file) != 0 && status == GRIDTUNE_OK)
        status = cannot_write(path);
    return status;
}

gridtune_status cli_write_file(const char *path, cli_writer *write, const void *contents)
{
    struct stat earlier;
    bool exists = stat(path, &earlier) == 0;
    if (exists && !S_ISREG(earlier.st_mode)) {
        FILE *file = fopen(path, "we");
        return file ? fill(path, file, false, write, contents) : cannot_write(path);
    }
    path_text target;
    if (!resolve(path, &target))
        return cannot_write(path);
    /* Beside the target, since rename cannot cross file systems. The time keeps apart processes
     * of two machines, and a draft that a killed one left. */
    char draft[PATH_MAX + 64];
    snprintf(draft, sizeof draft, "%.*s/.gridtune-%ld-%.0f.tmp",
             (int)(strrchr(target.text, '/') - target.text), target.text, (long)getpid(),
             1e3 * gt_now_ms());
    FILE *file = fopen(draft, "wxe");
    if (!file)
        return cannot_write(path);
    if (exists)
        fchmod(fileno(file), earlier.st_mode & ACCESSPERMS);
    gridtune_status status = fill(path, file, true, write, contents);
    if (status == GRIDTUNE_OK && rename(draft, target.text) != 0)
        status = cannot_write(path);
    if (status != GRIDTUNE_OK)
        unlink(draft);
    return status;
}

static gridtune_status write_text(FILE *file, const void *text)
{
    fputs(text, file);
    return GRIDTUNE_OK;
}

gridtune_status cli_write_text(const char *path, const char *text)
{
    return cli_write_file(path, write_text, text);
}
