/* gridtune explain: what block can launch, what limits it, and the arithmetic. */
#include "cli/commands.h"
#include "cli/explain/print.h"
#include "cli/shared/interrupt.h"
#include "cli/shared/nvcc_options.h"
#include "cli/shared/size.h"
#include "compile/measure.h"

typedef struct request {
    gt_toolchain toolchain;
    const char *kernel;
    gt_arch arch;
    unsigned registers;
    cli_size block;
    size_t shared_fixed, shared_per_thread;
    bool json;
} request;

static const cli_option options[] = {
    {"arch", "ARCH", "sm_90, say", CLI_PARSED(request, arch, cli_take_arch)},
    {"registers", "N", "of each thread, as nvcc -Xptxas -v prints them",
     CLI_FIELD(request, registers), .least = 1, .most = 255},
    {"kernel", "NAME", "in FILE.cu: relax, or 'solver::relax<double, 26>'",
     CLI_FIELD(request, kernel)},
    {"block", "X[,Y[,Z]]", "256, 16,16 or 16x16; by default the most threads that launch",
     CLI_PARSED(request, block, cli_take_sides)},
    {"shared", "BYTES", "of each block, as 4096 or 100K; with FILE.cu, the dynamic part alone",
     CLI_PARSED(request, shared_fixed, cli_take_bytes)},
    {"shared-per-thread", "BYTES", "added to that for each thread",
     CLI_PARSED(request, shared_per_thread, cli_take_bytes)},
    {"json", NULL, "print JSON", CLI_FIELD(request, json)},
    CLI_NVCC_OPTION(request),
    {0}};

const cli_syntax cli_explain_syntax = {
    "explain",
    "Usage: gridtune explain --arch ARCH --registers N [FLAG...]\n"
    "       gridtune explain FILE.cu [--kernel NAME] --arch ARCH [FLAG...]\n"
    "Says what block can launch, how many fit on an SM, what limits them and why. Needs no GPU.\n",
    options, CLI_NVCC_NOTES};

/* Returns CLI_CONTINUE or an exit status. */
static int read_request(int argc, char **argv, request *r)
{
    char **files;
    int status = cli_parse_with_nvcc(&cli_explain_syntax, argc, argv, r, &r->toolchain, &files);
    if (status != CLI_CONTINUE)
        return status;
    const char *file = r->toolchain.source = files[0];
    if (file && files[1])
        return cli_fail(CLI_USAGE, "explain takes one file, not also '%s'", files[1]);
    if (!file == !r->registers)
        return cli_fail(CLI_USAGE, "explain takes either --registers N or FILE.cu");
    if (!file && (r->kernel || r->toolchain.flag_count))
        return cli_fail(CLI_USAGE, "%s needs a FILE.cu; see 'gridtune explain --help'",
                        r->kernel ? "--kernel" : r->toolchain.flags[0]);
    if (!r->arch.given)
        return cli_fail(CLI_USAGE, "explain needs --arch, such as --arch sm_90");
    if (r->block.extent[2] > r->arch.limits.max_block[2])
        return cli_fail(CLI_USAGE, "that --block cannot launch: on every GPU, z is at most %u",
                        r->arch.limits.max_block[2]);
    return CLI_CONTINUE;
}

static int compile_kernel(request *r, const gt_ptx_entry **entry, gt_usage *usage)
{
    gt_toolchain *toolchain = &r->toolchain;
    gt_measurer measurer = {.toolchain = toolchain};
    const gt_ptx_build *build = gt_want_build(&measurer, &r->arch, GT_AS_WRITTEN);
    int status;
    cli_catch_interrupt();
    if ((status = cli_exit_status(gt_toolchain_open(toolchain))) ||
        (status = cli_exit_status(gt_measure_wanted(&measurer))))
        return status;
    fputs(build->log, stderr);
    if (build->state == GT_JOB_FAILED)
        return cli_fail(CLI_FAILED, "%s does not compile", toolchain->source);
    if ((status = cli_find_kernel(toolchain->heap, &build->ptx, r->kernel, entry)))
        return status;
    const gt_measurement *measurement = gt_want_usage(&measurer, build, *entry, 0);
    if ((status = cli_exit_status(gt_measure_wanted(&measurer))))
        return status;
    if (measurement->state == GT_JOB_FAILED) {
        fputs(measurement->log, stderr);
        return cli_fail(CLI_FAILED, "%s does not compile", toolchain->source);
    }
    *usage = measurement->usage;
    return CLI_DONE;
}

/* `entry` is NULL without a file. */
static cli_explanation work_out(const request *r, const gt_ptx_entry *entry, const gt_usage *usage)
{
    const gt_device_limits *device = &r->arch.limits;
    cli_explanation found = {.kernel = entry ? entry->label : NULL,
                             .arch = &r->arch,
                             .shared_fixed = r->shared_fixed,
                             .shared_per_thread = r->shared_per_thread,
                             .usage = *usage,
                             .function =
                                 gt_usage_limits(usage, device, entry ? entry->max_threads : 0)};
    found.max_block =
        gt_largest_block(device, &found.function, r->shared_fixed, r->shared_per_thread);
    found.threads = (unsigned)(r->block.extent[0] * r->block.extent[1] * r->block.extent[2]);
    if (!found.threads)
        found.threads = found.max_block ? found.max_block : 1;
    found.dynamic_shared = r->shared_fixed + r->shared_per_thread * found.threads;
    found.fit = gt_fit_of(device, &found.function, found.threads, found.dynamic_shared);
    return found;
}

static int explain(request *r)
{
    const gt_ptx_entry *entry = NULL;
    gt_usage usage = {.registers = r->registers};
    int status = r->toolchain.source ? compile_kernel(r, &entry, &usage) : CLI_DONE;
    if (status != CLI_DONE)
        return status;
    cli_explanation found = work_out(r, entry, &usage);
    if (r->json)
        return cli_print_explanation_json(&found);
    cli_print_explanation(&found);
    return CLI_DONE;
}

int cli_explain(int argc, char **argv)
{
    gt_heap heap = {0};
    request r = {.toolchain = {.heap = &heap, .cancel = cli_interrupted}};
    int status = read_request(argc, argv, &r);
    if (status == CLI_CONTINUE)
        status = explain(&r);
    gt_toolchain_close(&r.toolchain);
    gt_heap_free(&heap);
    return status;
}
