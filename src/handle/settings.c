#include "handle/settings.h"

#include "base/input.h"
#include "base/names.h"
#include "base/text.h"
#include "store/cache.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define DEFAULT_ONLINE_SHARE 0.05

typedef struct environment {
    gt_heap *heap;
    const char *const *ignored;
} environment;

/* NULL if it is ignored or empty, as `GRIDTUNE_MODE= program` suggests. A script with Windows line
 * ends leaves a carriage return, which is dropped. */
static gridtune_status read_variable(const environment *from, const char *variable,
                                     const char **value)
{
    *value = NULL;
    for (const char *const *ignored = from->ignored; ignored && *ignored; ignored++)
        if (strcmp(*ignored, variable) == 0)
            return GRIDTUNE_OK;
    const char *text = getenv(variable);
    size_t length = text ? gt_length_without_line_end(text) : 0;
    if (!length)
        return GRIDTUNE_OK;
    char *copy = gt_heap_array(from->heap, length + 1, 1);
    if (!copy)
        return gt_no_memory();
    *value = memcpy(copy, text, length);
    return GRIDTUNE_OK;
}

static gridtune_status override_text(const environment *from, const char *variable,
                                     const char **value)
{
    const char *text;
    GT_TRY(read_variable(from, variable, &text));
    *value = text ? text : *value && **value ? *value : NULL;
    return GRIDTUNE_OK;
}

static gridtune_status override_word(const environment *from, const char *variable,
                                     const gt_names *names, int *value)
{
    const char *word;
    GT_TRY(read_variable(from, variable, &word));
    if (word && names == &gt_log_level_names && strcasecmp(word, "warn") == 0)
        word = "warning";
    return word ? gt_name_parse(names, variable, word, value) : GRIDTUNE_OK;
}

static gridtune_status override_switch(const environment *from, const char *variable, int *value)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    int word = *value != 0;
    GT_TRY(override_word(from, variable, &(gt_names)GT_NAMES(words), &word));
    *value = word % 2;
    return GRIDTUNE_OK;
}

static gridtune_status override_number(const environment *from, const char *variable, double *value)
{
    const char *text;
    GT_TRY(read_variable(from, variable, &text));
    if (!text)
        return GRIDTUNE_OK;
    char *end;
    *value = (double)gt_read_number(text, &end);
    if (*end || !isfinite(*value) || *value < 0)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "%s takes a number that is not negative, not '%s'",
                       variable, text);
    return GRIDTUNE_OK;
}

static gridtune_status override_duration(const environment *from, const char *variable, double *ms)
{
    const char *text;
    GT_TRY(read_variable(from, variable, &text));
    if (text && isnan(*ms = gt_duration_ms(text, 1)))
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "%s takes milliseconds, or a duration such as 10s or 2m, not '%s'", variable,
                       text);
    return GRIDTUNE_OK;
}

static gridtune_status override_count(const environment *from, const char *variable,
                                      uint64_t *value)
{
    const char *text;
    GT_TRY(read_variable(from, variable, &text));
    if (!text)
        return GRIDTUNE_OK;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "%s takes a whole number, not '%s'", variable, text);
    return GRIDTUNE_OK;
}

static gridtune_status apply_environment(const environment *from, gridtune_options *options)
{
    GT_TRY(override_word(from, "GRIDTUNE_LOG", &gt_log_level_names, (int *)&options->log_level));
    GT_TRY(override_word(from, "GRIDTUNE_MODE", &gt_mode_names, (int *)&options->mode));
    GT_TRY(override_word(from, "GRIDTUNE_EFFORT", &gt_effort_names, (int *)&options->effort));
    GT_TRY(override_duration(from, "GRIDTUNE_BUDGET_MS", &options->budget_ms));
    GT_TRY(override_count(from, "GRIDTUNE_SEED", &options->seed));
    GT_TRY(override_switch(from, "GRIDTUNE_STRICT", &options->strict));
    GT_TRY(override_switch(from, "GRIDTUNE_REQUIRE_CACHE", &options->require_cache));
    GT_TRY(override_switch(from, "GRIDTUNE_AUDIT", &options->audit));
    GT_TRY(override_number(from, "GRIDTUNE_ONLINE_SHARE", &options->online_share));
    GT_TRY(override_count(from, "GRIDTUNE_ONLINE_RECHECK", &options->online_recheck));
    GT_TRY(override_text(from, "GRIDTUNE_CACHE", &options->cache));
    GT_TRY(override_text(from, "GRIDTUNE_SHIPPED_CACHE", &options->shipped_cache));
    GT_TRY(override_text(from, "GRIDTUNE_TAG", &options->tag));
    GT_TRY(override_text(from, "GRIDTUNE_PIN", &options->pin));
    return GRIDTUNE_OK;
}

gridtune_status gt_check_effort(gridtune_effort effort, double budget_ms)
{
    if ((unsigned)effort > GRIDTUNE_EFFORT_EXHAUSTIVE)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "effort is %d, which is no gridtune_effort", effort);
    if (!(budget_ms >= 0))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "budget_ms is %g; 0 is no limit", budget_ms);
    return GRIDTUNE_OK;
}

static gridtune_status check_options(const gridtune_options *options)
{
    if ((unsigned)options->mode > GRIDTUNE_MODE_OFF)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "mode is %d, which is no gridtune_mode",
                       options->mode);
    if (!(options->online_share >= 0 && options->online_share <= 1))
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "online_share (GRIDTUNE_ONLINE_SHARE) is %g; it lies between 0 and 1",
                       options->online_share);
    if (options->tag)
        GT_TRY(gt_check_name("the tag", options->tag));
    return gt_check_effort(options->effort, options->budget_ms);
}

