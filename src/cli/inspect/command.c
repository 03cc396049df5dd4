/* gridtune inspect: says what can be derived from each kernel in a file. */
#include "binary/code.h"
#include "binary/cubin.h"
#include "cli/commands.h"
#include "cli/shared/terminal.h"
#include "compile/ptx.h"
#include "compile/ptxas_options.h"
#include "ptx/passes.h"

#include <errno.h>
#include <stdlib.h>

typedef struct request {
    unsigned arch;
    bool json;
} request;

static bool take_arch(const cli_value *value, void *field)
{
    long long arch = 0;
    const char *digits = value->text + (strncmp(value->text, "sm_", 3) ? 0 : 3);
    bool taken = cli_parse_integer(value->flag, digits, 10, 999, &arch);
    *(unsigned *)field = (unsigned)arch;
    return taken;
}

static const cli_option options[] = {
    {"arch", "sm_NN",
     "judge the code that such a GPU would run; by default, the newest in the file",
     CLI_PARSED(request, arch, take_arch)},
    {"json", NULL, "print JSON", CLI_FIELD(request, json)},
    {0}};

const cli_syntax cli_inspect_syntax = {"inspect",
                                       "Usage: gridtune inspect FILE [FLAG...]\n"
                                       "Lists the kernels of an executable, library, object, "
                                       "fatbin, cubin or PTX file, and says which\n"
                                       "variants can be derived from each, and why not.\n",
                                       options, NULL};

typedef struct kernel {
    const char *symbol, *name;
    int arch;
    bool ptx;
    gt_derivable allows; /* only its flags and reason */
} kernel;

typedef struct inspection {
    gt_heap heap;
    int arch;
    kernel *kernels;
    size_t count, capacity;
    size_t unusable; /* images with no code for `arch` */
} inspection;

/* The code that one image has for the architecture. */
typedef struct source {
    gt_heap heap;
    int arch;
    bool has_ptx;
    gt_ptx_module module;
    char obstacle[GT_CODE_REASON_SIZE]; /* to all of its kernels, or "" */
} source;

static gridtune_status add_kernel(inspection *all, const source *code, gt_span symbol)
{
    kernel *kernels = gt_with_room(all->kernels, all->count, &all->capacity, sizeof *kernels);
    if (!kernels)
        return gt_no_memory();
    all->kernels = kernels;
    kernel *added = &kernels[all->count++];
    *added = (kernel){.symbol = gt_must_copy(&all->heap, symbol.data, symbol.size),
                      .arch = code->arch,
                      .ptx = code->has_ptx};
    added->name = gt_demangle(&all->heap, added->symbol);
    if (code->obstacle[0]) {
        memcpy(added->allows.reason, code->obstacle, sizeof code->obstacle);
        return GRIDTUNE_OK;
    }
    gt_heap heap = {0};
    gridtune_status status = gt_derive_analyze(&heap, &code->module, added->symbol, &added->allows);
    gt_heap_free(&heap);
    return status;
}

static gridtune_status add_ptx_kernels(inspection *all, source *code, const gt_image_entry *entry)
{
    gt_span text;
    gt_ptxas_options parsed;
    GT_TRY(gt_image_unpack(&code->heap, entry, &text));
    GT_TRY(gt_ptx_read(&code->heap, text, &code->module));
    code->arch = code->arch ? code->arch : code->module.arch;
    code->module.options = entry->options;
    const char *flags = gt_must_copy(&code->heap, entry->options.data, entry->options.size);
    if (!code->obstacle[0] && !code->module.debug &&
        gt_ptxas_options_parse(flags, &parsed) != GRIDTUNE_OK)
        snprintf(code->obstacle, sizeof code->obstacle, "%s", gridtune_last_error());
    for (size_t i = 0; i < code->module.function_count; i++) {
        const gt_ptx_function *function = &code->module.functions[i];
        if (function->kernel && function->body.data)
            GT_TRY(add_kernel(all, code, function->name));
    }
    return GRIDTUNE_OK;
}

