#include "support/testing.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 128, TIMEOUT_SECONDS = 300 };

static char suite_folder[PATH_MAX];
static const char *test_folder;
static char build_folder[PATH_MAX];

/* Reachable until the process ends, so that tests need not free them. */
static void **kept;
static size_t kept_count;

static void *keep(void *memory)
{
    kept = realloc(kept, (kept_count + 1) * sizeof *kept);
    if (!kept || !memory)
        abort();
    return kept[kept_count++] = memory;
}

const char *format_text(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return keep(length < 0 ? NULL : text);
}

const char *scratch_path(const char *name)
{
    return format_text("%s/%s", test_folder, name);
}

const char *build_path(const char *name)
{
    return format_text("%s/%s", build_folder, name);
}

const char *source_path(const char *name)
{
    /* make runs the suites from the top of the checkout. */
    return format_text("%s/%s", (char *)keep(getcwd(NULL, 0)), name);
}

const char *read_file(const char *path, size_t *size)
{
    struct stat info;
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file && fstat(fileno(file), &info) == 0, "cannot read %s", path);
    char *bytes = keep(calloc((size_t)info.st_size + 1, 1));
    size_t length = fread(bytes, 1, (size_t)info.st_size, file);
    fclose(file);
    if (size)
        *size = length;
    return bytes;
}

const char *write_scratch(const char *name, const char *text)
{
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    ck_assert_msg(file && fputs(text, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
    return path;
}

static int spawn_and_wait(char **argv, const char *out, const char *err)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, 1, out, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_addopen(&files, 2, err, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    pid_t child;
    int status = posix_spawnp(&child, argv[0], &files, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&files);
    ck_assert_msg(status == 0, "cannot start %s: %s", argv[0], strerror(status));
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

program_run run_program(const char *program, ...)
{
    char *argv[MAX_ARGUMENTS] = {(char *)program};
    va_list args;
    va_start(args, program);
    for (int i = 1; argv[i - 1] && i < MAX_ARGUMENTS - 1; i++)
        argv[i] = va_arg(args, char *);
    va_end(args);
    const char *out = scratch_path(".stdout"), *err = scratch_path(".stderr");
    int status = spawn_and_wait(argv, out, err);
    return (program_run){status, read_file(out, NULL), read_file(err, NULL)};
}

static void enter_test(void)
{
    test_folder = mkdtemp((char *)format_text("%s/XXXXXX", suite_folder));
    ck_assert_ptr_nonnull(test_folder);
    setenv("GRIDTUNE_CACHE", scratch_path("cache.db"), 1);
}

void forget_settings(void)
{
    for (char **entry = environ; *entry;) {
        if (strncmp(*entry, "GRIDTUNE_", strlen("GRIDTUNE_")) != 0) {
            entry++;
            continue;
        }
        unsetenv(keep(strndup(*entry, strcspn(*entry, "="))));
        entry = environ;
    }
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    remove(path);
    return 0;
}

/* Programs lie at BUILD/tests/NAME. */
static const char *locate_self(void)
{
    char *self = keep(realpath("/proc/self/exe", NULL));
    const char *name = keep(strdup(strrchr(self, '/') + 1));
    snprintf(build_folder, sizeof build_folder, "%s", dirname(dirname(self)));
    return name;
}

__attribute__((weak)) void before_each(void) {}
__attribute__((weak)) void after_each(void) {}

static TCase *all_tests(void)
{
    static TCase *tests;
    if (!tests) {
        tests = tcase_create("all");
        tcase_set_timeout(tests, TIMEOUT_SECONDS);
        tcase_add_checked_fixture(tests, enter_test, NULL);
        tcase_add_checked_fixture(tests, before_each, after_each);
    }
    return tests;
}

void add_test(const TTest *test, int first, int end)
{
    tcase_add_loop_test(all_tests(), test, first, end);
}

int run_suite(void)
{
    const char *temporary = getenv("TMPDIR");
    snprintf(suite_folder, sizeof suite_folder, "%s/gridtune-XXXXXX",
             temporary ? temporary : "/tmp");
    if (!mkdtemp(suite_folder)) {
        perror(suite_folder);
        return EXIT_FAILURE;
    }
    forget_settings();

    Suite *suite = suite_create(locate_self());
    suite_add_tcase(suite, all_tests());
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);

    nftw(suite_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
