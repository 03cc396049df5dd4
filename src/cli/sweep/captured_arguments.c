#include "cli/sweep/captured_arguments.h"

#include "capture/file.h"
#include "cli/shared/terminal.h"
#include "ptx/contract.h"

bool cli_is_capture_name(const char *word)
{
    const char *dot = strrchr(word, '.');
    return dot && strcmp(dot, GT_CAPTURE_EXTENSION) == 0;
}

static void take_shape(cli_file_options *options, const gt_launch_facts *facts)
{
    gt_heap *heap = options->toolchain.heap;
    if (!options->size.dimensions) {
        options->size.dimensions = gt_contract_for(facts->grid, facts->block).dimensions;
        gt_launch_extent(facts->grid, facts->block, options->size.extent);
    }
    if (!options->shared && !options->shared_per_thread)
        options->shared = gt_must_format(heap, "%u", facts->shared_bytes);
    if (options->block)
        return;
    /* Nobody has said that the source is right with any other block. */
    const uint32_t *sides = facts->block;
    char text[CLI_SIZE_TEXT];
    cli_size block = {options->size.dimensions, {sides[0], sides[1], sides[2]}};
    options->block = gt_must_format(heap, "%s", cli_size_to_text(&block, text));
    options->blocks = options->blocks ? options->blocks : options->block;
}

static void take_launch(cli_file_options *options, const gt_capture_file *file)
{
    gt_heap *heap = options->toolchain.heap;
    options->argument_count = file->argument_count;
    options->arguments = gt_must_array(heap, file->argument_count, sizeof *options->arguments);
    for (size_t i = 0; i < file->argument_count; i++) {
        size_t size = file->arguments[i]->bytes;
        options->arguments[i] = (cli_argument){
            .size = size, .value = gt_must_copy(heap, gt_part_contents(file->arguments[i]), size)};
    }
    if (!options->kernel)
        options->kernel = gt_demangle(heap, file->symbol);
    options->desc.flags |= GRIDTUNE_FIND_BUFFERS;
    take_shape(options, file->facts);
}

bool cli_take_capture(cli_file_options *options, char **files)
{
    while (*files && !cli_is_capture_name(*files))
        files++;
    if (!(options->capture = *files))
        return true;
    for (; *files; files++)
        files[0] = files[1];
    if (options->argument_count)
        return cli_fail(false, "a capture has the arguments, so --arg cannot be given");
    gt_capture_file file;
    gridtune_status status = gt_capture_file_open(&file, options->capture);
    if (status == GRIDTUNE_OK)
        take_launch(options, &file);
    gt_capture_close(&file.capture);
    return cli_stored_exit(status) == CLI_DONE;
}

gridtune_status cli_check_captured_arguments(const cli_file_options *options,
                                             const gt_ptx_entry *entry)
{
    bool fits = entry->parameter_count == options->argument_count;
    for (size_t i = 0; fits && i < entry->parameter_count; i++)
        fits = entry->parameters[i].size == options->arguments[i].size;
    return fits ? GRIDTUNE_OK
                : gt_fail(GRIDTUNE_ERROR_INVALID,
                          "the arguments in %s do not fit the parameters of %.1000s",
                          options->capture, entry->signature);
}
