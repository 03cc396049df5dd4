#include "release/kernels.h"

#include "stand_in/stand_in.h"

#include <math.h>

static const fake_kernel kernels[KERNEL_KINDS];

static long kind_of(const gridtune_plan *plan)
{
    return (const fake_kernel *)plan->function - kernels;
}

static void run(const gridtune_plan *plan)
{
    outputs *out = *(outputs **)plan->args[0];
    for (int i = 0; i < ITEMS; i++) {
        out->numbers[i] = (float)(i + 1);
        out->counts[i]++;
    }
    out->total += ITEMS + (kind_of(plan) == WRONG);
}

static double time_ms(const gridtune_plan *plan)
{
    return ldexp(1 + fabs(log2((double)plan->block.x / FASTEST_BLOCK)), -(int)kind_of(plan));
}

static const fake_kernel kernels[KERNEL_KINDS] = {
    [SLOW] = {.name = "slow", .code = 1, .run = run, .time_ms = time_ms},
    [FAST] = {.name = "fast", .code = 1, .run = run, .time_ms = time_ms},
    [WRONG] = {.name = "wrong", .code = 1, .run = run, .time_ms = time_ms},
};

gridtune_function function_of(kernel_kind kind)
{
    return fake_function(&kernels[kind]);
}

void wait_for_gpu(void)
{
    fake_synchronize();
}
