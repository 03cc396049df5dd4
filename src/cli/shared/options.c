#include "cli/shared/options.h"

#include "base/text.h"
#include "compile/arch.h"

#include <errno.h>
#include <float.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#define LONGEST_MS (36500 * CLI_DAYS)

enum {
    MAX_ROWS = 96,
    FIRST_ROW_CODE = UCHAR_MAX + 1, /* getopt_long's code for row 0, past every letter */
    FLAG_TEXT = 64,
    HELP_COLUMN = 26,
    HELP_WIDTH = 100
};

static bool is_row(const cli_option *option)
{
    return option->name || option->help;
}

/* ---- Values ---------------------------------------------------------------------------------- */

bool cli_accepted(const char *flag, gridtune_status status)
{
    return status == GRIDTUNE_OK || cli_fail(false, "%s: %s", flag, gridtune_last_error());
}

bool cli_parse_integer(const char *flag, const char *text, long long least, long long most,
                       long long *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (end != text && !*end && !errno && *value >= least && *value <= most)
        return true;
    return cli_fail(false, "%s takes a whole number from %lld to %lld, not '%s'", flag, least, most,
                    text);
}

bool cli_parse_number(const char *flag, const char *text, double least, double most, double *value)
{
    char *end;
    *value = strtod(text, &end);
    if (end != text && !*end && *value >= least && *value <= most)
        return true;
    return cli_fail(false, "%s takes a number from %g to %g, not '%s'", flag, least, most, text);
}

bool cli_take_switch(const cli_value *value, void *field)
{
    (void)value;
    return *(bool *)field = true;
}

bool cli_take_text(const cli_value *value, void *field)
{
    *(const char **)field = value->text;
    return true;
}

static bool read_integer(const cli_value *value, long long largest, long long *number)
{
    const cli_option *option = value->option;
    return cli_parse_integer(value->flag, value->text, (long long)option->least,
                             option->most ? (long long)option->most : largest, number);
}

bool cli_take_unsigned(const cli_value *value, void *field)
{
    const cli_option *option = value->option;
    if (option->bit) {
        *(unsigned *)field |= option->bit;
        return true;
    }
    if (option->words)
        return gt_name_parse(option->words, value->flag, value->text, field) == GRIDTUNE_OK ||
               cli_fail(false, "%s", gridtune_last_error());
    long long number;
    bool valid = read_integer(value, UINT_MAX, &number);
    *(unsigned *)field = (unsigned)number;
    return valid;
}

bool cli_take_uint64(const cli_value *value, void *field)
{
    long long number;
    bool valid = read_integer(value, LLONG_MAX, &number);
    *(uint64_t *)field = (uint64_t)number;
    return valid;
}

bool cli_take_duration(const cli_value *value, void *field)
{
    const cli_option *option = value->option;
    double ms = *(double *)field = gt_duration_ms(value->text, option->unit_ms);
    if (isnan(ms))
        return cli_fail(false,
                        "%s takes a duration such as 500ms, 10s, 2m, 12h, 90d or 2w, not '%s'",
                        value->flag, value->text);
    if (ms < option->least || ms > LONGEST_MS)
        return cli_fail(false, "%s takes a duration from %gms to %gd, not '%s'", value->flag,
                        option->least, LONGEST_MS / CLI_DAYS, value->text);
    return true;
}

bool cli_take_arch(const cli_value *value, void *field)
{
    return cli_accepted(value->flag, gt_arch_parse(value->text, field));
}

bool cli_take_double(const cli_value *value, void *field)
{
    const cli_option *option = value->option;
    return cli_parse_number(value->flag, value->text, option->least,
                            option->most ? option->most : DBL_MAX, field);
}

/* ---- Help ------------------------------------------------------------------------------------ */

/* Prints `text` between HELP_COLUMN and HELP_WIDTH, on a line that has `column` characters. */
static void print_wrapped(const char *text, int column)
{
    bool line_is_full = column >= HELP_COLUMN;
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (line_is_full || column + 1 + length > HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        int gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
        column += printf("%*s%.*s", gap, "", length, text);
        text += length;
        line_is_full = *text == '\n';
        text += *text != '\0';
    }
    putchar('\n');
}

