#include "cli/cli.h"

#include "base/text.h"
#include "compile/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

void cli_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("gridtune: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
}

int cli_exit_status(gridtune_status status)
{
    if (status == GRIDTUNE_OK)
        return CLI_DONE;
    cli_say("%s", gridtune_last_error());
    return status == GRIDTUNE_ERROR_NO_GPU ? CLI_NO_GPU : CLI_FAILED;
}

static void say_unknown_flag(char **argv, const struct option *options)
{
    char flags[GT_MESSAGE_SIZE];
    gt_text list = gt_text_in(flags, sizeof flags);
    for (const struct option *option = options; option->name; option++)
        gt_text_add(&list, "%s--%s", list.length ? ", " : "", option->name);
    /* Inside a group such as -xy, optind has not yet moved past the word. */
    char letter[] = {'-', (char)optopt, '\0'};
    bool is_long = optopt == 0 || strncmp(argv[optind - 1], "--", 2) == 0;
    cli_say("%s has no flag '%s'; its flags are %s", argv[0], is_long ? argv[optind - 1] : letter,
            flags);
}

int cli_next_option(int argc, char **argv, const char *short_options, const struct option *options)
{
    int option = getopt_long(argc, argv, short_options, options, NULL);
    if (option == ':')
        return cli_fail('?', "%s needs a value; see 'gridtune %s --help'", argv[optind - 1],
                        argv[0]);
    if (option == '?')
        say_unknown_flag(argv, options);
    return option;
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

const char *cli_getenv(const char *name)
{
    static gt_heap copies;
    const char *value = getenv(name);
    size_t length = value ? strlen(value) : 0;
    while (length && strchr("\r\n", value[length - 1]))
        length--;
    return length ? gt_must_copy(&copies, value, length) : NULL;
}

json_t *cli_json_merge(json_t *object, json_t *fields)
{
    if (json_object_update(object, fields) != 0) {
        json_decref(object);
        object = NULL;
    }
    json_decref(fields);
    return object;
}

int cli_print_json(json_t *value)
{
    if (!value)
        return cli_fail(CLI_FAILED, "cannot make JSON: out of memory, or text that is not UTF-8");
    /* main reports a failed write, for every subcommand. */
    json_dumpf(value, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(value);
    return CLI_DONE;
}

bool cli_colours(FILE *stream)
{
    const char *refused = getenv("NO_COLOR");
    return isatty(fileno(stream)) && !(refused && *refused);
}
