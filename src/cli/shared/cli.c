#include "cli/shared/cli.h"

#include "compile/memory.h"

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
