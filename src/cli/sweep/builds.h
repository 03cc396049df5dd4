/* From a file sweep's options to what the library needs: the builds, and the arguments' memory. */
#ifndef GT_CLI_SWEEP_BUILDS_H
#define GT_CLI_SWEEP_BUILDS_H

#include "capture/capture.h"
#include "cli/sweep/file_options.h"
#include "compile/nvcc_provider.h"

/* Lists every build as pending, and declares the first one's space. */
gridtune_status cli_list_builds(cli_file_options *options, gt_nvcc_provider *nvcc);

/* Once the first is compiled and the device is known: declares the others, and says which have no
 * valid launch. */
gridtune_status cli_declare_builds(const cli_file_options *options, gt_nvcc_provider *nvcc);

/* Whether --kernel has the macro's name, and so has a parameter of one of the file's templates. It
 * cannot then be defined. */
bool cli_is_template_parameter(const cli_file_options *options, size_t macro);

/* What a kernel written for Kernel Tuner expects besides its parameters, as code that goes ahead of
 * them. It is "" unless a macro has one of that tool's special names. */
const char *cli_kernel_tuner_definitions(const cli_file_options *options, size_t build);

/* Whether builds that differ in this macro alone were compiled, and all gave the same code. */
bool cli_macro_had_no_effect(const cli_file_options *options, const gt_nvcc_provider *nvcc,
                             size_t axis);

gridtune_status cli_fill_arguments(const cli_file_options *options, uint64_t device_bytes,
                                   gt_capture *capture);

#endif
