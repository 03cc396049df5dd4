#include "cli/bounds/header.h"

#include "cli/shared/cli.h"
#include "cli/shared/header.h"

#include <limits.h>
#include <string.h>

/* The rows that share one set of macros: a kernel, or all the instances of a template. */
typedef struct family {
    const char *title, *macro;
    const char *const *titles; /* for each row; it belongs if this is the family's title */
} family;

typedef struct table {
    gt_heap *heap;
    const char *source;
    const gt_bounds_goal *goal;
    const gt_bounds_row *rows;
    size_t count;
    family *families;
    size_t family_count;
} table;

static bool macro_is_taken(const table *t, const char *macro)
{
    for (size_t i = 0; i < t->family_count; i++)
        if (strcmp(t->families[i].macro, macro) == 0)
            return true;
    return false;
}

static void add_family(table *t, const char *const *titles, size_t row)
{
    for (size_t earlier = 0; earlier < row; earlier++)
        if (strcmp(titles[earlier], titles[row]) == 0)
            return;
    const char *stem = cli_macro_name(t->heap, titles[row]), *macro = stem;
    for (unsigned number = 2; macro_is_taken(t, macro); number++)
        macro = gt_must_format(t->heap, "%s_%u", stem, number);
    if (macro != stem)
        cli_say("warning: another kernel has the macros %s_*, so those of %s are %s_*", stem,
                titles[row], macro);
    t->families[t->family_count++] = (family){titles[row], macro, titles};
}

static void find_families(table *t, bool whole_templates)
{
    const char **labels = gt_must_array(t->heap, t->count, sizeof *labels);
    const char **templates = gt_must_array(t->heap, t->count, sizeof *templates);
    t->families = gt_must_array(t->heap, 2 * t->count, sizeof *t->families);
    for (size_t i = 0; i < t->count; i++) {
        labels[i] = t->rows[i].entry->label;
        add_family(t, labels, i);
    }
    for (size_t i = 0; i < t->count; i++) {
        const char *name = t->rows[i].entry->name;
        const char *plain = gt_without_template_arguments(t->heap, name);
        templates[i] = strcmp(plain, name) ? gt_must_format(t->heap, "%s<...>", plain) : "";
    }
    for (size_t i = 0; whole_templates && i < t->count; i++)
        if (*templates[i])
            add_family(t, templates, i);
}

/* The family's smallest answer on one architecture, or with 0 on all. A row without an answer gives
 * 0. */
static unsigned least_threads(const table *t, const family *f, unsigned arch)
{
    unsigned least = UINT_MAX;
    for (size_t i = 0; i < t->count; i++) {
        const gt_bounds_row *row = &t->rows[i];
        if (!strcmp(f->titles[i], f->title) && (!arch || row->arch->number == arch) &&
            row->solution.max_threads < least)
            least = row->solution.max_threads;
    }
    return least;
}

/* The family's next architecture in ascending order, or 0. sm_90 and sm_90a count as one. */
static unsigned next_arch(const table *t, const family *f, unsigned last)
{
    unsigned next = 0;
    for (size_t i = 0; i < t->count; i++) {
        unsigned arch = t->rows[i].arch->number;
        if (!strcmp(f->titles[i], f->title) && arch > last && (!next || arch < next))
            next = arch;
    }
    return next;
}

static void write_family(const table *t, const family *f, gt_text *out)
{
    const char *macro = f->macro;
    gt_text_add(out, "\n/* %s */\n", cli_harmless_text(t->heap, f->title));
    if (!least_threads(t, f, 0)) {
        gt_text_add(out, "#define %s_LAUNCH_BOUNDS /* no answer, so no bound */\n", macro);
        return;
    }
    for (unsigned arch = 0; (arch = next_arch(t, f, arch));)
        gt_text_add(out, "#define %s_MAX_THREADS_SM_%u %u\n", macro, arch,
                    least_threads(t, f, arch));
    gt_text_add(
        out, "#if !defined(__CUDA_ARCH__)\n#define %s_MAX_THREADS %u\n#define %s_MIN_BLOCKS %u\n",
        macro, least_threads(t, f, 0), macro, t->goal->min_blocks);
    for (unsigned arch = 0; (arch = next_arch(t, f, arch));)
        gt_text_add(
            out,
            "#elif __CUDA_ARCH__ == %u0\n#define %s_MAX_THREADS %u\n#define %s_MIN_BLOCKS %u\n",
            arch, macro, least_threads(t, f, arch), macro, t->goal->min_blocks);
    gt_text_add(out, "#else\n#define %s_MAX_THREADS %u\n#define %s_MIN_BLOCKS 1\n#endif\n", macro,
                least_threads(t, f, 0), macro);
    gt_text_add(out, "#define %s_LAUNCH_BOUNDS __launch_bounds__(%s_MAX_THREADS, %s_MIN_BLOCKS)\n",
                macro, macro, macro);
}

/* In ascending order, so that the order of --arch does not put a header out of date. */
static void write_archs(const table *t, gt_text *out)
{
    for (const char *last = "";;) {
        const char *next = NULL;
        for (size_t i = 0; i < t->count; i++) {
            const char *name = t->rows[i].arch->name;
            if (strverscmp(name, last) > 0 && (!next || strverscmp(name, next) < 0))
                next = name;
        }
        if (!next)
            return;
        gt_text_add(out, "%s%s", *last ? "," : "", next);
        last = next;
    }
}

static void write_table(const table *t, gt_text *out)
{
    const gt_bounds_goal *goal = t->goal;
    gt_text_add(out, "/* Made from %s by gridtune bounds --arch ",
                cli_harmless_text(t->heap, basename(t->source)));
    write_archs(t, out);
    gt_text_add(
        out,
        " --min-blocks %u --min-threads %u\n"
        " * --keep-registers %g --shared %zu --shared-per-thread %zu\n"
        " *\n"
        " * Write NAME_LAUNCH_BOUNDS between __global__ void and the kernel's name. In host\n"
        " * code, and on an architecture that is not listed, NAME_MAX_THREADS is the smallest\n"
        " * of the answers. For a template as a whole it is the smallest of its instances'. */\n"
        "#pragma once\n",
        goal->min_blocks, goal->min_threads, goal->keep_registers, goal->shared_fixed,
        goal->shared_per_thread);
    const char *first = t->families[0].macro;
    gt_text_add(out,
                "#ifdef " CLI_BOUNDS_HOOK "%s /* how gridtune tries this file's replacement */\n"
                "#include " CLI_BOUNDS_HOOK "%s\n#else\n",
                first, first);
    for (size_t i = 0; i < t->family_count; i++)
        write_family(t, &t->families[i], out);
    gt_text_add(out, "\n#endif\n");
}

const char *cli_bounds_header(gt_heap *heap, const char *source, const gt_bounds_goal *goal,
                              const gt_bounds_row *rows, size_t count, bool whole_templates)
{
    table t = {.heap = heap, .source = source, .goal = goal, .rows = rows, .count = count};
    find_families(&t, whole_templates);
    gt_text out = gt_text_on(heap);
    write_table(&t, &out);
    return gt_must(gt_text_whole(&out));
}
