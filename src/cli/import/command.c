/* gridtune import: merges exports and other caches into the cache. Every file is read and checked
 * before the cache is opened, and all are merged in one transaction. */
#include "cli/commands.h"
#include "cli/shared/export.h"
#include "cli/shared/terminal.h"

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
    "noisy; then the later tune prevails, the shorter time, and the imported one. An export may\n"
    "have any size, and a cache 1 GiB.\n"};

enum { MAX_CACHE_MIB = 1024 };

static gridtune_status refuse(const char *name, const char *cause)
{
    return gt_fail(GRIDTUNE_ERROR_CACHE, "cannot import '%s': %s", name, cause);
}

static gridtune_status read_cache(const char *name, FILE *file, gt_contents *contents)
{
    struct stat info;
    if (file == stdin || fstat(fileno(file), &info) != 0 || !S_ISREG(info.st_mode))
        return refuse(name, "a cache cannot be read from a pipe; name its file");
    if (info.st_size > (off_t)MAX_CACHE_MIB << 20)
        return gt_fail(GRIDTUNE_ERROR_TOO_LARGE,
                       "cannot import '%s': the limit for a cache is %d MiB; import its export",
                       name, MAX_CACHE_MIB);
    contents->left_out = 0;
    GT_TRY(
        gt_cache_load(name, &(gt_cache_query){.with_trials = true, .with_code = true}, contents));
    cli_warn_of_left_out(name, contents->left_out);
    return GRIDTUNE_OK;
}

static gridtune_status read_stream(const char *name, FILE *file, gt_contents *contents)
{
    int first = ungetc(getc(file), file);
    if (ferror(file))
        return refuse(name, strerror(errno));
    /* No JSON starts with the S of "SQLite format 3". */
    return first == 'S' ? read_cache(name, file, contents)
                        : cli_read_export(name, file, stderr, contents);
}

static gridtune_status read_source(const char *name, gt_contents *contents)
{
    FILE *file = strcmp(name, "-") == 0 ? stdin : fopen(name, "rb");
    if (!file)
        return refuse(name, strerror(errno));
    gridtune_status status = read_stream(name, file, contents);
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
