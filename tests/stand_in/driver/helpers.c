/* The kernels of src/trial/helpers.cu, on the host. */
#include "stand_in/driver/model.h"

#include "verify/scan.h"

#define OCCUPY_MS 0.004

static void run_scan(const gridtune_plan *plan)
{
    const gt_scan *scan = plan->args[0];
    gt_scan_run(scan, 0, 1, scan->counts);
}

static void run_copy(const gridtune_plan *plan)
{
    memcpy(*(char **)plan->args[0], *(char **)plan->args[1], *(size_t *)plan->args[2]);
}

/* Long enough to show if a restore ever falls inside a timed span. */
static double copy_ms(const gridtune_plan *plan)
{
    (void)plan;
    return 1;
}

static double occupy_ms(const gridtune_plan *plan)
{
    return OCCUPY_MS + (plan->grid.x > 1 ? fake.crowding_ms : 0);
}

static const fake_kernel helpers[] = {
    {"gridtune_gate", .parameters = {sizeof(void *), sizeof(unsigned)}},
    {"gridtune_copy", .run = run_copy, .time_ms = copy_ms,
     .parameters = {sizeof(void *), sizeof(void *), sizeof(size_t)}},
    {"gridtune_evict", .time_ms = copy_ms, .parameters = {sizeof(void *), sizeof(size_t)}},
    {"gridtune_occupy", .time_ms = occupy_ms, .parameters = {sizeof(unsigned)}},
    {"gridtune_scan", .run = run_scan, .parameters = {sizeof(gt_scan)}},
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

/* The driver loads a kernel when it is first used, and that waits for every running one. */
void load_if_helper(const fake_kernel *kernel)
{
    static atomic_bool is_loaded[GT_COUNT(helpers)];
    if (is_helper(kernel) &&
        !atomic_exchange_explicit(&is_loaded[kernel - helpers], true, memory_order_relaxed))
        wait_for_device();
}

void note_helper_launch(const gridtune_plan *plan, queue *stream)
{
    const fake_kernel *kernel = plan->function;
    load_if_helper(kernel);
    tally(&fake.helper_launches, 1);
    tally(&fake.evictions, kernel == helper_named("gridtune_evict"));
    fake_clock_ms += kernel->time_ms ? kernel->time_ms(plan) : 0;
    if (kernel == helper_named("gridtune_gate")) {
        tally(&fake.gates, 1);
        note_gate(stream, *(gt_gate **)plan->args[0], *(unsigned *)plan->args[1]);
    }
}