static gridtune_status add_cubin_kernels(inspection *all, source *code, const gt_image_entry *entry)
{
    gt_span bytes;
    gt_elf cubin;
    GT_TRY(gt_image_unpack(&code->heap, entry, &bytes));
    GT_TRY(gt_cubin_open(bytes, &cubin));
    code->arch = code->arch ? code->arch : gt_cubin_source_arch(&cubin);
    for (size_t i = 0; i < cubin.symbol_count; i++) {
        gt_elf_symbol symbol = gt_elf_symbol_at(&cubin, i);
        if (gt_cubin_is_kernel(&symbol))
            GT_TRY(add_kernel(all, code, symbol.name));
    }
    return GRIDTUNE_OK;
}

static int newest_arch(gt_span image)
{
    int newest = 0;
    gt_image_entry entry;
    for (gt_image_cursor cursor = {0}; gt_image_next(image, &cursor, &entry);)
        newest = entry.arch > newest ? entry.arch : newest;
    return newest;
}

static gridtune_status inspect_image(gt_span image, void *user)
{
    inspection *all = user;
    source code = {.arch = all->arch ? all->arch : newest_arch(image)};
    gt_image_entry running, origin;
    if (!gt_image_running(image, code.arch, &running)) {
        all->unusable++;
        return GRIDTUNE_OK;
    }
    code.has_ptx = gt_code_ptx(image, &running, &origin) == GRIDTUNE_OK;
    if (!code.has_ptx)
        snprintf(code.obstacle, sizeof code.obstacle, "%s", gridtune_last_error());
    const gt_image_entry *listed = code.has_ptx ? &origin : &running;
    gridtune_status status =
        (listed->ptx ? add_ptx_kernels : add_cubin_kernels)(all, &code, listed);
    gt_heap_free(&code.heap);
    return status;
}

static int compare_kernels(const void *a, const void *b)
{
    const kernel *first = a, *second = b;
    int order = strcmp(first->name, second->name);
    order = order ? order : strcmp(first->symbol, second->symbol);
    return order ? order : strcmp(first->allows.reason, second->allows.reason);
}

/* Each source file that uses a template has its own copy of the kernel. */
static void sort_and_merge(inspection *all)
{
    size_t kept = 0;
    if (all->count)
        qsort(all->kernels, all->count, sizeof *all->kernels, compare_kernels);
    for (size_t i = 0; i < all->count; i++) {
        if (!kept || compare_kernels(&all->kernels[kept - 1], &all->kernels[i]) != 0)
            all->kernels[kept++] = all->kernels[i];
    }
    all->count = kept;
}

static const char *const reshape_names[] = {
    [GT_RESHAPE_NONE] = "none", [GT_RESHAPE_WARPS] = "warps", [GT_RESHAPE_ANY] = "any"};

/* The levels of each pass that a search would try on a large launch. */
static json_t *passes_of(const gt_derivable *allows)
{
    gt_occasion large = {allows, {1024, 1024, 1}, {32, 8, 1}, .sm_count = 1, .resident_blocks = 8};
    uint64_t levels[GT_PASS_COUNT] = {0};
    for (gt_recipe recipe = {0}; allows->allowed && gt_next_recipe(&large, false, &recipe);)
        for (int pass = 0; pass < GT_PASS_COUNT; pass++)
            levels[pass] |= gt_passes[pass]->levels ? gt_passes[pass]->levels(&large, &recipe) : 0;
    json_t *passes = json_object();
    for (int pass = 0; pass < GT_PASS_COUNT; pass++) {
        json_t *words = levels[pass] ? json_array() : NULL;
        for (unsigned level = 0; level < gt_passes[pass]->level_count; level++) {
            char word[32];
            gt_text text = gt_text_in(word, sizeof word);
            gt_level_word(gt_passes[pass], level, &text);
            if (levels[pass] >> level & 1)
                json_array_append_new(words, json_string(word));
        }
        if (words)
            json_object_set_new(passes, gt_passes[pass]->name, words);
    }
    return passes;
}

