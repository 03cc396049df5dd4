/* What every suite shares. Each test_* file is a program of its own. Each of its tests runs in a
 * child process, with no GRIDTUNE_* variable set but GRIDTUNE_CACHE, which points into a fresh
 * scratch folder. */
#ifndef GT_TESTS_TESTING_H
#define GT_TESTS_TESTING_H

#include <check.h>
#include <gridtune.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Defines a test that runs once for each `_i` from `first` to before `end`. */
#define LOOP_TEST(name, first, end)                                                                \
    static void name(int _i);                                                                      \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        static const TTest test = {#name, name, __FILE__, __LINE__};                               \
        add_test(&test, (int)(first), (int)(end));                                                 \
    }                                                                                              \
    static void name(int _i __attribute__((unused)))
#define TEST(name) LOOP_TEST(name, 0, 1)

void add_test(const TTest *test, int first, int end);
int run_suite(void);

/* A suite may define these, to run around each of its tests. */
void before_each(void);
void after_each(void);

/* Unsets every GRIDTUNE_* variable. */
void forget_settings(void);

/* These strings last until the test ends. */
const char *scratch_path(const char *name); /* in this test's own folder */
const char *build_path(const char *name);   /* "bin/gridtune" */
const char *source_path(const char *name);  /* "data/winners.json" */
const char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *read_file(const char *path, size_t *size); /* ends in a NUL; `size` may be NULL */

/* Writes `text` to scratch_path(name), which it returns. */
const char *write_scratch(const char *name, const char *text);

typedef struct program_run {
    int status; /* the exit status, or 128 + the signal */
    const char *out;
    const char *err;
} program_run;

/* Runs a program, found through PATH, without a shell. The list ends in NULL. */
program_run run_program(const char *program, ...) __attribute__((sentinel, nonnull(1)));
#define run_gridtune(...) run_program(build_path("bin/gridtune"), __VA_ARGS__, (char *)NULL)

#define assert_status(expression, expected)                                                        \
    do {                                                                                           \
        gridtune_status status_ = (expression);                                                    \
        ck_assert_msg(status_ == (expected), "%s gave %s: %.900s", #expression,                    \
                      gridtune_status_name(status_), gridtune_last_error());                       \
    } while (0)
#define assert_ok(expression) assert_status(expression, GRIDTUNE_OK)

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr(text, part) != NULL, "'%s' is not in: %.1500s", part, text)

#define assert_exit(run, expected)                                                                 \
    ck_assert_msg((run).status == (expected), "exit status %d: %.1500s", (run).status, (run).err)

#ifdef __cplusplus
}
#endif
#endif
