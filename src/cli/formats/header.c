#include "cli/formats/header.h"

#include "cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

bool cli_check_output(gt_heap *heap, const char *path, const char *source)
{
    struct stat output, input;
    if (strcmp(path, "-") == 0)
        return cli_fail(false,
                        "cannot write to '-': standard output has the results, so name a file");
    if (stat(path, &output) != 0) {
        if (*path && access(dirname(gt_must_copy(heap, path, strlen(path))), W_OK) == 0)
            return true;
        return cli_fail(false, "cannot write %s: %s", path, strerror(errno));
    }
    if (S_ISDIR(output.st_mode))
        return cli_fail(false, "cannot write %s: %s", path, strerror(EISDIR));
    if (stat(source, &input) == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
        return cli_fail(false, "-o %s would overwrite the source", path);
    return true;
}

bool cli_check_header(gt_heap *heap, const char *path, const char *source)
{
    struct stat info;
    if (!cli_check_output(heap, path, source))
        return false;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) || !info.st_size)
        return true;
    char *text;
    if (cli_exit_status(gt_read_file(heap, path, &text, NULL)) != CLI_DONE)
        return false;
    return fnmatch("/\\* Made from * by gridtune *", strsep(&text, "\n"), 0) == 0 ||
           cli_fail(false,
                    "-o %s would overwrite a file that gridtune did not write; remove it, or "
                    "choose another name",
                    path);
}

static bool write_file(const char *path, const char *mode, const char *text)
{
    FILE *file = fopen(path, mode);
    if (!file)
        return false;
    bool written = fputs(text, file) >= 0;
    return fclose(file) == 0 && written;
}

int cli_write_header(gt_heap *heap, const char *path, const char *text)
{
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
        if (write_file(path, "w", text))
            return CLI_DONE;
        return cli_fail(CLI_FAILED, "cannot write %s: %s", path, strerror(errno));
    }
    char resolved[PATH_MAX];
    const char *target = realpath(path, resolved) ? resolved : path;
    const char *draft = gt_must_format(heap, "%s.%ld.tmp", target, (long)getpid());
    if (write_file(draft, "wx", text) && rename(draft, target) == 0)
        return CLI_DONE;
    cli_say("cannot write %s: %s", path, strerror(errno));
    unlink(draft);
    return CLI_FAILED;
}