/* "-o, --output FILE" */
static const char *spelling_of(const cli_option *option, char spelling[FLAG_TEXT])
{
    gt_text text = gt_text_in(spelling, FLAG_TEXT);
    if (option->letter)
        gt_text_add(&text, "-%c, ", option->letter);
    gt_text_add(&text, "--%s", option->name);
    if (option->placeholder)
        gt_text_add(&text, " %s", option->placeholder);
    return spelling;
}

static void print_help(const cli_syntax *syntax)
{
    printf("%s\n", syntax->usage);
    for (const cli_option *option = syntax->options; is_row(option); option++) {
        char spelling[FLAG_TEXT];
        if (option->name)
            print_wrapped(option->help, printf("  %s", spelling_of(option, spelling)));
        else
            printf("%s%s\n", option == syntax->options ? "" : "\n", option->help);
    }
    if (syntax->notes)
        printf("\n%s", syntax->notes);
}

/* Prints a request of roff's, and then the text. Its lines are filled, but for indented ones. */
static void print_roff(const char *request, const char *text)
{
    fputs(request, stdout);
    for (char last = '\n'; *text; last = *text++) {
        if (last == '\n' && strchr(".'", *text))
            fputs("\\&", stdout);
        if (*text == '-' || *text == '\\')
            putchar('\\');
        if (*text != '\n' || text[1])
            putchar(*text);
    }
    putchar('\n');
}

/* The usage has a line for each form of the command, and then says what it does. */
void cli_print_manual(const cli_syntax *syntax)
{
    const char *rest = syntax->usage + strlen("Usage:");
    for (const char *request = ".SS "; *rest == ' '; request = ".B ") {
        char form[2 * HELP_WIDTH];
        rest += strspn(rest, " ");
        rest += snprintf(form, sizeof form, "%.*s", (int)strcspn(rest, "\n"), rest) + 1;
        print_roff(request, form);
    }
    print_roff(".PP\n", rest);
    for (const cli_option *option = syntax->options; is_row(option); option++) {
        char spelling[FLAG_TEXT];
        if (option->name)
            print_roff(".TP\n.B ", spelling_of(option, spelling));
        print_roff(option->name ? "" : ".PP\n", option->help);
    }
    if (syntax->notes)
        print_roff(".PP\n", syntax->notes);
}

/* ---- Parsing --------------------------------------------------------------------------------- */

/* The table as getopt_long takes it. */
typedef struct getopt_tables {
    struct option flags[MAX_ROWS + 2];
    char letters[2 * MAX_ROWS + 3];
} getopt_tables;

static void make_tables(const cli_option *options, getopt_tables *tables)
{
    gt_text letters = gt_text_in(tables->letters, sizeof tables->letters);
    gt_text_add(&letters, ":h");
    struct option *flag = tables->flags;
    for (int row = 0; row < MAX_ROWS && is_row(&options[row]); row++) {
        const cli_option *option = &options[row];
        if (option->name)
            *flag++ = (struct option){.name = option->name,
                                      .has_arg = option->placeholder != NULL,
                                      .val = FIRST_ROW_CODE + row};
        if (option->letter)
            gt_text_add(&letters, "%c%s", option->letter, option->placeholder ? ":" : "");
    }
    flag[0] = (struct option){.name = "help", .val = 'h'};
    flag[1] = (struct option){0};
}

static int row_of(const cli_option *options, int code)
{
    if (code >= FIRST_ROW_CODE)
        return code - FIRST_ROW_CODE;
    int row = 0;
    while (options[row].letter != code)
        row++;
    return row;
}

