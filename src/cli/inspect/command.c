/* gridtune inspect: says what can be derived from each kernel in a file. */
#include "binary/sources.h"
#include "cli/commands.h"
#include "cli/inspect/print.h"
#include "cli/shared/terminal.h"
#include "compile/arch.h"
#include "gpu/gpu.h"

#include <errno.h>

enum { LONGEST_PTX_PREAMBLE = 1 << 20 };

typedef struct request {
    gt_arch arch;
    bool json;
} request;

static const cli_option options[] = {{"arch", "ARCH",
                                      "judge the code that such a GPU would run; by default this "
                                      "machine's, or without one the newest in the file",
                                      CLI_PARSED(request, arch, cli_take_arch)},
                                     {"json", NULL, "print JSON", CLI_FIELD(request, json)},
                                     {0}};

const cli_syntax cli_inspect_syntax = {"inspect",
                                       "Usage: gridtune inspect FILE [FLAG...]\n"
                                       "Lists the kernels of an executable, library, object, "
                                       "fatbin, cubin or PTX file, and says which\n"
                                       "variants can be derived from each, and why not.\n",
                                       options, NULL};

/* Whatever is no binary is read as PTX, whose errors would mislead about other files. */
static bool is_known_format(gt_span file)
{
    gt_image_entry entry;
    gt_image_cursor cursor = {0};
    bool text = gt_image_next(file, &cursor, &entry) && entry.ptx && !entry.arch;
    size_t head = file.size < LONGEST_PTX_PREAMBLE ? file.size : LONGEST_PTX_PREAMBLE;
    return !text || gt_span_starts(file, "!<arch>") || memmem(file.data, head, ".version", 8);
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
    return cli_fail(CLI_FAILED, "'%s' has no code that sm_%d can run; --arch names another GPU",
                    path, arch);
}

/* 0 without one. */
static int arch_of_present_gpu(void)
{
    gt_gpu_device gpu;
    return gt_gpu_describe_device(0, &gpu) == cudaSuccess ? gt_arch_of(&gpu.limits) : 0;
}

static int inspect_file(const char *path, gt_span file, const request *asked, cli_inspection *all)
{
    if (!is_known_format(file))
        return cli_fail(CLI_USAGE,
                        "'%s' is not an executable, library, object, fatbin, cubin or PTX file",
                        path);
    all->arch = asked->arch.given ? (int)asked->arch.number : arch_of_present_gpu();
    gridtune_status status = cli_inspect_kernels(all, file);
    if (status != GRIDTUNE_OK)
        return cli_stored_exit(
            gt_fail(status, "cannot read '%s': %s", path, gridtune_last_error()));
    if (!all->count && all->unusable && all->arch)
        return explain_unusable(path, file, all->arch);
    if (!all->count)
        cli_say("warning: '%s' has no kernels; they may be in a library that it loads", path);
    if (asked->json)
        return cli_print_inspection_json(all);
    const char *whose = asked->arch.given ? ""
                        : all->arch       ? " (this machine's GPU)"
                                          : " (the newest in the file; there is no GPU here)";
    if (all->count)
        cli_print_inspection(all, whose);
    return CLI_DONE;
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
    cli_inspection all = {0};
    int status = inspect_file(files[0], file, &asked, &all);
    cli_inspection_free(&all);
    gt_unmap_file(file);
    return status;
}
