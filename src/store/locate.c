#include "store/cache.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

size_t gt_length_without_line_end(const char *setting)
{
    size_t length = strlen(setting);
    while (length && (setting[length - 1] == '\r' || setting[length - 1] == '\n'))
        length--;
    return length;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && gt_length_without_line_end(value) ? value : NULL;
}

static gridtune_status join(const char *start, const char *rest, char **located)
{
    if (asprintf(located, "%.*s%.*s", (int)gt_length_without_line_end(start), start,
                 (int)gt_length_without_line_end(rest), rest) >= 0)
        return GRIDTUNE_OK;
    *located = NULL;
    return gt_no_memory();
}

/* NULL if there is no default cache. Otherwise its path goes on with `*rest`. */
static const char *start_of_default(const char **rest)
{
    const char *xdg = variable("XDG_CACHE_HOME");
    bool has_xdg = xdg && *xdg == '/'; /* the XDG specification says to ignore a relative one */
    *rest = has_xdg ? "/gridtune/cache.db" : "/.cache/gridtune/cache.db";
    return has_xdg ? xdg : variable("HOME");
}

bool gt_cache_is_default(const char *path)
{
    const char *rest, *start = start_of_default(&rest);
    size_t length = start ? gt_length_without_line_end(start) : 0;
    return start && strncmp(path, start, length) == 0 && strcmp(path + length, rest) == 0;
}

gridtune_status gt_cache_locate_default(char **located)
{
    const char *rest, *start = start_of_default(&rest);
    *located = NULL;
    if (start)
        return join(start, rest, located);
    return gt_fail(GRIDTUNE_ERROR_CACHE,
                   "there is no place for the cache: set GRIDTUNE_CACHE, XDG_CACHE_HOME or HOME");
}

gridtune_status gt_cache_locate(const char *path, char **located)
{
    const char *chosen = path && *path ? path : variable("GRIDTUNE_CACHE");
    if (!chosen)
        return gt_cache_locate_default(located);
    *located = NULL;
    size_t length = gt_length_without_line_end(chosen);
    if (length == strlen(GRIDTUNE_NO_CACHE) && strncasecmp(chosen, GRIDTUNE_NO_CACHE, length) == 0)
        return join(GRIDTUNE_NO_CACHE, "", located);
    if (chosen[0] != '~' || (length > 1 && chosen[1] != '/'))
        return join(chosen, "", located);
    const char *home = variable("HOME");
    if (!home)
        return gt_fail(GRIDTUNE_ERROR_CACHE, "cannot find the cache '%s': HOME is not set", chosen);
    return join(home, chosen + 1, located);
}
