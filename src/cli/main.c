/* The executable: picks the subcommand. */
#include "base/text.h"
#include "cli/commands.h"
#include "cli/shared/output.h"
#include "cli/sweep/file_options.h"
#include "cli/sweep/suite_options.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const cli_syntax *syntax;
    const char *summary;
} commands[] = {
    {"tune", cli_tune_program, &cli_tune_syntax,
     "tune a program as it is, and measure what it gains"},
    {"run", cli_run, &cli_run_syntax,
     "run a program once with what was found, and tune it further"},
    {"sweep", cli_sweep, &cli_sweep_syntax, "tune the built-in kernels, or one in your own file"},
    {"show", cli_show, &cli_show_syntax, "list the cached winners, or one kernel's trials"},
    {"report", cli_report, &cli_report_syntax, "write the cache as one page of heat maps"},
    {"export", cli_export, &cli_export_syntax, "print winners and their trials as JSON"},
    {"import", cli_import, &cli_import_syntax, "merge exports or other caches into the cache"},
    {"prune", cli_prune, &cli_prune_syntax, "remove entries from the cache"},
    {"replay", cli_replay, &cli_replay_syntax, "run the search on a recorded sweep"},
    {"inspect", cli_inspect, &cli_inspect_syntax, "say what can be derived from each kernel"},
    {"explain", cli_explain, &cli_explain_syntax,
     "say what block can launch, what limits it and why"},
    {"bounds", cli_bounds, &cli_bounds_syntax, "solve __launch_bounds__ for each architecture"},
};

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < GT_COUNT(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

/* For the shell's completion: prints what the last of the words could become. */
static int complete(int count, char **words)
{
    const char *last = count ? words[count - 1] : "";
    if (count <= 1) {
        for (size_t i = 0; i < GT_COUNT(commands); i++)
            cli_offer(commands[i].name, last);
        cli_offer("--help", last);
        cli_offer("--version", last);
        return CLI_DONE;
    }
    const struct command *command = find_command(words[0]);
    const cli_syntax *syntax = command ? command->syntax : NULL;
    words[count - 1] = NULL;
    if (syntax == &cli_sweep_syntax && cli_sweep_names_a_file(words + 1))
        syntax = &cli_sweep_file_syntax;
    if (syntax)
        cli_complete(syntax, words[count - 2], last);
    if (syntax == &cli_sweep_syntax && !cli_option_awaiting_value(syntax, words[count - 2]))
        for (size_t i = 0; i < SUITE_KERNEL_COUNT; i++)
            cli_offer(suite_kernels[i]->name, last);
    return CLI_DONE;
}

/* For the build, which puts this into the man page. */
static int print_manual(void)
{
    for (size_t i = 0; i < GT_COUNT(commands); i++) {
        cli_print_manual(commands[i].syntax);
        if (commands[i].syntax == &cli_sweep_syntax) {
            cli_print_manual(&cli_sweep_file_syntax);
            cli_print_manual(&cli_sweep_capture_syntax);
        }
    }
    return CLI_DONE;
}

static void print_help(FILE *stream)
{
    fputs("Usage: gridtune COMMAND [ARGUMENT...]\n"
          "Finds the fastest way to launch a CUDA kernel. Start with: gridtune tune -- PROGRAM\n\n",
          stream);
    for (size_t i = 0; i < GT_COUNT(commands); i++)
        fprintf(stream, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\n'gridtune help COMMAND' has the flags. Only tune, run and sweep need a GPU.\n"
          "Exit status: 0 done, 1 failed, 2 wrong usage, 3 no usable GPU.\n",
          stream);
}

static int run_command(int argc, char **argv)
{
    const struct command *command = find_command(argv[0]);
    if (command)
        return command->run(argc, argv);
    gt_nearest nearest = {.typed = argv[0]};
    for (size_t i = 0; i < GT_COUNT(commands); i++)
        gt_consider_word(&nearest, commands[i].name);
    if (nearest.word)
        return cli_fail(CLI_USAGE, "there is no command '%s'; did you mean '%s'?", argv[0],
                        nearest.word);
    char names[256];
    gt_text list = gt_text_in(names, sizeof names);
    for (size_t i = 0; i < GT_COUNT(commands); i++)
        gt_text_add(&list, "%s%s", i ? ", " : "", commands[i].name);
    return cli_fail(CLI_USAGE, "there is no command '%s'; the commands are %s", argv[0], names);
}

static int run(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return CLI_USAGE;
    }
    if (!strcmp(argv[1], "help") && argc > 2 && strcmp(argv[2], "help") != 0 && argv[2][0] != '-')
        return run_command(2, (char *[]){argv[2], "--help", NULL});
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_help(stdout);
        return CLI_DONE;
    }
    if (!strcmp(argv[1], "--version")) {
        printf("gridtune %s\n", gridtune_version());
        return CLI_DONE;
    }
    if (!strcmp(argv[1], "--complete"))
        return complete(argc - 2, argv + 2);
    if (!strcmp(argv[1], "--manual"))
        return print_manual();
    return run_command(argc - 1, argv + 1);
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

/* Jansson takes a failed allocation for a mistake in the text, or overlooks it. */
static void *allocate_json(size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        exit(cli_fail(CLI_FAILED, "out of host memory"));
    return memory;
}

int main(int argc, char **argv)
{
    /* A write past the limit on a file's size then fails, and can be reported and undone. Unlike
     * SIG_IGN, a handler is not passed on to the programs that this one starts. */
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    json_set_alloc_funcs(allocate_json, free);
    int status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_fail(CLI_FAILED, "cannot write the output: %s", cli_write_error(errno));
    return status;
}
