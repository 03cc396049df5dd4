/* The kernels of src/gpu/helpers.cu, on the host. */
#include "stand_in/driver/model.h"

#include "gpu/scan.h"

static void run_gate(const gridtune_plan *plan)
{
    (*(gt_gate **)plan->args[0])->passed = *(unsigned *)plan->args[1];
}

static void run_scan(const gridtune_plan *plan)
{
    gt_scan_run(plan->args[0], 0, 1);
}

static void run_copy(const gridtune_plan *plan)
{
    memcpy(*(char **)plan->args[0], *(char **)plan->args[1], *(size_t *)plan->args[2]);
}

static void run_compare(const gridtune_plan *plan)
{
    const gt_comparison *comparison = plan->args[0];
    for (uint64_t index = 0; index < comparison->count * comparison->rows; index++)
        gt_tally_element(comparison, index, *(gt_tally **)plan->args[1]);
}

static const fake_kernel helpers[] = {
    {"gridtune_gate", .run = run_gate, .parameters = {sizeof(void *), sizeof(unsigned)}},
    {"gridtune_copy", .run = run_copy,
     .parameters = {sizeof(void *), sizeof(void *), sizeof(size_t)}},
    {"gridtune_occupy", .parameters = {sizeof(unsigned)}},
    {"gridtune_scan", .run = run_scan, .parameters = {sizeof(gt_scan)}},
    {"gridtune_compare", .run = run_compare, .parameters = {sizeof(gt_comparison), sizeof(void *)}},
};

const fake_kernel *helper_named(const char *symbol)
{
    for (size_t i = 0; i < GT_COUNT(helpers); i++)
        if (strcmp(helpers[i].name, symbol) == 0)
            return &helpers[i];
    return NULL;
}

bool is_helper(const fake_kernel *kernel)
{
    return (uintptr_t)kernel - (uintptr_t)helpers < sizeof helpers;
}

void note_helper_launch(const fake_kernel *kernel, queue *stream, void **args)
{
    /* Long enough to show if a restore ever falls inside a timed span. */
    if (kernel->run == run_copy)
        fake_clock_ms += 1;
    if (kernel->run != run_gate)
        return;
    tally(&fake.gates, 1);
    note_gate(stream, *(gt_gate **)args[0], *(unsigned *)args[1]);
}
