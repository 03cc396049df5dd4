/* The values of --arg, --define, --max-registers, --launch-bounds and --arch. */
#include "cli/sweep/argument.h"
#include "cli/sweep/axis.h"
#include "compile/arch.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    gt_heap heap = {0};
    const char *text = gt_must_copy(&heap, (const char *)data, size);
    cli_argument argument;
    bool names_a_file = strstr(text, "file=") || strstr(text, "struct=");
    if (!names_a_file &&
        cli_argument_parse(&heap, text, (uint64_t[]){640, 480, 1}, &argument) == GRIDTUNE_OK &&
        argument.fill == CLI_FILL_RANDOM) {
        uint64_t state = size, elements[8];
        cli_argument_randomize(&argument, &state, elements, GT_COUNT(elements));
    }
    gt_nvcc_axes axes = {0};
    cli_add_macro(&axes, text);
    cli_read_register_caps(&heap, text, &axes);
    cli_read_launch_bounds(&heap, text, &axes);
    gt_parameters_free(&axes.macros);
    gt_arch arch;
    gt_arch_parse(text, &arch);
    gt_heap_free(&heap);
    return 0;
}
