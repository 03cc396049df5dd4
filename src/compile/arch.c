#include "compile/arch.h"

#include "compile/usage.h"

#include <ctype.h>
#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* cuda_occupancy.h has the rounding rules and the blocks per SM, but not these sizes. It knows an
 * architecture from the toolkit `since` on. */
static const struct sizes {
    unsigned number, threads_per_sm, shared_kib_per_sm, block_registers_k;
    int since;
} known[] = {
    {50, 2048, 64, 64, 0},       {52, 2048, 96, 64, 0},       {53, 2048, 64, 32, 0},
    {60, 2048, 64, 64, 0},       {61, 2048, 96, 64, 0},       {62, 2048, 64, 32, 0},
    {70, 2048, 96, 64, 0},       {72, 2048, 96, 64, 0},       {75, 1024, 64, 64, 0},
    {80, 2048, 164, 64, 0},      {86, 1536, 100, 64, 0},      {87, 1536, 164, 64, 0},
    {88, 1536, 100, 64, 13000},  {89, 1536, 100, 64, 0},      {90, 2048, 228, 64, 0},
    {100, 2048, 228, 64, 12080}, {101, 1536, 228, 64, 12080}, {103, 2048, 228, 64, 12090},
    {110, 1536, 228, 64, 13000}, {120, 1536, 100, 64, 12080}, {121, 1536, 100, 64, 12090},
};

static gt_device_limits limits_of(const struct sizes *sizes)
{
    size_t unasked = (size_t)48 * 1024, per_sm = (size_t)sizes->shared_kib_per_sm * 1024;
    size_t reserved = sizes->number >= 80 ? 1024 : 0;
    return (gt_device_limits){.major = (int)sizes->number / 10,
                              .minor = (int)sizes->number % 10,
                              .sm_count = 1,
                              .max_threads_per_block = 1024,
                              .max_threads_per_sm = sizes->threads_per_sm,
                              .max_block = {1024, 1024, 64},
                              .max_grid = {INT32_MAX, 65535, 65535},
                              .registers_per_block = sizes->block_registers_k * 1024,
                              .registers_per_sm = 64 * 1024,
                              .shared_per_block = unasked,
                              .shared_per_block_optin =
                                  sizes->number >= 70 ? per_sm - reserved : unasked,
                              .shared_per_sm = per_sm,
                              .shared_reserved_per_block = reserved};
}

/* Past "sm_" or "compute_", in either case, with or without the underscore. */
static const char *skip_prefix(const char *text)
{
    size_t length = !strncasecmp(text, "sm", 2) ? 2 : !strncasecmp(text, "compute", 7) ? 7 : 0;
    return text + length + (length && text[length] == '_');
}

static bool allows_suffix(unsigned long number, const char *suffix)
{
    return !*suffix || (!strcasecmp(suffix, "a") && number >= 90) ||
           (!strcasecmp(suffix, "f") && number >= 100);
}

gridtune_status gt_arch_parse(const char *text, gt_arch *arch)
{
    const char *digits = skip_prefix(text);
    char *suffix;
    unsigned long number = strtoul(digits, &suffix, 10);
    if (number < 100 && suffix[0] == '.' && isdigit((unsigned char)suffix[1])) {
        number = number * 10 + (unsigned long)(suffix[1] - '0');
        suffix += 2;
    }
    char names[256];
    gt_text list = gt_text_in(names, sizeof names);
    for (size_t i = 0; i < GT_COUNT(known); i++) {
        gt_text_add(&list, "%ssm_%u", i ? ", " : "", known[i].number);
        if (known[i].number != number || !isdigit((unsigned char)*digits) ||
            !allows_suffix(number, suffix))
            continue;
        if (known[i].since > CUDA_VERSION)
            return gt_fail(
                GRIDTUNE_ERROR_INVALID,
                "sm_%lu needs CUDA %d.%d or later, and this gridtune was built with %d.%d", number,
                GT_VERSION_PARTS(known[i].since), GT_VERSION_PARTS(CUDA_VERSION));
        *arch = (gt_arch){.given = text, .number = known[i].number, .limits = limits_of(&known[i])};
        snprintf(arch->name, sizeof arch->name, "sm_%u%c", arch->number,
                 tolower((unsigned char)*suffix));
        return GRIDTUNE_OK;
    }
    return gt_fail(GRIDTUNE_ERROR_INVALID,
                   "there is no architecture '%.64s'; the choices are %s, with the suffix a from "
                   "sm_90 on and f from sm_100 on",
                   text, names);
}
