/* Sizes, the progress display and Ctrl-C, which both kinds of sweep share. */
#include "support/testing.h"

#include "cli/shared/interrupt.h"
#include "cli/shared/progress.h"
#include "cli/shared/size.h"

#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const good_sizes[][2] = {
    {"1", "1"},
    {"4096", "4096"},
    {"1e6", "1000000"},
    {"2.5E3", "2500"},
    {"64K", "65536"},
    {"1.5m", "1572864"},
    {"8G", "8589934592"},
    {"1920x1080", "1920x1080"},
    {"4kX2x1e1", "4096x2x10"},
    {"4503599627370496", "4503599627370496"},
};

LOOP_TEST(sizes_are_read_as_typed, 0, GT_COUNT(good_sizes))
{
    cli_size size;
    char text[CLI_SIZE_TEXT];
    assert_ok(cli_size_from_text(good_sizes[_i][0], &size));
    ck_assert_str_eq(cli_size_to_text(&size, text), good_sizes[_i][1]);
    ck_assert(size.dimensions == 3 || size.extent[2] == 1);
}

static const char *const bad_sizes[] = {"",     "0",   "-4", "+4",  " 4",  "4 ",   "1.5",
                                        "1e-3", "4x",  "x4", "4Q",  "4KB", "0x10", "1x2x3x4",
                                        "nan",  "inf", "K",  "4,5", "1e"};

LOOP_TEST(anything_else_gets_examples, 0, GT_COUNT(bad_sizes))
{
    cli_size size;
    assert_status(cli_size_from_text(bad_sizes[_i], &size), GRIDTUNE_ERROR_INVALID);
    assert_contains(gridtune_last_error(), "4096, 1e6, 64K or 1920x1080");
}

static const char *const huge_sizes[] = {"4503599627370497", "1e999", "4Gx4G"};

LOOP_TEST(sizes_past_the_limit_are_refused, 0, GT_COUNT(huge_sizes))
{
    cli_size size;
    assert_status(cli_size_from_text(huge_sizes[_i], &size), GRIDTUNE_ERROR_TOO_LARGE);
}

/* Three seconds of a search, with an update every 100 ms. */
static void show_a_search(FILE *stream)
{
    cli_progress progress = cli_progress_start(stream, "saxpy 4096");
    gridtune_result result = {.candidates = 30, .time_ms = 0.00302};
    while (result.tried < result.candidates) {
        result.elapsed_ms = 100.0 * (double)++result.tried;
        cli_progress_update(&progress, &result, "variant=vec4,block_size_x=128");
    }
    cli_progress_finish(&progress, &result);
    fclose(stream);
}

static const char *shown_on_a_terminal(unsigned short columns)
{
    static char shown[8192];
    int screen, program;
    struct winsize window = {.ws_row = 24, .ws_col = columns};
    ck_assert_int_eq(openpty(&screen, &program, NULL, NULL, &window), 0);
    setenv("TERM", "xterm", 1);
    show_a_search(fdopen(program, "w"));
    size_t length = 0;
    for (ssize_t got; (got = read(screen, shown + length, sizeof shown - 1 - length)) > 0;)
        length += (size_t)got;
    close(screen);
    return shown;
}

TEST(a_file_gets_one_plain_line_a_second)
{
    show_a_search(fopen(scratch_path("log"), "w"));
    ck_assert_str_eq(read_file(scratch_path("log"), NULL),
                     "saxpy 4096: 10/30, best 3.02 us: variant=vec4,block_size_x=128\n"
                     "saxpy 4096: 20/30, best 3.02 us: variant=vec4,block_size_x=128\n"
                     "saxpy 4096: 30/30, best 3.02 us: variant=vec4,block_size_x=128\n"
                     "saxpy 4096: tried 30 of 30 candidates in 3.00 s\n");
}

TEST(a_terminal_gets_a_bar_that_is_wiped)
{
    unsetenv("NO_COLOR");
    const char *shown = shown_on_a_terminal(100);
    assert_contains(shown, "\033[36m [########........] \033[0m15/30, best 3.02 us: variant=vec4");
    ck_assert_ptr_null(strchr(shown, '\n'));
    ck_assert_str_eq(strrchr(shown, '\r'), "\r\033[K");
}

TEST(the_bar_honours_no_color_and_the_width)
{
    setenv("NO_COLOR", "1", 1);
    assert_contains(shown_on_a_terminal(42), "\rsaxpy 4096 [########........] 15/30, best\033[K");
}

TEST(only_the_first_interrupt_is_caught)
{
    cli_catch_interrupt();
    ck_assert(!cli_interrupted(NULL));
    raise(SIGINT);
    ck_assert(cli_interrupted(NULL));
    ck_assert(signal(SIGINT, SIG_DFL) == SIG_DFL);
}
