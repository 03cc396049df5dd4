/* Where `gridtune run` keeps its captures, for how long, and what guards one that is kept. */
#include "support/stored.h"

#include "capture/file.h"
#include "store/stamp.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *temporary;

static void use_folder(const char *name)
{
    setenv("LD_LIBRARY_PATH", build_path("tests/driver"), 1);
    setenv("STAND_IN_SCRIPT", build_path("tests/scripts/scale.so"), 1);
    temporary = scratch_path(name);
    assert_exit(run_program("mkdir", "-p", temporary, NULL), 0);
    setenv("TMPDIR", temporary, 1);
}

/* The script has the program as $0 and gridtune as $1. Nothing is tuned. */
#define RUN_SCRIPT(script)                                                                         \
    build_path("bin/gridtune"), "run", "--budget", "1e-9", "--", "sh", "-c", script,               \
        build_path("tests/scale_program"), build_path("bin/gridtune"), NULL

#define LIST_CAPTURES "find \"$TMPDIR\" -name '*.capture' -printf '%f\\n'"

static const char *left_behind(void)
{
    return run_program("ls", "-A", temporary, NULL).out;
}

static void await_empty_folder(void)
{
    for (int i = 0; i < 1000 && *left_behind(); i++)
        usleep(10000);
    ck_assert_str_eq(left_behind(), "");
}

static const char *const odd_names[] = {"a space", "a,b",        "\"`'\\\n", "a:b",     "a;b",
                                        "$ORIGIN", "d\xe9j\xe0", "long",     "relative"};

LOOP_TEST(captures_lie_under_tmpdir_whatever_its_name, 0, GT_COUNT(odd_names))
{
    const char *name = odd_names[_i];
    while (strncmp(name, "long", 4) == 0 && strlen(name) < 2500)
        name = format_text("%s/%0200d", name, 0);
    use_folder(name);
    if (strcmp(name, "relative") == 0) {
        ck_assert_int_eq(chdir(scratch_path("")), 0);
        setenv("TMPDIR", name, 1);
    }
    program_run run = run_program(RUN_SCRIPT("(cd / && $0) && " LIST_CAPTURES));
    assert_exit(run, 0);
    assert_contains(run.out, ".capture\n");
    ck_assert_str_eq(left_behind(), "");
}

TEST(a_tmpdir_that_is_missing_is_not_replaced_by_another)
{
    use_folder("tmp");
    setenv("TMPDIR", scratch_path("not there"), 1);
    program_run run = run_program(RUN_SCRIPT("echo \"$LD_LIBRARY_PATH\""));
    assert_contains(run.err, "not there: No such file or directory, so the program runs as it is");
    ck_assert_str_eq(run.out, format_text("%s\n", getenv("LD_LIBRARY_PATH")));
}

/* Of gridtune alone, and of its whole process group. */
LOOP_TEST(sigkill_leaves_no_capture, 0, 2)
{
    use_folder("tmp");
    const char *script = format_text("$0; %s; kill -KILL %s$PPID", LIST_CAPTURES, _i ? "-" : "");
    program_run run = run_program("setsid", RUN_SCRIPT(script));
    assert_exit(run, 128 + SIGKILL);
    assert_contains(run.out, ".capture\n");
    await_empty_folder();
}

/* The outer run makes what a run leaves if all its processes are killed, and is itself in use. */
TEST(a_run_removes_abandoned_folders_and_no_others)
{
    use_folder("tmp");
    program_run run = run_program(RUN_SCRIPT(
        "$0; own=${LD_LIBRARY_PATH%%:*}; left=${own%??????}killed; other=$TMPDIR/gridtune-0-abcdef;"
        "mkdir $left $other; : >$left/1.capture; : >$other/2.capture;"
        "$1 run sh -c 'for i in $(seq 1000); do [ -e $0 ] && sleep 0.01; done' $left;"
        "test ! -e $left -a -e $other/2.capture -a -e $own/profile"));
    assert_exit(run, 0);
    ck_assert_str_eq(left_behind(), "gridtune-0-abcdef\n");
}

static gridtune_status try_to_open(const char *path)
{
    gt_capture_file file;
    gridtune_status status = gt_capture_file_open(&file, path);
    gt_capture_close(&file.capture);
    return status;
}

static void flip(int file, size_t at, unsigned bit)
{
    unsigned char byte;
    ck_assert_int_eq(pread(file, &byte, 1, (off_t)at), 1);
    byte ^= 1U << bit;
    ck_assert_int_eq(pwrite(file, &byte, 1, (off_t)at), 1);
}

TEST(a_capture_with_any_bit_flipped_or_any_part_lost_is_refused)
{
    use_folder("tmp");
    assert_exit(run_gridtune("run", "--keep", scratch_path("kept"), "--budget", "1e-9",
                             build_path("tests/scale_program"), "small"),
                0);
    const char *path = scratch_path("kept/scale-1.capture");
    assert_ok(try_to_open(path));
    size_t size = remember_file(path).size, accepted = 0;
    int file = open(path, O_RDWR);
    /* Every bit of the first part and the next one's header, and one of every later byte. */
    for (size_t at = 0; at < size; at++) {
        for (unsigned bit = at < 1024 ? 0 : 7; bit < 8; bit++) {
            flip(file, at, (bit + at) % 8);
            accepted += try_to_open(path) == GRIDTUNE_OK;
            flip(file, at, (bit + at) % 8);
        }
    }
    assert_ok(try_to_open(path));
    flip(file, size - 1, 0);
    program_run run = run_gridtune("sweep", path);
    assert_exit(run, 2);
    assert_contains(run.err, "the capture is damaged");
    flip(file, size - 1, 0);
    while (size && ftruncate(file, (off_t)(size -= 8)) == 0)
        accepted += try_to_open(path) == GRIDTUNE_OK;
    close(file);
    ck_assert_uint_eq(accepted, 0);
}

TEST(a_capture_opens_once_it_is_sealed_with_its_latest_facts_and_its_program_s_stamp)
{
    const char *path = scratch_path("new.capture");
    gt_launch_facts facts = {{1, 1, 1}, {32, 1, 1}, 0, {0}};
    gt_capture_file file;
    assert_ok(gt_capture_file_create(&file.capture, path, &facts, "k", gt_span_of("in the binary"),
                                     (gt_span){0}));
    gt_capture_close(&file.capture);
    assert_status(try_to_open(path), GRIDTUNE_ERROR_INVALID);
    assert_ok(gt_capture_file_update(path, &facts));
    facts.varying.grid = 1;
    assert_ok(gt_capture_file_update(path, &facts));
    assert_ok(gt_capture_file_open(&file, path));
    ck_assert_uint_eq(file.facts->varying.grid, 1);
    ck_assert(gt_stamp_is_current(file.stamp));
    assert_contains(file.stamp, "/test_captures");
    gt_capture_close(&file.capture);
}
