#include "scripts/file_sweep.h"

#include "stand_in/stand_in.h"

#include <elf.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct scripted {
    fake_kernel kernel;
    int scene;
    bool has_40_registers;
    unsigned launches[1024 + 1]; /* with each block */
} scripted;

static scripted *script_of(const gridtune_plan *plan)
{
    return (scripted *)plan->function;
}

static void note_span(void)
{
    static long events, launches;
    FILE *file = fake.events_recorded != events && launches ? fopen(getenv("SPANS"), "a") : NULL;
    if (file) {
        fprintf(file, "%ld\n", launches);
        fclose(file);
        launches = 0;
    }
    events = fake.events_recorded;
    launches++;
}

/* The worker's own parent is a keeper, whose parent is gridtune. */
static void interrupt_gridtune(void)
{
    char path[32];
    int parent;
    snprintf(path, sizeof path, "/proc/%d/stat", (int)getppid());
    FILE *file = fopen(path, "re");
    if (!file || fscanf(file, "%*d %*s %*c %d", &parent) != 1)
        abort();
    fclose(file);
    kill(parent, SIGINT);
}

static cudaError_t outcome(const gridtune_plan *plan)
{
    static unsigned launches;
    int scene = script_of(plan)->scene;
    if (scene == HANGS)
        sleep(30);
    if (scene == CRASHES)
        raise(SIGKILL);
    if (scene == INTERRUPTS && ++launches == 100)
        interrupt_gridtune();
    if (scene == CLOSE_RACE)
        note_span();
    return scene == FAULTS || (scene == FAULTS_AT_256 && plan->block.x == 256)
               ? cudaErrorIllegalAddress
               : cudaSuccess;
}

static void run(const gridtune_plan *plan)
{
    enum { LAUNCHES_IN_A_CHECK = 2 };
    static bool spoilt;
    scripted *script = script_of(plan);
    int *out = *(int **)plan->args[0];
    for (int i = 0; i < SWEEP_ITEMS; i++)
        out[i] = i + 1;
    /* As a float, this is 1 or the next one up. */
    if (getenv("SWEEP_ROUNDS_AT_128"))
        out[0] = 0x3f800000 + (plan->block.x == 128);
    spoilt = spoilt || script->scene == SPOILS;
    if (spoilt || script->scene == WRONG ||
        (script->scene == FLAKY && ++script->launches[plan->block.x] > LAUNCHES_IN_A_CHECK))
        out[7] = 0;
}

/* The bad ones would win. Every build is fastest with 128 threads, a covering grid and 40
 * registers. */
static double time_ms(const gridtune_plan *plan)
{
    const scripted *script = script_of(plan);
    int scene = script->scene;
    if (scene == LONE_OPTIMUM)
        return plan->block.x == 736 ? 1 : 2;
    if (scene == CLOSE_RACE)
        return plan->block.x == 256 ? 0.00303 : 0.003;
    double base = scene == USUAL ? 2 : scene == FAST || scene >= FAULTS_AT_256 ? 1 : 0.1;
    bool covers = plan->grid.x * plan->block.x >= SWEEP_ITEMS;
    return base * (1 + fabs(log2(plan->block.x / 128.0))) * (covers ? 1 : 1.1) *
           (script->has_40_registers ? 0.5 : 1);
}

const fake_kernel *stand_in_load(const void *image, const char *symbol)
{
    /* A cubin's record of __maxnreg__(40). */
    static const char cap[] = {3, 0x1b, 40, 0};
    static scripted loaded[64];
    static size_t count;
    scripted *script = &loaded[count++];
    script->scene = (int)strtol(symbol + strlen("_Z1kILi"), NULL, 10);
    script->has_40_registers = memmem(image, ((const Elf64_Ehdr *)image)->e_shoff, cap, sizeof cap);
    script->kernel = (fake_kernel){.name = "k",
                                   .run = run,
                                   .time_ms = time_ms,
                                   .outcome = outcome,
                                   .parameters = {sizeof(int *)}};
    fake.noise = script->scene == CLOSE_RACE ? 0.15 : 0;
    return &script->kernel;
}
