/* From a file sweep's options to what the library needs: the builds, and the arguments' memory. */
#ifndef GT_CLI_SWEEP_BUILDS_H
#define GT_CLI_SWEEP_BUILDS_H

#include "capture/capture.h"
#include "cli/sweep/file_options.h"

/* Lists every build as pending, and declares the first one's space. */
gridtune_status cli_list_builds(cli_file_options *options, gt_nvcc_provider *nvcc);

/* Once the first is compiled and the device is known: declares the others, and says which have no
 * valid launch. */
gridtune_status cli_declare_builds(const cli_file_options *options, gt_nvcc_provider *nvcc);

/* What a kernel written for Kernel Tuner expects besides its parameters, as code that goes ahead of
 * them. It is "" unless a macro has one of that tool's special names. */
const char *cli_kernel_tuner_definitions(const cli_file_options *options, uint32_t build);

gridtune_status cli_fill_arguments(const cli_file_options *options, uint64_t device_bytes,
                                   gt_capture *capture);

#endif
