/* The kernels of the Python package's tests, and what those read of the scripted driver. */
#include "stand_in/stand_in.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { BEST_BLOCK = 64, WRONG_BLOCK = 96 };

static atomic_int launches_to_signal, signal_number;
static atomic_bool is_held, is_paused;

void script_signal_after(int launches, int number)
{
    signal_number = number;
    launches_to_signal = launches;
}

/* The next launch waits for script_resume, but gives up in time for the test to fail. */
void script_pause(void)
{
    is_held = true;
}

void script_resume(void)
{
    is_held = false;
}

static void follow_the_script(void)
{
    if (launches_to_signal && --launches_to_signal == 0)
        raise(signal_number);
    for (int ms = 0; is_held && ms < 30000; ms++) {
        is_paused = true;
        usleep(1000);
    }
    is_held = is_paused = false;
}

/* scale(unsigned n, float factor, float *x), which is wrong with its fastest block. */
static void run_scale(const gridtune_plan *plan)
{
    float *x = *(float **)plan->args[2];
    for (unsigned i = plan->block.x == WRONG_BLOCK; i < *(unsigned *)plan->args[0]; i++)
        x[i] *= *(float *)plan->args[1];
}

/* count(unsigned n, unsigned stride, unsigned *x) */
static void run_count(const gridtune_plan *plan)
{
    unsigned *x = *(unsigned **)plan->args[2];
    for (size_t i = 0; i < *(unsigned *)plan->args[0]; i++)
        x[i * *(unsigned *)plan->args[1]] += 1 + i;
}

/* echo(char *out, T value) */
static void run_echo(const gridtune_plan *plan)
{
    const fake_kernel *kernel = plan->function;
    memcpy(*(char **)plan->args[0], plan->args[1], kernel->parameters[1]);
}

static double time_ms(const gridtune_plan *plan)
{
    follow_the_script();
    if (plan->block.x == WRONG_BLOCK)
        return 0.05;
    double threads = (double)plan->block.x * plan->block.y;
    return (1 + fabs(log2(threads / BEST_BLOCK))) * (plan->grid.x == 8 ? 0.1 : 0.2);
}

/* The symbol may be mangled. `size` is that of echo's value. */
const fake_kernel *script_kernel(const char *symbol, size_t size)
{
    static struct {
        fake_kernel kernel;
        char name[64];
    } made[4096];
    static atomic_size_t count;
    size_t i = count++;
    fake_kernel *kernel = &made[i].kernel;
    snprintf(made[i].name, sizeof made[i].name, "%s", symbol);
    if (strstr(symbol, "echo"))
        *kernel = (fake_kernel){.run = run_echo, .parameters = {8, size}};
    else
        *kernel = (fake_kernel){.run = strstr(symbol, "count") ? run_count : run_scale,
                                .parameters = {4, 4, 8}};
    kernel->name = made[i].name;
    kernel->time_ms = time_ms;
    return kernel;
}

const fake_kernel *stand_in_load(const void *image, const char *symbol)
{
    (void)image;
    return script_kernel(symbol, sizeof(short));
}

long script_count(const char *what)
{
    return strcmp(what, "launches") == 0   ? fake.launches
           : strcmp(what, "paused") == 0   ? is_paused
           : strcmp(what, "captured") == 0 ? fake.captured
                                           : fake.live_libraries;
}
