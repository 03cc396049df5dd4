#include "cli/shared/interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

/* Atomic, because the signal may arrive on one of the CUDA driver's threads. */
static atomic_int interrupted;

static void note_interrupt(int signal_number)
{
    interrupted = signal_number;
}

void cli_catch_interrupt(void)
{
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
}

int cli_interrupted(void *unused)
{
    (void)unused;
    return interrupted != 0;
}
