#include "cli/run/program.h"

#include "cli/shared/cli.h"
#include "compile/memory.h"
#include "run/bypass.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, BY_SIGNAL = 128 }; /* as shells have them */

enum { LEAST_PAUSE_MS = 50 }; /* starting CUDA takes longer */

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

/* How the run's folder gets in front of the driver, or why it does not. */
typedef struct way_in {
    const gt_run_folder *folder; /* NULL if the program runs as it is */
    gt_heap heap;
    const char *preloaded, *bypass;
} way_in;

/* Preloading is kept for where it is needed, since every child process pays for it. */
static way_in find_way_in(const cli_program *program, const gt_run_folder *folder)
{
    way_in way = {.folder = folder};
    gt_rpath rpath = folder ? gt_rpath_in_command(&way.heap, program->words) : (gt_rpath){0};
    if (rpath.driver && gt_can_preload(folder, &rpath))
        way.preloaded = gt_must_format(&way.heap, "%s/libcuda.so.1", folder->path);
    else if (rpath.driver)
        way.bypass = gt_explain_rpath(&way.heap, folder, &rpath);
    return way;
}

static bool is_still_outside(const way_in *way)
{
    return way->folder && way->folder->profile->nearness == GT_NO_DRIVER_USED;
}

/* An empty entry in the list would mean the current folder. */
static void put_first(gt_heap *heap, const char *list, const char *entry)
{
    const char *others = getenv(list);
    setenv(list, others && *others ? gt_must_format(heap, "%s:%s", entry, others) : entry, 1);
}

static void execute(const cli_program *program, way_in *way, int input)
{
    int output = program->is_muted ? open("/dev/null", O_WRONLY | O_CLOEXEC) : STDOUT_FILENO;
    if ((input != STDIN_FILENO && dup2(input, STDIN_FILENO) < 0) ||
        (output != STDOUT_FILENO && (output < 0 || dup2(output, STDOUT_FILENO) < 0)))
        return;
    if (way->folder)
        put_first(&way->heap, "LD_LIBRARY_PATH", way->folder->path);
    /* Serving needs no PTX. */
    if (way->folder && way->folder->profile->mode != GT_RUN_CACHED)
        put_first(&way->heap, "PYTHONPATH", way->folder->path);
    if (way->preloaded)
        put_first(&way->heap, "LD_PRELOAD", way->preloaded);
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

/* Returns the pause before the next look, so that looking takes at most 2% of a core. */
static double look_for_bypass(way_in *way, pid_t program)
{
    clock_t start = clock();
    way->bypass = gt_find_bypass(&way->heap, way->folder, program);
    return fmax(LEAST_PAUSE_MS, 50 * 1000.0 * (double)(clock() - start) / CLOCKS_PER_SEC);
}

/* Returns false if the time has run out first. A negative time is no limit. */
static bool await_signal(const sigset_t *signals, double ms, siginfo_t *signal)
{
    struct timespec limit = {(time_t)(ms / 1000), (long)(fmod(ms, 1000) * 1e6)};
    return sigtimedwait(signals, signal, ms < 0 ? NULL : &limit) >= 0;
}

static void wait_for(pid_t program, way_in *way, const sigset_t *signals, cli_program_end *end)
{
    bool captures = way->folder && gt_run_tunes(way->folder->profile->mode);
    double pause_ms = LEAST_PAUSE_MS;
    for (uint64_t shown_gib = 0; waitpid(program, &end->status, WNOHANG) == 0;) {
        siginfo_t signal;
        if (captures)
            show_captures(way->folder->profile, &shown_gib);
        bool looks = is_still_outside(way) && !way->bypass;
        if (!await_signal(signals, looks ? pause_ms : captures ? 1000 : -1, &signal)) {
            if (looks && is_still_outside(way))
                pause_ms = look_for_bypass(way, program);
            continue;
        }
        if (signal.si_signo == SIGCHLD)
            continue;
        end->was_told_to_end |= signal.si_signo == SIGTERM || signal.si_signo == SIGHUP;
        end->was_interrupted |= signal.si_signo == SIGINT;
        if (is_for_the_program(&signal, program))
            kill(program, signal.si_signo);
    }
}

/* Returns 0, or the error with which the program failed to start. */
static int start(const cli_program *given, way_in *way, int input, const sigset_t *mask,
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
            execute(given, way, input);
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

    way_in way = find_way_in(given, folder);
    pid_t program = 0;
    int input = STDIN_FILENO, error = given->input ? cli_input_begin(given->input, &input) : 0;
    bool has_input = given->input && !error;
    if (!error)
        error = start(given, &way, input, &mask, &on_child, &program);
    cli_program_end end = {.has_started = !error};
    if (error) {
        cli_say("cannot run '%s': %s", given->words[0], strerror(error));
        end.status = W_EXITCODE(error == ENOENT ? NOT_FOUND : CANNOT_EXECUTE, 0);
    } else {
        gt_answers_start(answers);
        wait_for(program, &way, &signals, &end);
        if (way.bypass && is_still_outside(&way))
            cli_say("the program was not followed: %s", way.bypass);
    }
    gt_heap_free(&way.heap);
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
