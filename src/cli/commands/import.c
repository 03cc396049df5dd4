/* gridtune import: merges exports and other caches into the cache. Every file is read and checked
 * before the cache is opened, and all are merged in one transaction. */
#include "cli/commands/commands.h"
#include "cli/formats/export.h"
#include "cli/print/terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct request {
    const char *cache;
    gt_merge_options how;
    bool json;
} request;

static const cli_option options[] = {
    {"cache", "FILE", CLI_CACHE_HELP, CLI_FIELD(request, cache)},
    {"replace", NULL, "an imported winner always prevails", CLI_FIELD(request, how.replace)},
    {"dry-run", NULL, "say what would change, and change nothing", CLI_FIELD(request, how.dry_run),
     .letter = 'n'},
    {"json", NULL, "print the counts as JSON", CLI_FIELD(request, json)},
    {0}};

const cli_syntax cli_import_syntax = {
    "import",
    "Usage: gridtune import FILE... [FLAG...]\n"
    "Merges exports or other caches into the cache: all of them, or on any error none. '-' is\n"
    "standard input.\n",
    options,
    "Of two winners for one key, verified beats unverified, and final beats unfinished beats\n"
    "noisy; then the later tune prevails, the shorter time, and the imported one.\n"};

static const char sqlite_magic[] = "SQLite format 3";

static gridtune_status refuse(const char *name, const char *cause)
{
    return gt_fail(GRIDTUNE_ERROR_CACHE, "cannot import '%s': %s", name, cause);
}

static gridtune_status check_size(const char *name, size_t size, bool is_cache)
{
    int limit = is_cache ? CLI_MAX_CACHE_MIB : CLI_MAX_EXPORT_MIB;
    if (size <= (size_t)limit << 20)
        return GRIDTUNE_OK;
    return gt_fail(GRIDTUNE_ERROR_TOO_LARGE,
                   "cannot import '%s': it is too large; the limit for %s is %d MiB", name,
                   is_cache ? "a cache" : "an export", limit);
}

/* `text` has room for one byte more than the limit. */
static gridtune_status read_stream(const char *name, FILE *file, char *text, gt_contents *contents)
{
    struct stat info;
    bool is_plain = fstat(fileno(file), &info) == 0 && S_ISREG(info.st_mode);
    size_t size = fread(text, 1, sizeof sqlite_magic, file);
    bool is_cache = size == sizeof sqlite_magic && memcmp(text, sqlite_magic, size) == 0;
    if (is_plain)
        GT_TRY(check_size(name, (size_t)info.st_size, is_cache));

    if (is_cache) {
        if (!is_plain || file == stdin)
            return refuse(name, "a cache cannot be read from a pipe; name its file");
        contents->left_out = 0;
        GT_TRY(gt_cache_load(name, &(gt_cache_query){.with_trials = true}, contents));
        cli_warn_of_left_out(name, contents->left_out);
        return GRIDTUNE_OK;
    }
    size += fread(text + size, 1, ((size_t)CLI_MAX_EXPORT_MIB << 20) + 1 - size, file);
    if (ferror(file))
        return refuse(name, strerror(errno));
    GT_TRY(check_size(name, size, false));
    return cli_read_export(name, text, size, stderr, contents);
}

static gridtune_status read_source(const char *name, gt_contents *contents)
{
    FILE *file = strcmp(name, "-") == 0 ? stdin : fopen(name, "rb");
    if (!file)
        return refuse(name, strerror(errno));
    /* Pages that are never touched cost nothing. */
    char *text = malloc(((size_t)CLI_MAX_EXPORT_MIB << 20) + 1);
    gridtune_status status = text ? read_stream(name, file, text, contents) : gt_no_memory();
    free(text);
    if (file != stdin)
        fclose(file);
    return status;
}

static int print_counts(const gt_merge_counts *counts, bool dry_run, bool as_json)
{
    if (as_json)
        return cli_print_json(json_pack(
            "{sb sI sI sI sI sI}", "dry_run", dry_run, "added", (json_int_t)counts->added,
            "replaced", (json_int_t)counts->replaced, "unchanged", (json_int_t)counts->unchanged,
            "kept", (json_int_t)counts->kept, "faults_added", (json_int_t)counts->faults_added));
    printf("%s%s added, %zu replaced, %zu unchanged", dry_run ? "Dry run: " : "",
           cli_count(counts->added, "winner").text, counts->replaced, counts->unchanged);
    if (counts->kept)
        printf(", %zu passed over for a better or later one (--replace overrides that)",
               counts->kept);
    if (counts->faults_added)
        printf("; %s added", cli_count(counts->faults_added, "fault").text);
    putchar('\n');
    return CLI_DONE;
}

static int import_files(char **names, const char *cache, const gt_merge_options *how, bool as_json)
{
    char *path = NULL;
    gt_contents incoming = {0};
    gt_merge_counts counts = {0};
    gridtune_status status = cli_locate_cache(cache, &path);
    for (; *names && status == GRIDTUNE_OK; names++)
        status = read_source(*names, &incoming);
    if (status == GRIDTUNE_OK)
        status = gt_cache_merge(path, &incoming, how, &counts);
    gt_contents_free(&incoming);
    free(path);
    if (status == GRIDTUNE_OK)
        return print_counts(&counts, how->dry_run, as_json);
    cli_stored_exit(status);
    return CLI_FAILED; /* a bad file is not wrong usage */
}

int cli_import(int argc, char **argv)
{
    request asked = {0};
    char **files;
    int parsed = cli_parse(&cli_import_syntax, argc, argv, &asked, &files);
    if (parsed != CLI_CONTINUE)
        return parsed;
    if (!*files)
        return cli_fail(CLI_USAGE, "import needs a file: an export, or another cache");
    return import_files(files, asked.cache, &asked.how, asked.json);
}
