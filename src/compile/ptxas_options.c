#include "compile/ptxas_options.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define BLANKS " \t\n"

enum { HAS_VALUE = 1, DROPPED = 2 /* the code is the same without it, or the caller sets it */ };

static const struct option {
    const char *name, *short_name;
    unsigned traits;
} harmless[] = {
    {"--allow-expensive-optimizations", "-allow-expensive-optimizations", HAS_VALUE},
    {"--def-load-cache", "-dlcm", HAS_VALUE},
    {"--def-store-cache", "-dscm", HAS_VALUE},
    {"--disable-optimizer-constants", "-disable-optimizer-consts", 0},
    {"--dont-merge-basicblocks", "-no-bb-merge", 0},
    {"--fmad", "-fmad", HAS_VALUE},
    {"--force-load-cache", "-flcm", HAS_VALUE},
    {"--force-store-cache", "-fscm", HAS_VALUE},
    {"--generate-line-info", "-lineinfo", 0},
    {"--maxrregcount", "-maxrregcount", HAS_VALUE},
    {"--Ofast-compile", "-Ofc", HAS_VALUE},
    {"--opt-level", "-O", HAS_VALUE},
    {"--optimize-float-atomics", "-opt-fp-atomics", 0},
    {"--register-usage-level", "-regUsageLevel", HAS_VALUE},
    {"--return-at-end", "-ret-end", 0},

    {"--disable-warnings", "-w", DROPPED},
    {"--gpu-name", "-arch", DROPPED | HAS_VALUE},
    {"--machine", "-m", DROPPED | HAS_VALUE},
    {"--split-compile", "-split-compile", DROPPED | HAS_VALUE},
    {"--suppress-double-demote-warning", "-suppress-double-demote-warning", DROPPED},
    {"--suppress-stack-size-warning", "-suppress-stack-size-warning", DROPPED},
    {"--suppress-async-bulk-multicast-advisory-warning",
     "-suppress-async-bulk-multicast-advisory-warning", DROPPED},
    {"--suppress-debug-info", "-suppress-debug-info", DROPPED},
    {"--suppress-sparse-mma-advisory-info", "-suppress-sparse-mma-advisory-info", DROPPED},
    {"-uumn", "-uumn", DROPPED},
    {"--verbose", "-v", DROPPED},
    {"--warn-on-double-precision-use", "-warn-double-usage", DROPPED},
    {"--warn-on-local-memory-usage", "-warn-lmem-usage", DROPPED},
    {"--warn-on-spills", "-warn-spills", DROPPED},
    {"--warning-as-error", "-Werror", DROPPED},
};

static bool is(const char *text, size_t length, const char *name)
{
    return length == strlen(name) && memcmp(text, name, length) == 0;
}

/* A word that starts an option: "-dlcm" in "-dlcm=cg", and "-O" in "-O2". */
static size_t name_length(const char *text)
{
    bool joined = text[0] == '-' && text[1] && isdigit((unsigned char)text[2]);
    return joined ? 2 : strcspn(text, "=" BLANKS);
}

static gridtune_status refuse(const char *option)
{
    size_t length = strcspn(option, BLANKS);
    return gt_fail(GRIDTUNE_ERROR_INVALID, "the ptxas option '%.*s' is not supported",
                   (int)(length < 64 ? length : 64), option);
}

/* Takes the option at `*text`, and moves past it and its value. */
static gridtune_status take(const char **text, gt_ptxas_options *options)
{
    const char *start = *text;
    size_t length = name_length(start);
    const struct option *option = NULL;
    for (size_t i = 0; i < GT_COUNT(harmless); i++)
        if (is(start, length, harmless[i].name) || is(start, length, harmless[i].short_name))
            option = &harmless[i];
    if (!option)
        return refuse(start);

    const char *value = start + length, *end = value;
    if (option->traits & HAS_VALUE) {
        value += *value == '=' ? 1 : strspn(value, BLANKS);
        for (end = value; isalnum((unsigned char)*end) || *end == '_';)
            end++;
        if (end == value || end - value > 16)
            return refuse(start);
    }
    if (*end && !strchr(BLANKS, *end))
        return refuse(start);
    *text = end;
    if (option->traits & DROPPED)
        return GRIDTUNE_OK;
    if (options->count == GT_MOST_PTXAS_OPTIONS)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "there are more than %d ptxas options",
                       GT_MOST_PTXAS_OPTIONS);
    snprintf(options->words[options->count++], sizeof options->words[0], "%s%s%.*s", option->name,
             end > value ? "=" : "", (int)(end - value), value);
    return GRIDTUNE_OK;
}

gridtune_status gt_ptxas_options_parse(const char *text, gt_ptxas_options *options)
{
    options->count = 0;
    while (text && *(text += strspn(text, BLANKS)))
        GT_TRY(take(&text, options));
    return GRIDTUNE_OK;
}
