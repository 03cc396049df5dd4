/* The files that commands write: what they spare, and a disk that fills up. */
#include "support/stored.h"

#include "cli/shared/header.h"
#include "cli/shared/output.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The checks of a file sweep come before it compiles, so the source can be anything. */
static program_run sweep_file(const char *flag, const char *value, const char *other_flag,
                              const char *other_value)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    return run_gridtune("sweep", write_scratch("k.cu", "#error"), "--size=4", "--block=32",
                        "--arg=f32:n:out", flag, value, other_flag, other_value);
}

static program_run write_to(int command, const char *path)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    switch (command) {
    case 0:
        return run_gridtune("report", "-o", path);
    case 1:
        return run_gridtune("sweep", "saxpy", "--record", path);
    case 2:
        return sweep_file("--record", path, NULL, NULL);
    case 3:
        return sweep_file("-o", path, NULL, NULL);
    default:
        return run_gridtune("bounds", write_scratch("k.cu", "#error"), "--arch=sm_90",
                            "--min-blocks=1", "-o", path);
    }
}

static const char *link_to(const char *target, const char *name)
{
    ck_assert_int_eq(symlink(target, scratch_path(name)), 0);
    return scratch_path(name);
}

LOOP_TEST(no_command_replaces_a_cache_or_its_journal, 0, 5)
{
    store(sample_winner("saxpy", 4096));
    copy_file(cache_path(), scratch_path("other.html"));
    ck_assert_int_eq(link(cache_path(), scratch_path("hard.json")), 0);
    setenv("GRIDTUNE_SHIPPED_CACHE", scratch_path("shipped.db"), 1);
    file_bytes cache = remember_file(cache_path()),
               other = remember_file(scratch_path("other.html"));
    const char *const cases[][2] = {
        {scratch_path("./cache.db"), "is the cache itself"},
        {scratch_path("hard.json"), "is the cache itself"},
        {link_to("cache.db", "soft.json"), "is the cache itself"},
        {format_text("%s/shipped.db", link_to(".", "here")), "is the cache itself"},
        {link_to("shipped.db", "dangling.json"), "is the cache itself"},
        {scratch_path("other.html"), "is a cache"},
        {scratch_path("cache.db-journal"), "is the journal of a cache"},
        {link_to("other.html-journal", "journal.json"), "is the journal of a cache"},
    };
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        program_run run = write_to(_i, cases[i][0]);
        ck_assert_int_ne(run.status, 0);
        assert_contains(run.err, format_text("'%s' %s", cases[i][0], cases[i][1]));
    }
    assert_unchanged(cache);
    assert_unchanged(other);
    ck_assert(!file_exists(scratch_path("shipped.db")));
}

TEST(a_file_sweep_spares_its_inputs_its_new_cache_and_its_other_outputs)
{
    const char *data = write_scratch("data.bin", "0123456789abcdef"), *fresh = scratch_path("a.db");
    const char *included = write_scratch("common.cuh", "// kept");
    const struct {
        program_run run;
        const char *message;
    } cases[] = {
        {sweep_file("--record", scratch_path("k.cu"), NULL, NULL), "would overwrite the source"},
        {sweep_file("--record", data, "--arg", format_text("f32:n:in:file=%s", data)), "or data"},
        {sweep_file("--record", data, "--arg", format_text("struct=%s", data)), "or data"},
        {sweep_file("--record", data, "-include", data), "or data"},
        {sweep_file("--record", included, NULL, NULL), "would overwrite a source file"},
        {sweep_file("--record", fresh, "--cache", scratch_path("./a.db")), "the cache itself"},
        {sweep_file("--record", fresh, "-o", link_to("a.db", "a.h")), "another output"},
        {sweep_file("--record", scratch_path(".stdout"), NULL, NULL), "the standard output"},
        {sweep_file("--record", scratch_path(""), NULL, NULL), "Is a directory"},
        {sweep_file("--record", link_to("loop", "loop"), NULL, NULL), "symbolic links"},
    };
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        ck_assert_int_ne(cases[i].run.status, 0);
        assert_contains(cases[i].run.err, cases[i].message);
    }
    ck_assert_str_eq(read_file(data, NULL), "0123456789abcdef");
    ck_assert(!file_exists(fresh));
}

static bool has_draft(void)
{
    DIR *folder = opendir(scratch_path(""));
    ck_assert_ptr_nonnull(folder);
    bool found = false;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        found |= strstr(entry->d_name, ".tmp") != NULL;
    if (folder)
        closedir(folder);
    return found;
}

/* Files end at 4 KiB. */
static program_run run_on_small_disk(const char *command, const char *flag, const char *value)
{
    return run_program("bash", "-c", "ulimit -f 4; exec \"$@\"", "bash", build_path("bin/gridtune"),
                       command, flag, value, NULL);
}

TEST(a_full_disk_is_named_and_the_earlier_file_stays)
{
    gt_winner_record winner = sample_winner("saxpy", 4096);
    give_trials(&winner, 100);
    store(winner);
    const char *page = write_scratch("report.html", "the earlier page");
    const char *const names[] = {page, link_to("report.html", "link.html")};
    for (size_t i = 0; i < GT_COUNT(names); i++) {
        program_run run = run_on_small_disk("report", "-o", names[i]);
        assert_exit(run, 1);
        assert_contains(run.err, format_text("cannot write '%s': the disk is full", names[i]));
        ck_assert_str_eq(read_file(page, NULL), "the earlier page");
        ck_assert(!has_draft());
    }
    program_run run = run_on_small_disk("export", NULL, NULL);
    assert_exit(run, 1);
    assert_contains(run.err, "the disk is full");
    ck_assert_str_eq(cli_write_error(ENOSPC), "the disk is full");
}

static gridtune_status give_up(FILE *file, const void *contents)
{
    fputs(contents, file);
    return gt_no_memory();
}

TEST(a_file_is_replaced_whole_and_keeps_its_links_and_its_mode)
{
    const char *path = write_scratch("real.h", "earlier"), *name = link_to("real.h", "link.h");
    ck_assert_int_eq(chmod(path, 0640), 0);
    assert_status(cli_write_file(name, give_up, "half"), GRIDTUNE_ERROR_NO_MEMORY);
    ck_assert_str_eq(read_file(path, NULL), "earlier");
    assert_ok(cli_write_text(name, "later"));
    ck_assert_str_eq(read_file(path, NULL), "later");
    struct stat info;
    ck_assert(lstat(name, &info) == 0 && S_ISLNK(info.st_mode));
    ck_assert(stat(path, &info) == 0 && (info.st_mode & 0777) == 0640);
    ck_assert(!has_draft());

    const char *longest = scratch_path(format_text("%0255d", 1));
    assert_ok(cli_write_text(longest, "fits"));
    ck_assert_str_eq(read_file(longest, NULL), "fits");
}

TEST(a_header_is_still_ours_after_an_editor_has_saved_it)
{
    gt_heap heap = {0};
    char *text;
    const char *path =
        write_scratch("a.h", "\xef\xbb\xbf/* Made from k.cu by gridtune bounds. */\r\n#x\r\n");
    ck_assert(cli_may_replace_header(&heap, path));
    assert_ok(cli_read_header(&heap, path, &text));
    ck_assert_str_eq(text, "/* Made from k.cu by gridtune bounds. */\n#x\n");
    gt_heap_free(&heap);
    program_run run = sweep_file("-o", write_scratch("b.h", "\xef\xbb\xbf/* Mine */"), NULL, NULL);
    assert_contains(run.err, "gridtune did not write");
}
