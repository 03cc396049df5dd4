#include "cli/shared/header.h"

#include "cli/shared/cli.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

char *cli_macro_name(gt_heap *heap, const char *name)
{
    static const char minus[] = "MINUS_";
    char *macro = gt_must_array(heap, strlen(name) + 1, sizeof minus);
    size_t length = 0;
    for (; *name; name++) {
        if (isalnum((unsigned char)*name))
            macro[length++] = (char)toupper((unsigned char)*name);
        else if (*name == '-' && isdigit((unsigned char)name[1]) && length &&
                 macro[length - 1] == '_')
            length = (size_t)(stpcpy(macro + length, minus) - macro);
        else if (length && macro[length - 1] != '_')
            macro[length++] = '_';
    }
    if (length && macro[length - 1] == '_')
        macro[length - 1] = '\0';
    return isalpha((unsigned char)*macro) ? macro : gt_must_format(heap, "KERNEL%s", macro);
}

char *cli_harmless_text(gt_heap *heap, const char *text)
{
    char *copy = gt_must_copy(heap, text, strlen(text));
    for (char *at = copy; *at; at++)
        if (iscntrl((unsigned char)*at) || strchr("\"\\?/", *at))
            *at = '_';
    return copy;
}

gridtune_status cli_read_header(gt_heap *heap, const char *path, char **text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    GT_TRY(gt_read_file(heap, path, text, NULL));
    if (strncmp(*text, byte_order_mark, strlen(byte_order_mark)) == 0)
        *text += strlen(byte_order_mark);
    char *kept = *text;
    for (const char *at = *text; *at; at++)
        if (at[0] != '\r' || at[1] != '\n')
            *kept++ = *at;
    *kept = '\0';
    return GRIDTUNE_OK;
}

bool cli_may_replace_header(gt_heap *heap, const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) || !info.st_size)
        return true;
    char *text;
    if (cli_exit_status(cli_read_header(heap, path, &text)) != CLI_DONE)
        return false;
    return fnmatch("/\\* Made from * by gridtune *", strsep(&text, "\n"), 0) == 0 ||
           cli_fail(false,
                    "-o %s would overwrite a file that gridtune did not write; remove it, or "
                    "choose another name",
                    path);
}
