#include "compile/usage.h"

#include "binary/elf_file.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct line {
    const char *start;
    size_t length;
} line;

static const char *find(line text, const char *words)
{
    return memmem(text.start, text.length, words, strlen(words));
}

/* 400 for "400 bytes smem" and " bytes smem"; 0 if the line lacks the words. */
static size_t number_before(line text, const char *words)
{
    const char *digits = find(text, words);
    if (!digits)
        return 0;
    while (digits > text.start && isdigit((unsigned char)digits[-1]))
        digits--;
    unsigned long long number = strtoull(digits, NULL, 10);
    return number < UINT32_MAX ? number : UINT32_MAX;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

gridtune_status gt_usage_parse(const char *report, const char *symbol, gt_usage *usage)
{
    static const char opening[] = "Compiling entry function '";
    *usage = (gt_usage){0};
    bool inside = false, found = false, alone = true;
    size_t earlier_spills = 0;
    for (line text = {report, 0}; *text.start; text.start += text.length) {
        text.start += strspn(text.start, "\n");
        text.length = strcspn(text.start, "\n");
        const char *name = find(text, opening);
        if (name) {
            name += strlen(opening);
            inside = !strncmp(name, symbol, strlen(symbol)) && name[strlen(symbol)] == '\'';
            alone = alone && inside;
        }
        size_t spills = number_before(text, " bytes spill stores");
        if (!inside) {
            earlier_spills += spills;
            continue;
        }
        usage->spill_bytes += spills;
        usage->local_bytes =
            larger(usage->local_bytes, larger(number_before(text, " bytes stack frame"),
                                              number_before(text, " bytes cumulative stack")));
        if (find(text, ": Used ")) {
            found = true;
            usage->registers = (unsigned)number_before(text, " registers");
            usage->barriers = (unsigned)number_before(text, " barriers");
            usage->static_shared = number_before(text, " bytes smem");
        }
    }
    /* Under -G and -rdc, called functions are reported ahead of the kernel. */
    if (alone)
        usage->spill_bytes += earlier_spills;
    return found ? GRIDTUNE_OK
                 : gt_fail(GRIDTUNE_ERROR_INVALID, "ptxas reported no registers for %s", symbol);
}

/* Those versions of ptxas that do not report barriers keep their number in the flags of the
 * kernel's section. */
static unsigned barriers_in_cubin(gt_span cubin, const char *symbol)
{
    static const char prefix[] = ".text.";
    gt_elf elf;
    size_t count = gt_elf_open(cubin, &elf) ? elf.section_count : 0;
    for (size_t i = 0; i < count; i++) {
        gt_elf_section section = gt_elf_section_at(&elf, i);
        gt_span name = section.name;
        if (gt_span_starts(name, prefix) &&
            gt_span_is((gt_span){name.data + strlen(prefix), name.size - strlen(prefix)}, symbol))
            return (unsigned)(section.header.sh_flags >> 20) & 0x1f;
    }
    return 0;
}

gridtune_status gt_usage_read(const char *report, gt_span cubin, const char *symbol,
                              gt_usage *usage)
{
    GT_TRY(gt_usage_parse(report, symbol, usage));
    if (!strstr(report, " barriers"))
        usage->barriers = barriers_in_cubin(cubin, symbol);
    return GRIDTUNE_OK;
}

gt_function_limits gt_usage_limits(const gt_usage *usage, const gt_device_limits *device,
                                   unsigned max_threads)
{
    size_t most = device->shared_per_block_optin;
    return (gt_function_limits){
        .registers = usage->registers,
        .max_threads = max_threads ? max_threads : device->max_threads_per_block,
        .static_shared = usage->static_shared,
        .max_dynamic_shared = most > usage->static_shared ? most - usage->static_shared : 0,
        .local_bytes = usage->local_bytes,
        .shared_carveout = -1,
        .barriers = usage->barriers};
}

unsigned gt_largest_block(const gt_device_limits *device, const gt_function_limits *function,
                          size_t shared_fixed, size_t shared_per_thread)
{
    unsigned threads = device->max_threads_per_block;
    while (threads && !gt_resident_blocks(device, function, threads,
                                          shared_fixed + shared_per_thread * threads))
        threads--;
    return threads;
}

int gt_toolkit_version(const char *banner)
{
    static const char opening[] = ", release ";
    const char *release = strstr(banner, opening);
    if (!release)
        return 0;
    char *dot;
    unsigned long major = strtoul(release + strlen(opening), &dot, 10);
    unsigned long minor = *dot == '.' ? strtoul(dot + 1, NULL, 10) : 100;
    return major < 100 && minor < 100 ? (int)(major * 1000 + minor * 10) : 0;
}
