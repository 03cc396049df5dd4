/* The option tables, and the help, the completion and the man page that must agree with them. */
#include "support/testing.h"

#include "cli/shared/size.h"

#include <stdlib.h>

typedef struct request {
    const char *output;
    unsigned jobs, flags;
    gridtune_effort effort;
    uint64_t seed;
    cli_size block;
    bool json;
} request;

static const cli_option options[] = {
    {"output", "FILE", "where", CLI_FIELD(request, output), .letter = 'o'},
    CLI_HEADING("More:"),
    {"jobs", "N", "at a time", CLI_FIELD(request, jobs), .least = 1, .most = 8},
    {"cold", NULL, "a bit", CLI_FIELD(request, flags), .bit = 4},
    {"effort", "E", "a word", CLI_FIELD(request, effort), .words = &gt_effort_names},
    {"seed", "N", "from the environment too", CLI_FIELD(request, seed), .variable = "TEST_SEED"},
    {"block", "SIDES", "of threads", CLI_PARSED(request, block, cli_take_sides)},
    {"json", NULL, "a switch", CLI_FIELD(request, json)},
    {0}};

static const cli_syntax syntax = {"test", "Usage\n", options, NULL};

static int parse(const char *line, request *asked, char ***operands)
{
    static char *argv[32];
    int argc = 0;
    for (char *rest = (char *)format_text("test %s", line); rest;)
        argv[argc++] = strsep(&rest, " ");
    argv[argc] = NULL;
    *asked = (request){.flags = 1};
    return cli_parse(&syntax, argc, argv, asked, operands);
}

TEST(each_kind_of_value_reaches_its_field)
{
    request asked;
    char **operands;
    ck_assert_int_eq(parse("a -o out --jobs=8 --cold --eff Quick b --block 4,2*3 --json -- --seed",
                           &asked, &operands),
                     CLI_CONTINUE);
    ck_assert_str_eq(asked.output, "out");
    ck_assert(asked.jobs == 8 && asked.flags == 5 && asked.json && asked.seed == 0);
    ck_assert_int_eq(asked.effort, GRIDTUNE_EFFORT_QUICK);
    ck_assert(asked.block.dimensions == 2 && asked.block.extent[1] == 6);
    ck_assert_str_eq(format_text("%s %s %s", operands[0], operands[1], operands[2]), "a b --seed");
    ck_assert_ptr_null(operands[3]);
}

TEST(a_flag_beats_its_variable_even_if_that_is_wrong)
{
    request asked;
    char **operands;
    setenv("TEST_SEED", "7\r", 1);
    ck_assert(parse("a", &asked, &operands) == CLI_CONTINUE && asked.seed == 7);
    setenv("TEST_SEED", "seven", 1);
    ck_assert(parse("--seed 0", &asked, &operands) == CLI_CONTINUE && asked.seed == 0);
    ck_assert_str_eq(getenv("TEST_SEED"), "seven");
}

TEST(a_block_is_the_same_with_commas_or_an_x)
{
    static const char *const same[] = {"16x8", "16X8", "16,8", "16, 8", "4*4,TILE"};
    static const char *const wrong[] = {"16x", "16,", "0", "16x0", "1,2,3,4", "1Gx1G", "SIDE"};
    gt_bindings scope = {&(gt_variable){"TILE", 8}, 1};
    cli_size sides;
    for (size_t i = 0; i < GT_COUNT(same); i++) {
        assert_ok(cli_sides_from_text(same[i], scope, &sides));
        ck_assert(sides.dimensions == 2 && sides.extent[0] == 16 && sides.extent[1] == 8 &&
                  sides.extent[2] == 1);
    }
    for (size_t i = 0; i < GT_COUNT(wrong); i++)
        assert_status(cli_sides_from_text(wrong[i], scope, &sides), GRIDTUNE_ERROR_INVALID);
}

/* What bash offers for the last of the words, which are separated by commas. */
static const char *completions(const char *words)
{
    static const char script[] =
        "source \"$1\"; IFS=, read -ra COMP_WORDS <<<\"$2,$3,\"; "
        "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _gridtune \"$2\"; echo -n \"${COMPREPLY[*]}\"";
    program_run run =
        run_program("bash", "-c", script, "bash", source_path("packaging/gridtune.bash"),
                    build_path("bin/gridtune"), words, NULL);
    assert_exit(run, 0);
    return run.out;
}

TEST(bash_completes_commands_flags_and_words)
{
    static const char *const cases[][2] = {
        {"rep", "report replay"},
        {"prune,--d", "--device --dry-run"},
        {"replay,--effort,", "quick default exhaustive"},
        {"replay,--effort,=", "quick default exhaustive"},
        {"replay,--effort,=,q", "quick"},
        {"sweep,sax", "saxpy"},
        {"sweep,--record,sax", ""},
        {"sweep,--record-format,t", "t4"},
        {"sweep,--grid-s", ""},
        {"sweep,k.cu,--grid-s", "--grid-stride"},
        {"import,", ""},
        {"nothing,--", ""},
    };
    for (size_t i = 0; i < GT_COUNT(cases); i++)
        ck_assert_str_eq(completions(cases[i][0]), cases[i][1]);
}

static bool names_flag(const char *text, const char *flag)
{
    for (const char *at = text; (at = strstr(at, flag)); at++)
        if (strspn(at + strlen(flag), "abcdefghijklmnopqrstuvwxyz0123456789-") == 0)
            return true;
    return false;
}

/* From the heading to the next one, without the backslashes. */
static const char *man_section(const char *heading)
{
    const char *start = strstr(read_file(build_path("gridtune.1"), NULL), heading);
    ck_assert_msg(start != NULL, "the man page lacks '%s'", heading);
    const char *end = strstr(start + 1, "\n.S");
    char *section = (char *)format_text("%.*s", (int)(end - start), start), *kept = section;
    for (const char *at = section; *at; at++)
        if (*at != '\\')
            *kept++ = *at;
    *kept = '\0';
    return section;
}

static void check_flags(const char *command, const char *operand, const char *heading)
{
    const char *section = man_section(heading);
    const char *help = run_gridtune(command, "--help", operand).out;
    char *flags = (char *)format_text("%s", run_gridtune("--complete", command, operand, "--").out);
    ck_assert_msg(names_flag(flags, "--help"), "%s has no table of options", command);
    for (const char *at = section; (at = strstr(at, "\n.TP\n")); at++) {
        const char *flag = strstr(at, "--");
        int length = (int)strspn(flag, "abcdefghijklmnopqrstuvwxyz0123456789-");
        ck_assert_msg(names_flag(flags, format_text("%.*s", length, flag)),
                      "the man page gives %s the flag %.*s", command, length, flag);
    }
    for (const char *flag; *(flag = strsep(&flags, "\n"));) {
        ck_assert_msg(names_flag(section, flag) || !strcmp(flag, "--help"),
                      "the man page lacks %s %s", command, flag);
        ck_assert_msg(names_flag(help, flag) || !strcmp(flag, "--help"), "the help lacks %s %s",
                      command, flag);
    }
}

TEST(the_man_page_names_every_flag_of_every_command_and_no_other)
{
    char *commands = (char *)format_text("%s", run_gridtune("--complete", "").out);
    size_t count = 0;
    for (const char *command; *(command = strsep(&commands, "\n")) != '-'; count++)
        check_flags(command, "operand", format_text("\n.SS gridtune %s ", command));
    ck_assert_uint_ge(count, 9);
    check_flags("sweep", "k.cu", "\n.SS gridtune sweep FILE.cu");
}
