/* The code in the docs compiles, their gridtune commands run, their links lead somewhere, and the
 * headers and examples are as a user finds them on a machine with no GPU. */
#include "support/testing.h"

#include <glob.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

static glob_t pages;

static size_t find_pages(void)
{
    if (!pages.gl_pathc) {
        glob("README.md", 0, NULL, &pages);
        glob("docs/*.md", GLOB_APPEND, NULL, &pages);
    }
    return pages.gl_pathc;
}

/* nvcc knows where CUDA's headers are, and hands a C file to the C compiler. */
static program_run compile(const char *name, const char *code)
{
    bool is_c = strcmp(strrchr(name, '.'), ".c") == 0;
    return run_program("nvcc", "-c", "-Iinclude", "-Itests", "-Werror", "all-warnings",
                       is_c ? "-Xcompiler=-std=c11,-Wall,-Wextra,-Wpedantic,-Werror" : "-std=c++17",
                       write_scratch(name, code), "-o", scratch_path("code.o"), (char *)NULL);
}

static const char *as_function(const char *fragment)
{
    return format_text("#include \"docs_prelude.h\"\nvoid fragment(void)\n{\n%s}\n", fragment);
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static const char *line_before(const char *page, const char *fence)
{
    while (fence > page && fence[-1] != '\n')
        fence--;
    return fence;
}

/* A block that needs MPI or a GPU to compile is an excerpt of a file that another test builds. */
static const char *excerpted_file(const char *mark)
{
    const char *path = after_prefix(mark, "<!-- from ");
    return path ? format_text("%.*s", (int)strcspn(path, " "), path) : NULL;
}

/* A block of shell is run if it begins with gridtune or with a visit to the examples. One that
 * names files of the reader's own is marked "<!-- not run -->". An absolute path is always such a
 * file. */
static bool is_runnable(const char *code, const char *mark)
{
    return (after_prefix(code, "gridtune ") || after_prefix(code, "cd examples")) &&
           !after_prefix(mark, "<!-- not run") && !strstr(code, " /") && !strstr(code, "=/");
}

/* The block gets a folder with copies of data/, examples/ and solver.cu, and a cache that holds the
 * suite's winners. It may stop at a command that needs a GPU, whose flags have been read by then.
 */
static void run_commands(const char *code)
{
    enum { NO_GPU = 3 };
    static const char start[] =
        "export HOME=$(mktemp -d \"$1/XXXXXX\") PATH=$2:$PATH CUDA_VISIBLE_DEVICES=\n"
        "export GRIDTUNE_CACHE=$HOME/cache.db XDG_CACHE_HOME=$HOME/.cache\n"
        "cp -r data examples tests/sources/solver.cu ~\n"
        "cd\n"
        "gridtune import data/winners.json\n";
    program_run run = run_program("bash", "-e", "-c", format_text("%s%s", start, code), "bash",
                                  scratch_path(""), build_path("bin"), (char *)NULL);
    ck_assert_msg(run.status == 0 || run.status == NO_GPU, "%.500sgave %d: %.1000s", code,
                  run.status, run.err);
}

static void write_bounds_header(void)
{
    program_run run = run_gridtune("bounds", "tests/sources/solver.cu", "--arch", "sm_90",
                                   "--min-blocks", "2", "-o", scratch_path("bounds.h"));
    assert_exit(run, 0);
}

static void check_block(const char *language, const char *code, const char *mark)
{
    const char *excerpted = excerpted_file(mark);
    if (strstr(code, "#include \"bounds.h\""))
        write_bounds_header();
    if (excerpted) {
        const char *file = read_file(excerpted, NULL);
        for (char *rest = (char *)code, *line; (line = strsep(&rest, "\n"));)
            assert_contains(file, line + strspn(line, " "));
    } else if (!strcmp(language, "c") || !strcmp(language, "cpp")) {
        program_run run = compile(language[1] ? "code.cu" : "code.c",
                                  strstr(code, "#include") ? code : as_function(code));
        assert_exit(run, 0);
    } else if (!strcmp(language, "sh") && is_runnable(code, mark)) {
        run_commands(code);
    } else if (!strcmp(language, "sh") || !strcmp(language, "python")) {
        const char *path = write_scratch("script", code);
        program_run run = language[0] == 's'
                              ? run_program("bash", "-n", path, (char *)NULL)
                              : run_program("python3", "-m", "ast", path, (char *)NULL);
        assert_exit(run, 0);
    }
}

LOOP_TEST(the_code_of_a_page_works, 0, find_pages())
{
    const char *page = read_file(pages.gl_pathv[_i], NULL);
    for (const char *fence = page; (fence = strstr(fence, "\n```"));) {
        const char *language = fence + strlen("\n```"), *code = strchr(language, '\n') + 1;
        const char *end = strstr(code, "\n```");
        ck_assert_ptr_nonnull(end);
        check_block(format_text("%.*s", (int)(code - 1 - language), language),
                    format_text("%.*s\n", (int)(end - code), code), line_before(page, fence));
        fence = end + 1;
    }
}

LOOP_TEST(the_links_of_a_page_lead_to_files, 0, find_pages())
{
    const char *folder = dirname((char *)format_text("%s", pages.gl_pathv[_i]));
    for (const char *link = read_file(pages.gl_pathv[_i], NULL); (link = strstr(link, "]("));) {
        link += strlen("](");
        const char *target = format_text("%s/%.*s", folder, (int)strcspn(link, ")#"), link);
        ck_assert_msg(access(target, F_OK) == 0, "%s links to %s", pages.gl_pathv[_i], target);
    }
}

static const char *const wrong_launches[][2] = {
    {"n, factor", "the number of arguments is not the kernel's"},
    {"n, factor, &n", "does not convert to the kernel's parameter"},
    {"n, factor, gtune::out(&n, 1)", "does not convert to the kernel's parameter"},
    {"n, factor, gtune::out((const float *)x, 1)", "cannot be const"},
    {"n, factor, gtune::out(&call, 1)", "say what this type is made of"},
};

LOOP_TEST(cpp_refuses_arguments_that_do_not_fit_the_kernel, 0, 5)
{
    program_run run = compile(
        "code.cu",
        as_function(format_text("gtune::kernel(tuner, \"s\", scale, 256).launch(n, 0, %s);\n",
                                wrong_launches[_i][0])));
    ck_assert_int_ne(run.status, 0);
    assert_contains(run.err, wrong_launches[_i][1]);
}

static const char *const examples[] = {"tune_once", "production", "tune_once_cpp", "solver",
                                       "lennard_jones"};

LOOP_TEST(an_example_says_that_there_is_no_gpu, 0, 5)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    program_run run =
        run_program(build_path(format_text("examples/%s", examples[_i])), (char *)NULL);
    assert_exit(run, 1);
    assert_contains(run.err, "there is no usable GPU");
    ck_assert_int_ne(access(scratch_path("cache.db"), F_OK), 0);
}
