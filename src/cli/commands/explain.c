/* gridtune explain: what block can launch, what limits it, and the arithmetic. */
#include "cli/interrupt.h"
#include "cli/options/size.h"
#include "cli/options/source.h"
#include "compile/arch.h"
#include "compile/usage.h"

#include <limits.h>

static const char help[] =
    "Usage: gridtune explain --arch ARCH --registers N [FLAG...]\n"
    "       gridtune explain FILE.cu [--kernel NAME] --arch ARCH [FLAG...]\n"
    "Says what block can launch, how many fit on an SM, what limits them and why. Needs no GPU.\n\n"
    "  --arch ARCH             sm_90, say\n"
    "  --registers N           of each thread, as nvcc -Xptxas -v prints them\n"
    "  --kernel NAME           in FILE.cu: relax, or 'solver::relax<double, 26>'\n"
    "  --block X[xY[xZ]]       256 or 16x16; by default the most that launch\n"
    "  --shared BYTES          of each block, as 4096 or 100K; with FILE.cu, the dynamic part "
    "alone\n"
    "  --shared-per-thread BYTES\n"
    "  --json\n" CLI_NVCC_HELP;

static const char *const resource_ids[] = {"registers", "shared_memory", "warps", "blocks",
                                           "barriers"};
static const char *const resource_words[] = {"registers", "shared memory", "the SM's warp slots",
                                             "the SM's block slots", "barriers"};

typedef struct question {
    gt_toolchain toolchain;
    const char *kernel;
    gt_arch arch;
    long long registers;
    unsigned block;
    size_t shared, shared_per_thread;
    bool json, help;
} question;

typedef struct answer {
    gt_usage usage;
    gt_function_limits function;
    unsigned max_block;
    unsigned threads; /* of the block under discussion */
    size_t dynamic_shared;
    gt_fit fit;
} answer;

static bool take_block(question *asked)
{
    enum { DEEPEST_BLOCK = 64 };
    cli_size sides;
    if (!cli_parse_size("--block", optarg, &sides))
        return false;
    if (sides.extent[2] > DEEPEST_BLOCK)
        return cli_fail(false, "--block %s cannot launch: on every GPU, z is at most %d", optarg,
                        DEEPEST_BLOCK);
    uint64_t threads = sides.extent[0] * sides.extent[1] * sides.extent[2];
    asked->block = (unsigned)threads;
    return threads <= INT_MAX || cli_fail(false, "--block %s is too large", optarg);
}

static bool take_option(int option, question *asked)
{
    switch (option) {
    case 'a':
        return cli_exit_status(gt_arch_parse(optarg, &asked->arch)) == CLI_DONE;
    case 'r':
        return cli_parse_integer("--registers", optarg, 1, 255, &asked->registers);
    case 'b':
        return take_block(asked);
    case 's':
        return cli_parse_bytes("--shared", optarg, &asked->shared);
    case 't':
        return cli_parse_bytes("--shared-per-thread", optarg, &asked->shared_per_thread);
    case 'k':
        asked->kernel = optarg;
        return true;
    case 'n':
        asked->toolchain.nvcc = optarg;
        return true;
    case 'j':
        return asked->json = true;
    case 'h':
        return asked->help = true;
    default:
        return false;
    }
}

