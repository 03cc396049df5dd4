/* A command's flags, as one table that parsing, --help, the man page and shell completion all read.
 *
 *     static const cli_option options[] = {
 *         {"output", "FILE", "where to write", CLI_FIELD(request, output), .letter = 'o'},
 *         {"jobs", "N", "compilers at a time", CLI_FIELD(request, jobs), .least = 1, .most = 64},
 *         {"json", NULL, "print JSON", CLI_FIELD(request, json)},
 *         {0}};
 */
#ifndef GT_CLI_SHARED_OPTIONS_H
#define GT_CLI_SHARED_OPTIONS_H

#include "base/names.h"
#include "cli/shared/cli.h"

typedef struct cli_option cli_option;

/* One use of an option. */
typedef struct cli_value {
    const cli_option *option;
    const char *flag; /* "--seed", or the variable's name */
    const char *text; /* never empty; NULL for a switch */
} cli_value;

/* Stores the value in `field`, or reports it as wrong and returns false. */
typedef bool cli_parser(const cli_value *value, void *field);

struct cli_option {
    const char *name;        /* without the dashes; NULL makes the row a heading in the help */
    const char *placeholder; /* "FILE"; NULL for a switch */
    const char *help;        /* wrapped when printed; a newline forces a break */

    cli_parser *parse;
    size_t offset; /* of the field in the request; with 0, `parse` gets the whole request */

    const char *variable;  /* gives the value when the flag is absent */
    double least, most;    /* of a number; a `most` of 0 is the largest that fits */
    double unit_ms;        /* of a duration that is a bare number */
    const gt_names *words; /* the values of an enumeration */
    unsigned bit;          /* that a switch sets in an unsigned field */
    char letter;           /* of the short form, if any */
};

cli_parser cli_take_switch, cli_take_text, cli_take_unsigned, cli_take_uint64, cli_take_double;
cli_parser cli_take_duration; /* for a double, in milliseconds */
cli_parser cli_take_arch;     /* for a gt_arch */

#define CLI_MILLISECONDS 1.0
#define CLI_SECONDS 1e3
#define CLI_DAYS 8.64e7

/* Chooses the parser by the field's type. An unsigned or enumerated field takes `bit`, one of
 * `words`, or else a number. */
/* clang-format off */
#define CLI_FIELD(type, field)                                                                     \
    .offset = offsetof(type, field),                                                               \
    .parse = _Generic(((type *)0)->field, bool: cli_take_switch, const char *: cli_take_text,      \
                      unsigned: cli_take_unsigned, uint64_t: cli_take_uint64,                      \
                      double: cli_take_double)
#define CLI_PARSED(type, field, parser) .offset = offsetof(type, field), .parse = (parser)
#define CLI_DURATION(type, field, unit) CLI_PARSED(type, field, cli_take_duration), .unit_ms = (unit)
#define CLI_HEADING(text) {.help = (text)}
/* clang-format on */

#define CLI_CACHE_HELP "the cache; by default GRIDTUNE_CACHE, or ~/.cache/gridtune/cache.db"

typedef struct cli_syntax {
    const char *name;          /* "show" */
    const char *usage;         /* the help's lines before the flags */
    const cli_option *options; /* ends in {0}; every command also has -h and --help */
    const char *notes;         /* the help's lines after the flags, or NULL */
} cli_syntax;

enum { CLI_CONTINUE = -1 };

/* Fills in `request`, and points `operands` at the other words, which end in NULL. Returns
 * CLI_CONTINUE, or the exit status once it has printed the help or reported wrong usage. */
int cli_parse(const cli_syntax *syntax, int argc, char **argv, void *request, char ***operands);

/* The option of which the word after `word` is the value, or NULL. */
const cli_option *cli_option_awaiting_value(const cli_syntax *syntax, const char *word);

/* Prints the help as a section of the man page. */
void cli_print_manual(const cli_syntax *syntax);

/* Prints the flags, or the values of the flag `previous`, that start with `word`; one a line. */
void cli_complete(const cli_syntax *syntax, const char *previous, const char *word);

/* Prints `candidate` as a completion if it starts with `word`. */
void cli_offer(const char *candidate, const char *word);

/* For parsers: whether the status is OK. If not, reports gridtune_last_error() under the flag. */
bool cli_accepted(const char *flag, gridtune_status status);

/* These report a bad value of `flag` themselves, and return false. */
bool cli_parse_integer(const char *flag, const char *text, long long least, long long most,
                       long long *value);
bool cli_parse_number(const char *flag, const char *text, double least, double most, double *value);

#endif