static int refuse_flag(const cli_syntax *syntax, const getopt_tables *tables, const char *word)
{
    char flags[GT_MESSAGE_SIZE];
    gt_text list = gt_text_in(flags, sizeof flags);
    for (const struct option *flag = tables->flags; flag->name; flag++)
        gt_text_add(&list, "%s--%s", list.length ? ", " : "", flag->name);
    /* Inside a group such as -xy, `word` is still the one before the group. */
    char letter[] = {'-', (char)optopt, '\0'};
    bool is_long = optopt == 0 || strncmp(word, "--", 2) == 0;
    char typed[FLAG_TEXT];
    const char *name = word + strspn(word, "-");
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(name, "="), name);
    gt_nearest nearest = {.typed = typed};
    for (const struct option *flag = tables->flags; is_long && flag->name; flag++)
        gt_consider_word(&nearest, flag->name);
    if (nearest.word && nearest.distance)
        return cli_fail(CLI_USAGE, "%s has no flag '%s'; did you mean --%s?", syntax->name, word,
                        nearest.word);
    return cli_fail(CLI_USAGE, "%s has no flag '%s'; its flags are %s", syntax->name,
                    is_long ? word : letter, flags);
}

static bool take(const cli_option *option, const char *flag, const char *text, void *request)
{
    /* An unset shell variable must not pass for a default: it would widen a prune to everything. */
    if (text && !*text)
        return cli_fail(false, "%s cannot be empty", flag);
    return option->parse(&(cli_value){option, flag, text}, (char *)request + option->offset);
}

static bool take_variables(const cli_option *options, const bool *given, void *request)
{
    for (int row = 0; is_row(&options[row]); row++) {
        const char *variable = options[row].variable;
        const char *text = variable && !given[row] ? cli_getenv(variable) : NULL;
        if (text && !take(&options[row], variable, text, request))
            return false;
    }
    return true;
}

int cli_parse(const cli_syntax *syntax, int argc, char **argv, void *request, char ***operands)
{
    getopt_tables tables;
    make_tables(syntax->options, &tables);
    bool given[MAX_ROWS] = {0};
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, tables.letters, tables.flags, NULL)) != -1;) {
        if (code == 'h')
            return print_help(syntax), CLI_DONE;
        if (code == '?')
            return refuse_flag(syntax, &tables, argv[optind - 1]);
        if (code == ':')
            return cli_fail(CLI_USAGE, "%s needs a value; see 'gridtune %s --help'",
                            argv[optind - 1], syntax->name);
        int row = row_of(syntax->options, code);
        const cli_option *option = &syntax->options[row];
        char flag[FLAG_TEXT];
        snprintf(flag, sizeof flag, "--%s", option->name);
        given[row] = true;
        if (!take(option, flag, option->placeholder ? optarg : NULL, request))
            return CLI_USAGE;
    }
    *operands = argv + optind;
    return take_variables(syntax->options, given, request) ? CLI_CONTINUE : CLI_USAGE;
}

const cli_option *cli_option_awaiting_value(const cli_syntax *syntax, const char *word)
{
    if (word[0] != '-' || !word[1] || strcmp(word, "--") == 0)
        return NULL;
    /* As for getopt_long, the start of a name will do unless it is another's whole name. */
    const char *name = word[1] == '-' ? word + 2 : NULL;
    const cli_option *found = NULL;
    for (const cli_option *option = syntax->options; is_row(option); option++) {
        if (!option->name)
            continue;
        if (name ? strcmp(name, option->name) == 0 : word[1] == option->letter && !word[2])
            return option->placeholder ? option : NULL;
        if (name && strncmp(option->name, name, strlen(name)) == 0)
            found = option;
    }
    return found && found->placeholder ? found : NULL;
}

/* ---- Completion ------------------------------------------------------------------------------ */

void cli_offer(const char *candidate, const char *word)
{
    if (candidate && strncmp(candidate, word, strlen(word)) == 0)
        puts(candidate);
}

void cli_complete(const cli_syntax *syntax, const char *previous, const char *word)
{
    const cli_option *awaiting = cli_option_awaiting_value(syntax, previous);
    for (size_t i = 0; awaiting && awaiting->words && i < awaiting->words->count; i++)
        cli_offer(awaiting->words->words[i], word);
    if (awaiting || word[0] != '-')
        return;
    for (const cli_option *option = syntax->options; is_row(option); option++) {
        if (!option->name)
            continue;
        char flag[FLAG_TEXT];
        snprintf(flag, sizeof flag, "--%s", option->name);
        cli_offer(flag, word);
    }
    cli_offer("--help", word);
}
