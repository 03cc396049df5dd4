/* gridtune inspect: says what can be derived from each kernel in a file. */
#include "binary/sources.h"
#include "cli/commands.h"
#include "cli/inspect/kernels.h"
#include "cli/shared/terminal.h"
#include "ptx/passes.h"

#include <errno.h>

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

static int print_json(const cli_inspection *all)
{
    json_t *list = json_array();
    for (const cli_kernel *k = all->kernels; k < all->kernels + all->count; k++) {
        const gt_derivable *allows = &k->allows;
        json_t *row =
            json_pack("{ss ss si sb so ss sb sb sb ss? so}", "kernel", k->name, "symbol", k->symbol,
                      "arch", k->arch, "ptx", k->ptx, "ptx_for_other_arch",
                      k->other_arch ? json_integer(k->other_arch) : json_null(), "reshape",
                      reshape_names[allows->reshape], "loops", allows->loops, "registers",
                      allows->allowed, "constants", allows->allowed, "reason",
                      allows->reason[0] ? allows->reason : NULL, "passes", passes_of(allows));
        if (json_array_append_new(list, row) != 0) {
            json_decref(list);
            return cli_fail(CLI_FAILED, "a kernel's name is not UTF-8");
        }
    }
    return cli_print_json(list);
}

static int print_table(const cli_inspection *all)
{
    static const char *const titles[] = {
        "kernel", "GPU", "PTX", "reshape", "loops", "registers, constants", "why not"};
    cli_table table = {.alignment = "lllllll"};
    cli_heading(&table, titles);
    for (const cli_kernel *k = all->kernels; k < all->kernels + all->count; k++) {
        cli_cell(&table, "%s", k->name);
        cli_cell(&table, "sm_%d", k->arch);
        if (k->other_arch)
            cli_cell(&table, "sm_%d", k->other_arch);
        else
            cli_cell(&table, "%s", k->ptx ? "yes" : "no");
        cli_cell(&table, "%s", reshape_names[k->allows.reshape]);
        cli_cell(&table, "%s", k->allows.loops ? "yes" : "no");
        cli_cell(&table, "%s", k->allows.allowed ? "yes" : "no");
        cli_cell(&table, "%s", k->allows.reason);
    }
    return cli_exit_status(cli_table_print(&table, stdout));
}

static void note_other_archs(const cli_inspection *all)
{
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        count += all->kernels[i].other_arch && all->kernels[i].allows.allowed;
    if (count)
        cli_say("PTX for another architecture needs --unproved, unless it assembles to the code "
                "that runs; that concerns %zu of these kernels",
                count);
}

/* Whatever is no binary is read as PTX, whose errors would mislead about other files. */
static bool is_known_format(gt_span file)
{
    gt_image_entry entry;
    gt_image_cursor cursor = {0};
    bool text = gt_image_next(file, &cursor, &entry) && entry.ptx && !entry.arch;
    return !text || gt_span_starts(file, "!<arch>") || memmem(file.data, file.size, ".version", 8);
}

static gridtune_status refuse_if_it_runs(gt_span object, void *arch)
{
    return gt_image_running(object, *(int *)arch, &(gt_image_entry){0})
               ? gt_advise_machine_code(*(int *)arch)
               : GRIDTUNE_OK;
}

static int explain_unusable(const char *path, gt_span file, int arch)
{
    if (gt_file_objects(file, refuse_if_it_runs, &arch) != GRIDTUNE_OK)
        return cli_fail(CLI_FAILED, "'%s' %s", path, gridtune_last_error());
    return cli_fail(CLI_FAILED, "'%s' has no code that sm_%d can run", path, arch);
}

static int inspect_file(const char *path, gt_span file, const request *asked, cli_inspection *all)
{
    if (!is_known_format(file))
        return cli_fail(CLI_USAGE,
                        "'%s' is not an executable, library, object, fatbin, cubin or PTX file",
                        path);
    gridtune_status status = cli_inspect_kernels(all, file);
    if (status != GRIDTUNE_OK)
        return cli_stored_exit(
            gt_fail(status, "cannot read '%s': %s", path, gridtune_last_error()));
    if (!all->count && all->unusable && asked->arch)
        return explain_unusable(path, file, all->arch);
    if (!all->count)
        cli_say("warning: '%s' has no kernels; they may be in a library that it loads", path);
    if (asked->json)
        return print_json(all);
    note_other_archs(all);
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
    cli_inspection all = {.arch = (int)asked.arch};
    int status = inspect_file(files[0], file, &asked, &all);
    cli_inspection_free(&all);
    gt_unmap_file(file);
    return status;
}
