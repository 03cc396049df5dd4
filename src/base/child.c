/* A process that calls exec always signals its parent when it ends. So its parent is a keeper: a
 * clone of the calling thread that never calls exec, and ends with no signal. */
#include "base/child.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEEPER_STACK_BYTES = 128 << 10 };

/* By its other name, since ThreadSanitizer takes any call of clone for a fork. */
int bare_clone(int (*run)(void *), void *stack, int flags, void *user, ...) __asm__("__clone");

struct gt_child {
    _Alignas(16) char stack[KEEPER_STACK_BYTES];
    pid_t parent, keeper;   /* the second is 0 once it has been reaped */
    atomic_int is_starting; /* a futex, which the kernel clears if the keeper is killed */
    int error, status;

    /* Only while it is starting. */
    const char *path;
    const posix_spawn_file_actions_t *files;
    char *const *words, *const *environment;
};

static int spawn(const gt_child *child, pid_t *process)
{
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawn(process, child->path, child->files, &attributes, child->words,
                            child->environment);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* It has the calling thread's local storage, so once that thread goes on it makes bare system calls
 * only. All of its signals are blocked, and SIGTERM asks it to kill the child. */
__attribute__((no_sanitize("address", "thread"))) static int keep(void *user)
{
    gt_child *child = user;
    pid_t process = 0;
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    const uint64_t default_action[4] = {0};
    syscall(SYS_rt_sigaction, SIGCHLD, default_action, NULL, _NSIG / 8);
    setpgid(0, 0);
    prctl(PR_SET_NAME, "gridtune-keeper");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (syscall(SYS_getppid) != child->parent || (child->error = spawn(child, &process)))
        return 0;
    child->is_starting = false;
    syscall(SYS_futex, &child->is_starting, FUTEX_WAKE, 1, NULL, NULL, 0);
    while (syscall(SYS_wait4, process, &child->status, WNOHANG, NULL) == 0)
        if (syscall(SYS_rt_sigtimedwait, &awaited, NULL, NULL, _NSIG / 8) == SIGTERM)
            syscall(SYS_kill, -process, SIGKILL);
    return 0;
}

/* The keeper shares the memory and the descriptors, so that it copies nothing and holds none open.
 */
static int start_keeper(gt_child *child)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t keeper =
        bare_clone(keep, child->stack + sizeof child->stack,
                   CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_UNTRACED | CLONE_CHILD_CLEARTID, child,
                   NULL, NULL, &child->is_starting);
    int error = keeper < 0 ? errno : 0;
    while (!error && child->is_starting)
        syscall(SYS_futex, &child->is_starting, FUTEX_WAIT, true, NULL, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    child->keeper = error ? 0 : keeper;
    return error ? error : child->error;
}

int gt_child_start(gt_child **started, const char *path, const posix_spawn_file_actions_t *files,
                   char *const *words, char *const *environment)
{
    gt_child *child = *started = malloc(sizeof *child);
    if (!child)
        return ENOMEM;
    child->parent = getpid();
    child->is_starting = true;
    child->error = ECHILD;
    child->status = W_EXITCODE(0, SIGKILL);
    child->path = path;
    child->files = files;
    child->words = words;
    child->environment = environment;
    int error = start_keeper(child);
    if (error) {
        gt_child_end(child);
        *started = NULL;
    }
    return error;
}

/* In a fork of the process this fails, so the keeper counts as gone there and is left alone. */
bool gt_child_has_ended(gt_child *child)
{
    if (child->keeper && waitpid(child->keeper, NULL, WNOHANG | __WALL) != 0)
        child->keeper = 0;
    return !child->keeper;
}

int gt_child_end(gt_child *child)
{
    if (!gt_child_has_ended(child)) {
        kill(child->keeper, SIGTERM);
        while (waitpid(child->keeper, NULL, __WALL) < 0 && errno == EINTR)
            continue;
    }
    int status = child->status;
    free(child);
    return status;
}