static bool read_question(int argc, char **argv, question *asked)
{
    static const struct option options[] = {{"arch", required_argument, NULL, 'a'},
                                            {"registers", required_argument, NULL, 'r'},
                                            {"kernel", required_argument, NULL, 'k'},
                                            {"block", required_argument, NULL, 'b'},
                                            {"shared", required_argument, NULL, 's'},
                                            {"shared-per-thread", required_argument, NULL, 't'},
                                            {"nvcc", required_argument, NULL, 'n'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    if (!cli_take_nvcc_flags(&argc, argv, options, &asked->toolchain))
        return false;
    for (int option; (option = cli_next_option(argc, argv, ":h", options)) != -1;)
        if (!take_option(option, asked))
            return false;
    if (asked->help)
        return true;
    const char *file = asked->toolchain.source = optind < argc ? argv[optind] : NULL;
    if (optind + 1 < argc)
        return cli_fail(false, "explain takes one file, not also '%s'", argv[optind + 1]);
    if (!file == !asked->registers)
        return cli_fail(false, "explain takes either --registers N or FILE.cu");
    if (!file && (asked->kernel || asked->toolchain.flag_count))
        return cli_fail(false, "%s needs a FILE.cu; see 'gridtune explain --help'",
                        asked->kernel ? "--kernel" : asked->toolchain.flags[0]);
    return asked->arch.given || cli_fail(false, "explain needs --arch, such as --arch sm_90");
}

static int compile_kernel(question *asked, gt_usage *usage, unsigned *max_threads)
{
    gt_toolchain *toolchain = &asked->toolchain;
    gt_job job;
    gt_ptx ptx;
    const gt_ptx_entry *entry;
    int status;
    cli_catch_interrupt();
    if ((status = cli_exit_status(gt_toolchain_open(toolchain))) ||
        (status = cli_exit_status(gt_ptx_job(toolchain, asked->arch.name, "", &job))) ||
        (status = cli_compile(toolchain, &job, 1)))
        return status;
    fputs(job.log, stderr);
    if ((status = cli_exit_status(gt_read_ptx(toolchain, &job, &ptx))) ||
        (status = cli_find_kernel(toolchain->heap, &ptx, asked->kernel, &entry)))
        return status;
    job = gt_cubin_job(toolchain, asked->arch.name, &ptx, entry, NULL);
    if ((status = cli_compile(toolchain, &job, 1)))
        return status;
    asked->kernel = entry->label;
    *max_threads = entry->max_threads;
    return cli_exit_status(gt_usage_parse(job.log, entry->symbol, usage));
}

static size_t shared_for(const question *asked, unsigned threads)
{
    return asked->shared + asked->shared_per_thread * threads;
}

static answer work_out(const question *asked, const gt_usage *usage, unsigned max_threads)
{
    const gt_device_limits *device = &asked->arch.limits;
    answer found = {.usage = *usage, .function = gt_usage_limits(usage, device, max_threads)};
    /* Thread by thread: launch bounds and shared memory need not stop at a whole warp. */
    found.max_block = device->max_threads_per_block;
    while (found.max_block && !gt_resident_blocks(device, &found.function, found.max_block,
                                                  shared_for(asked, found.max_block)))
        found.max_block--;
    found.threads = asked->block ? asked->block : found.max_block ? found.max_block : 1;
    found.dynamic_shared = shared_for(asked, found.threads);
    found.fit = gt_fit_of(device, &found.function, found.threads, found.dynamic_shared);
    return found;
}

static const char *refusal(const question *asked, const answer *found, unsigned threads)
{
    char *reason = gt_must_array(asked->toolchain.heap, GT_MESSAGE_SIZE, 1);
    gt_text text = gt_text_in(reason, GT_MESSAGE_SIZE);
    gt_explain_refusal(&asked->arch.limits, &found->function, threads, shared_for(asked, threads),
                       &text);
    return reason;
}

static double occupancy_of(const question *asked, const answer *found)
{
    return gt_occupancy(&asked->arch.limits, &found->function, found->threads,
                        found->dynamic_shared);
}

static int print_json(const question *asked, const answer *found)
{
    const gt_fit *fit = &found->fit;
    size_t shared = found->usage.static_shared + found->dynamic_shared;
    json_t *limited_by = json_array(), *blocks_by = json_object();
    for (int i = 0; i < GT_RESOURCE_COUNT; i++) {
        if (fit->blocks_by[i] == fit->blocks)
            json_array_append_new(limited_by, json_string(resource_ids[i]));
        json_object_set_new(blocks_by, resource_ids[i],
                            fit->blocks_by[i] == UINT_MAX ? json_null()
                                                          : json_integer(fit->blocks_by[i]));
    }
    if (!json_array_size(limited_by))
        json_array_append_new(limited_by, json_string("launch_bounds"));
    return cli_print_json(json_pack(
        "{ss ss* si sI sI sI si ss si si sf so so ss*}", "arch", asked->arch.given, "kernel",
        asked->kernel, "registers", found->usage.registers, "shared_bytes", (json_int_t)shared,
        "spill_bytes", (json_int_t)found->usage.spill_bytes, "local_bytes",
        (json_int_t)found->usage.local_bytes, "max_block", found->max_block, "max_block_reason",
        refusal(asked, found, found->max_block + 1), "block", found->threads, "blocks_per_sm",
        fit->blocks, "occupancy", occupancy_of(asked, found), "limited_by", limited_by, "blocks_by",
        blocks_by, "reason", fit->blocks ? NULL : refusal(asked, found, found->threads)));
}

static void print_verdict(const question *asked, const answer *found)
{
    const gt_fit *fit = &found->fit;
    printf("%s%s%s, %u registers a thread\n\n", asked->kernel ? asked->kernel : "",
           asked->kernel ? " on " : "", asked->arch.name, found->usage.registers);
    if (!found->max_block) {
        printf("No block can launch: %s.\n", refusal(asked, found, 1));
        return;
    }
    printf("The largest block that launches has %u threads.\n", found->max_block);
    if (!fit->blocks) {
        printf("A block of %u threads cannot launch: %s.\n", found->threads,
               refusal(asked, found, found->threads));
        return;
    }
    if (found->max_block == found->function.max_threads &&
        found->max_block < asked->arch.limits.max_threads_per_block)
        printf("That is the limit of the kernel's __launch_bounds__.\n");
    printf("With %u threads a block, an SM holds %u at once (%.0f%% occupancy), limited by",
           found->threads, fit->blocks, 100 * occupancy_of(asked, found));
    for (int i = 0, named = 0; i < GT_RESOURCE_COUNT; i++)
        if (fit->blocks_by[i] == fit->blocks && (i != GT_BY_BARRIERS || !named))
            printf("%s %s", named++ ? " and" : "", resource_words[i]);
    printf(".\n");
}

static void print_registers(const gt_device_limits *device, const answer *found)
{
    const gt_fit *fit = &found->fit;
    unsigned share = device->registers_per_sm / fit->partitions;
    unsigned warps = share / fit->registers_per_warp;
    printf("\nRegisters\n"
           "  A warp needs %u x 32 = %u. They are handed out in units of %u, so it takes %u.\n"
           "  The SM's %u are split into %u partitions of %u, and a warp cannot span two.\n"
           "  A partition holds %u / %u = %u warps, rounded down; the SM, %u x %u = %u (%u "
           "threads).\n",
           found->usage.registers, found->usage.registers * GT_WARP, fit->register_unit,
           fit->registers_per_warp, device->registers_per_sm, fit->partitions, share, share,
           fit->registers_per_warp, warps, fit->partitions, warps, fit->partitions * warps,
           fit->partitions * warps * GT_WARP);
    if (device->registers_per_block < device->registers_per_sm)
        printf("  One block may take at most %u of them.\n", device->registers_per_block);
    if (fit->blocks_by[GT_BY_REGISTERS] == fit->partitions * warps / fit->warps)
        printf("  Blocks that fit: %u / %u = %u, rounded down.\n", fit->partitions * warps,
               fit->warps, fit->blocks_by[GT_BY_REGISTERS]);
    if (found->usage.spill_bytes)
        printf("  The kernel needs more, and spills %zu bytes to slow local memory.\n",
               found->usage.spill_bytes);
}

static void print_shared(const gt_device_limits *device, const answer *found)
{
    size_t used = found->usage.static_shared + found->dynamic_shared;
    if (!used)
        return;
    printf("\nShared memory\n");
    if (used > device->shared_per_block_optin) {
        printf("  The block needs %zu bytes, and one block may have at most %zu.\n", used,
               device->shared_per_block_optin);
        return;
    }
    printf("  The block needs %zu bytes, and the driver adds %zu. In units of %u, it takes %zu.\n"
           "  The SM has %zu. Blocks that fit: %zu / %zu = %u, rounded down.\n",
           used, device->shared_reserved_per_block, found->fit.shared_unit,
           found->fit.shared_per_block, device->shared_per_sm, device->shared_per_sm,
           found->fit.shared_per_block, found->fit.blocks_by[GT_BY_SHARED]);
    if (used > device->shared_per_block)
        printf("  Past %zu bytes it must be dynamic, and the program must raise\n"
               "  cudaFuncAttributeMaxDynamicSharedMemorySize with cudaFuncSetAttribute.\n",
               device->shared_per_block);
}

static void print_words(const question *asked, const answer *found)
{
    const gt_device_limits *device = &asked->arch.limits;
    const gt_fit *fit = &found->fit;
    print_verdict(asked, found);
    if (!found->max_block || found->threads > device->max_threads_per_block)
        return;
    printf("\nA block runs on one multiprocessor (SM), in whole warps of 32 threads.\n"
           "Warps in this block: %u / 32 = %u, rounded up.\n",
           found->threads, fit->warps);
    if (fit->registers_per_warp)
        print_registers(device, found);
    print_shared(device, found);
    unsigned slots = device->max_threads_per_sm / GT_WARP;
    printf("\nSlots\n"
           "  The SM has slots for %u warps. Blocks that fit: %u / %u = %u, rounded down.\n"
           "  It has slots for %u blocks, however small. Occupancy is the share of warp slots in "
           "use.\n",
           slots, slots, fit->warps, fit->blocks_by[GT_BY_WARPS], fit->blocks_by[GT_BY_BLOCKS]);
    if (fit->blocks_by[GT_BY_BARRIERS] < fit->blocks_by[GT_BY_BLOCKS])
        printf("  Each block uses %u barriers, and the SM has enough for %u blocks.\n",
               found->usage.barriers, fit->blocks_by[GT_BY_BARRIERS]);
}

static int explain(question *asked)
{
    if (asked->help) {
        fputs(help, stdout);
        return CLI_DONE;
    }
    gt_usage usage = {.registers = (unsigned)asked->registers};
    unsigned max_threads = 0;
    int status = asked->toolchain.source ? compile_kernel(asked, &usage, &max_threads) : CLI_DONE;
    if (status != CLI_DONE)
        return status;
    answer found = work_out(asked, &usage, max_threads);
    if (asked->json)
        return print_json(asked, &found);
    print_words(asked, &found);
    return CLI_DONE;
}

int cli_explain(int argc, char **argv)
{
    gt_heap heap = {0};
    question asked = {.toolchain = {.heap = &heap, .cancel = cli_interrupted}};
    int status = read_question(argc, argv, &asked) ? explain(&asked) : CLI_USAGE;
    gt_toolchain_close(&asked.toolchain);
    gt_heap_free(&heap);
    return status;
}