static int print_json(const inspection *all)
{
    json_t *list = json_array();
    for (const kernel *k = all->kernels; k < all->kernels + all->count; k++) {
        const gt_derivable *allows = &k->allows;
        json_t *row = json_pack(
            "{ss ss si sb ss sb sb sb ss? so}", "kernel", k->name, "symbol", k->symbol, "arch",
            k->arch, "ptx", k->ptx, "reshape", reshape_names[allows->reshape], "loops",
            allows->loops, "registers", allows->allowed, "constants", allows->allowed, "reason",
            allows->reason[0] ? allows->reason : NULL, "passes", passes_of(allows));
        if (json_array_append_new(list, row) != 0) {
            json_decref(list);
            return cli_fail(CLI_FAILED, "a kernel's name is not UTF-8");
        }
    }
    return cli_print_json(list);
}

static int print_table(const inspection *all)
{
    static const char *const titles[] = {
        "kernel", "GPU", "PTX", "reshape", "loops", "registers, constants", "why not"};
    cli_table table = {.alignment = "lllllll"};
    cli_heading(&table, titles);
    for (const kernel *k = all->kernels; k < all->kernels + all->count; k++) {
        cli_cell(&table, "%s", k->name);
        cli_cell(&table, "sm_%d", k->arch);
        cli_cell(&table, "%s", k->ptx ? "yes" : "no");
        cli_cell(&table, "%s", reshape_names[k->allows.reshape]);
        cli_cell(&table, "%s", k->allows.loops ? "yes" : "no");
        cli_cell(&table, "%s", k->allows.allowed ? "yes" : "no");
        cli_cell(&table, "%s", k->allows.reason);
    }
    return cli_exit_status(cli_table_print(&table, stdout));
}

/* Whatever is no binary is read as PTX, whose errors would mislead about other files. */
static bool is_known_format(gt_span file)
{
    gt_image_entry entry;
    gt_image_cursor cursor = {0};
    bool text = gt_image_next(file, &cursor, &entry) && entry.ptx && !entry.arch;
    return !text || gt_span_starts(file, "!<arch>") || memmem(file.data, file.size, ".version", 8);
}

static int inspect_file(const char *path, gt_span file, const request *asked, inspection *all)
{
    if (!is_known_format(file))
        return cli_fail(CLI_USAGE,
                        "'%s' is not an executable, library, object, fatbin, cubin or PTX file",
                        path);
    gridtune_status status = gt_file_images(file, inspect_image, all);
    if (status != GRIDTUNE_OK)
        return cli_stored_exit(
            gt_fail(status, "cannot read '%s': %s", path, gridtune_last_error()));
    sort_and_merge(all);
    if (!all->count && all->unusable && asked->arch)
        return cli_fail(CLI_FAILED, "'%s' has no code that sm_%u can run", path, asked->arch);
    if (!all->count)
        cli_say("warning: '%s' has no kernels; they may be in a library that it loads", path);
    if (asked->json)
        return print_json(all);
    return all->count ? print_table(all) : CLI_DONE;
}

int cli_inspect(int argc, char **argv)
{
    request asked = {0};
    char **files;
    int parsed = cli_parse(&cli_inspect_syntax, argc, argv, &asked, &files);
    if (parsed != CLI_CONTINUE)
        return parsed;
    if (!files[0] || files[1])
        return cli_fail(CLI_USAGE, "inspect takes one file");
    gt_span file;
    if (!gt_map_file(files[0], &file))
        return cli_fail(CLI_USAGE, "cannot read '%s': %s", files[0],
                        errno == ESPIPE ? "it is not a regular file" : strerror(errno));
    inspection all = {.arch = (int)asked.arch};
    int status = inspect_file(files[0], file, &asked, &all);
    free(all.kernels);
    gt_heap_free(&all.heap);
    gt_unmap_file(file);
    return status;
}
