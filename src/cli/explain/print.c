#include "cli/explain/print.h"

#include "cli/shared/cli.h"

#include <limits.h>

static const char *const resource_ids[] = {"registers", "shared_memory", "warps", "blocks",
                                           "barriers"};
static const char *const resource_words[] = {"registers", "shared memory", "the SM's warp slots",
                                             "the SM's block slots", "barriers"};

const char *cli_resource_id(gt_resource resource)
{
    return resource_ids[resource];
}

typedef struct sentence {
    char text[512];
} sentence;

static sentence refusal(const cli_explanation *found, unsigned threads)
{
    sentence reason;
    gt_text text = gt_text_in(reason.text, sizeof reason.text);
    gt_explain_refusal(&found->arch->limits, &found->function, threads,
                       found->shared_fixed + found->shared_per_thread * threads, &text);
    return reason;
}

static double occupancy_of(const cli_explanation *found)
{
    return gt_occupancy(&found->arch->limits, &found->function, found->threads,
                        found->dynamic_shared);
}

int cli_print_explanation_json(const cli_explanation *found)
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
    sentence past_largest = refusal(found, found->max_block + 1);
    sentence at_block = refusal(found, found->threads);
    return cli_print_json(json_pack(
        "{ss ss* si sI sI sI si ss si si sf so so ss*}", "arch", found->arch->given, "kernel",
        found->kernel, "registers", found->usage.registers, "shared_bytes", (json_int_t)shared,
        "spill_bytes", (json_int_t)found->usage.spill_bytes, "local_bytes",
        (json_int_t)found->usage.local_bytes, "max_block", found->max_block, "max_block_reason",
        past_largest.text, "block", found->threads, "blocks_per_sm", fit->blocks, "occupancy",
        occupancy_of(found), "limited_by", limited_by, "blocks_by", blocks_by, "reason",
        fit->blocks ? NULL : at_block.text));
}

static void print_verdict(const cli_explanation *found)
{
    const gt_fit *fit = &found->fit;
    printf("%s%s%s, %u registers a thread\n\n", found->kernel ? found->kernel : "",
           found->kernel ? " on " : "", found->arch->name, found->usage.registers);
    if (!found->max_block) {
        printf("No block can launch: %s.\n", refusal(found, 1).text);
        return;
    }
    printf("The largest block that launches has %u threads.\n", found->max_block);
    if (!fit->blocks) {
        printf("A block of %u threads cannot launch: %s.\n", found->threads,
               refusal(found, found->threads).text);
        return;
    }
    if (found->max_block == found->function.max_threads &&
        found->max_block < found->arch->limits.max_threads_per_block)
        printf("That is the limit of the kernel's __launch_bounds__.\n");
    printf("With %u threads a block, an SM holds %u at once (%.0f%% occupancy), limited by",
           found->threads, fit->blocks, 100 * occupancy_of(found));
    for (int i = 0, named = 0; i < GT_RESOURCE_COUNT; i++)
        if (fit->blocks_by[i] == fit->blocks && (i != GT_BY_BARRIERS || !named))
            printf("%s %s", named++ ? " and" : "", resource_words[i]);
    printf(".\n");
}

static void print_registers(const gt_device_limits *device, const cli_explanation *found)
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

static void print_shared(const gt_device_limits *device, const cli_explanation *found)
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

void cli_print_explanation(const cli_explanation *found)
{
    const gt_device_limits *device = &found->arch->limits;
    const gt_fit *fit = &found->fit;
    print_verdict(found);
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
