#include "cli/run/program.h"

#include "cli/shared/cli.h"
#include "compile/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, BY_SIGNAL = 128 }; /* as shells have them */

static atomic_bool is_cancelled;

static void cancel(int signal_number)
{
    (void)signal_number;
    is_cancelled = true;
}

int cli_run_is_cancelled(void *unused)
{
    (void)unused;
    return is_cancelled;
}

/* A signal that was ignored from the start, as under nohup, stays ignored. */
static void catch_endings(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < GT_COUNT(endings); i++) {
        struct sigaction before;
        if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(endings[i], &(struct sigaction){.sa_handler = cancel, .sa_flags = SA_RESTART},
                      NULL);
    }
}

/* An empty entry in the list would mean the current folder. */
static void execute(const cli_program *program, const char *libraries, int input)
{
    gt_heap heap = {0};
    int output = program->is_muted ? open("/dev/null", O_WRONLY | O_CLOEXEC) : STDOUT_FILENO;
    if ((input != STDIN_FILENO && dup2(input, STDIN_FILENO) < 0) ||
        (output != STDOUT_FILENO && (output < 0 || dup2(output, STDOUT_FILENO) < 0)))
        return;
    const char *others = getenv("LD_LIBRARY_PATH");
    if (libraries)
        setenv("LD_LIBRARY_PATH",
               others && *others ? gt_must_format(&heap, "%s:%s", libraries, others) : libraries,
               1);
    execvp(program->words[0], program->words);
}

/* The terminal signals the program itself, and so does a program that signals its own group. */
static bool is_for_the_program(const siginfo_t *signal, pid_t program)
{
    if (signal->si_code == SI_KERNEL)
        return signal->si_signo == SIGALRM || (signal->si_signo == SIGHUP && getsid(0) == getpid());
    return signal->si_pid != program;
}

/* The program stands still while its memory is copied, which takes a noticeable time by then. */
static void show_captures(const gt_profile *profile, uint64_t *shown_gib)
{
    uint64_t gib = profile->captured_bytes >> 30;
    if (gib > *shown_gib)
        cli_say("captured %.1f GiB of launches in %.1f s",
                (double)profile->captured_bytes / (1 << 30), (double)profile->capturing_us / 1e6);
    *shown_gib = gib > *shown_gib ? gib : *shown_gib;
}

static void wait_for(pid_t program, const gt_profile *profile, const sigset_t *signals,
                     cli_program_end *end)
{
    bool captures = profile && gt_run_tunes(profile->mode);
    for (uint64_t shown_gib = 0; waitpid(program, &end->status, WNOHANG) == 0;) {
        siginfo_t signal;
        if (captures)
            show_captures(profile, &shown_gib);
        if (sigtimedwait(signals, &signal, captures ? &(struct timespec){.tv_sec = 1} : NULL) < 0 ||
            signal.si_signo == SIGCHLD)
            continue;
        end->was_told_to_end |= signal.si_signo == SIGTERM || signal.si_signo == SIGHUP;
        end->was_interrupted |= signal.si_signo == SIGINT;
        if (is_for_the_program(&signal, program))
            kill(program, signal.si_signo);
    }
}

/* Returns 0, or the error with which the program failed to start. */
static int start(const cli_program *given, const char *libraries, int input, const sigset_t *mask,
                 const struct sigaction *on_child, pid_t *program)
{
    int report[2], error = 0;
    pid_t parent = getpid();
    if (pipe2(report, O_CLOEXEC) != 0)
        return errno;
    if ((*program = fork()) == 0) {
        /* SIGKILL cannot be passed on. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigaction(SIGCHLD, on_child, NULL);
        sigprocmask(SIG_SETMASK, mask, NULL);
        if (getppid() == parent)
            execute(given, libraries, input);
        error = errno;
        _exit(write(report[1], &error, sizeof error) < 0);
    }
    error = *program < 0 ? errno : 0;
    close(report[1]);
    if (!error && read(report[0], &error, sizeof error) > 0)
        waitpid(*program, NULL, 0);
    close(report[0]);
    return error;
}

cli_program_end cli_run_program(const cli_program *given, const gt_run_folder *folder,
                                gt_answers *answers)
{
    /* Job control stops and continues both processes by itself. */
    static const int kept[] = {SIGTSTP, SIGTTIN, SIGTTOU};
    sigset_t signals, mask;
    sigfillset(&signals);
    for (size_t i = 0; i < GT_COUNT(kept); i++)
        sigdelset(&signals, kept[i]);
    struct sigaction on_child;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    sigprocmask(SIG_BLOCK, &signals, &mask);

    pid_t program = 0;
    int input = STDIN_FILENO, error = given->input ? cli_input_begin(given->input, &input) : 0;
    bool has_input = given->input && !error;
    if (!error)
        error = start(given, folder ? folder->path : NULL, input, &mask, &on_child, &program);
    cli_program_end end = {.has_started = !error};
    if (error) {
        cli_say("cannot run '%s': %s", given->words[0], strerror(error));
        end.status = W_EXITCODE(error == ENOENT ? NOT_FOUND : CANNOT_EXECUTE, 0);
    } else {
        gt_answers_start(answers);
        wait_for(program, folder ? folder->profile : NULL, &signals, &end);
    }
    if (has_input)
        cli_input_end(given->input);
    catch_endings();
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return end;
}

int cli_end_like(const cli_program_end *end)
{
    if (WIFEXITED(end->status))
        return WEXITSTATUS(end->status);
    int number = WTERMSIG(end->status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    /* A core file of this process would replace the program's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return BY_SIGNAL + number;
}