/* Absolute, because the program may change its directory before the file is opened. */
static gridtune_status keep_path(gt_settings *settings, const char *path, const char **kept)
{
    char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
    size_t size = (folder ? strlen(folder) + 1 : 0) + strlen(path) + 1;
    char *whole = gt_heap_array(&settings->heap, size, 1);
    if (whole)
        snprintf(whole, size, "%s%s%s", folder ? folder : "", folder ? "/" : "", path);
    free(folder);
    *kept = whole;
    return whole ? GRIDTUNE_OK : gt_no_memory();
}

/* `path` is NULL for the default place, and `*kept` is NULL for no cache. */
static gridtune_status locate(gt_settings *settings, const char *path, const char **kept)
{
    char *located;
    GT_TRY(path ? gt_cache_locate(path, &located) : gt_cache_locate_default(&located));
    gridtune_status status =
        strcmp(located, GRIDTUNE_NO_CACHE) == 0 ? GRIDTUNE_OK : keep_path(settings, located, kept);
    free(located);
    return status;
}

static gridtune_status locate_caches(gt_settings *settings, const gridtune_options *options)
{
    /* With no home, ~ stays in the path, and the first read warns that there is no such file. */
    gridtune_status status = GRIDTUNE_OK;
    if (options->shipped_cache)
        status = locate(settings, options->shipped_cache, &settings->shipped_cache);
    GT_TRY(status == GRIDTUNE_ERROR_CACHE
               ? keep_path(settings, options->shipped_cache, &settings->shipped_cache)
               : status);
    status = locate(settings, options->cache, &settings->cache);
    if (status != GRIDTUNE_ERROR_CACHE)
        return status;
    settings->cache_problem = gt_heap_string(&settings->heap, gridtune_last_error());
    return settings->cache_problem ? GRIDTUNE_OK : gt_no_memory();
}

/* As strsep at a semicolon, but one after a backslash is part of a kernel's name. */
static char *next_pin(char **rest)
{
    char *pin = *rest, *to = pin, *from = pin;
    for (; *from && *from != ';'; from++) {
        from += from[0] == '\\' && from[1] == ';';
        *to++ = *from;
    }
    *rest = *from ? from + 1 : NULL;
    *to = '\0';
    return pin;
}

static gridtune_status add_pin(gt_settings *settings, char *entry)
{
    entry += strspn(entry, " \t\r\n");
    if (!*entry)
        return GRIDTUNE_OK;
    if (!strchr(entry, '='))
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "GRIDTUNE_PIN: '%s' is not of the form kernel:name=value,...", entry);
    gt_pin_setting *pin = gt_heap_array(&settings->heap, 1, sizeof *pin);
    if (!pin)
        return gt_no_memory();
    /* A kernel's name may have colons, and a configuration has none. */
    char *colon = strrchr(entry, ':');
    if (colon)
        *colon = '\0';
    *pin = (gt_pin_setting){settings->pins, colon ? entry : NULL, colon ? colon + 1 : entry, false};
    settings->pins = pin;
    return GRIDTUNE_OK;
}

static gridtune_status keep_texts(gt_settings *settings, const gridtune_options *options)
{
    if (options->tag && !(settings->tag = gt_heap_string(&settings->heap, options->tag)))
        return gt_no_memory();
    char *pins = NULL;
    if (options->pin && !(pins = gt_heap_string(&settings->heap, options->pin)))
        return gt_no_memory();
    while (pins)
        GT_TRY(add_pin(settings, next_pin(&pins)));
    return locate_caches(settings, options);
}

gridtune_status gt_settings_read(gt_settings *settings, const gridtune_options *options,
                                 const char *const *ignored)
{
    *settings = (gt_settings){.logger = {.level = GRIDTUNE_LOG_WARNING}};
    gridtune_options merged = GRIDTUNE_OPTIONS_INIT;
    if (options) {
        GT_TRY(gt_check_sized(options, "GRIDTUNE_OPTIONS_INIT"));
        gt_copy_in(&merged, options);
    }
    gt_heap heap = {0};
    environment from = {&heap, ignored};
    const char *effort = NULL, *budget = NULL;
    gridtune_status status = apply_environment(&from, &merged);
    if (status == GRIDTUNE_OK)
        status = read_variable(&from, "GRIDTUNE_EFFORT", &effort);
    if (status == GRIDTUNE_OK)
        status = read_variable(&from, "GRIDTUNE_BUDGET_MS", &budget);
    *settings = (gt_settings){
        .heap = heap,
        .logger = {merged.log_level ? merged.log_level : GRIDTUNE_LOG_WARNING, merged.log,
                   merged.log_user},
        .mode = merged.mode,
        .effort = merged.effort ? merged.effort : GRIDTUNE_EFFORT_DEFAULT,
        .budget_ms = merged.budget_ms,
        .effort_is_forced = effort != NULL,
        .budget_is_forced = budget != NULL,
        .seed = merged.seed,
        .strict = merged.strict && merged.mode == GRIDTUNE_MODE_CACHED,
        .asks_strict = merged.strict,
        .require_cache = merged.require_cache,
        .online_share = merged.online_share > 0 ? merged.online_share : DEFAULT_ONLINE_SHARE,
        .online_recheck = merged.online_recheck,
        .audit = merged.audit,
        .allocator = merged.allocator,
    };
    GT_TRY(status);
    GT_TRY(override_switch(&(environment){&settings->heap, ignored}, "GRIDTUNE_UNPROVED",
                           &settings->unproved));
    GT_TRY(check_options(&merged));
    return keep_texts(settings, &merged);
}
