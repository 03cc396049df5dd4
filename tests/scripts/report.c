/* A script for the driver whose one kernel prints what it was launched with. */
#include "stand_in/stand_in.h"

#include <stdio.h>
#include <string.h>

static void report(const gridtune_plan *plan)
{
    printf("%u x %u: %d\n", plan->grid.x, plan->config->block[0], *(int *)plan->args[0]);
}

static double any_ms(const gridtune_plan *plan)
{
    (void)plan;
    return 1;
}

__attribute__((constructor)) static void name_the_gpu(void)
{
    fake.name = "Scripted GPU";
}

const fake_kernel *stand_in_load(const void *image, const char *symbol)
{
    static const fake_kernel kernel = {
        .name = "report", .run = report, .time_ms = any_ms, .parameters = {sizeof(int)}};
    return strstr(image, symbol) ? &kernel : NULL;
}
