/* A write past `ulimit -f` sends the thread SIGXFSZ, which ends the program. Between these two
 * calls it only fails, with EFBIG. The limit holds for files in memory too. */
#ifndef GT_BASE_SIZE_LIMIT_H
#define GT_BASE_SIZE_LIMIT_H

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

typedef struct gt_writing {
    sigset_t signal, mask_before;
    bool was_pending; /* and so is the program's own */
} gt_writing;

static inline gt_writing gt_begin_writing(void)
{
    gt_writing writing;
    sigset_t pending;
    sigemptyset(&writing.signal);
    sigaddset(&writing.signal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &writing.signal, &writing.mask_before);
    writing.was_pending = sigpending(&pending) == 0 && sigismember(&pending, SIGXFSZ);
    return writing;
}

/* Keeps errno. */
static inline void gt_end_writing(const gt_writing *writing)
{
    int error = errno;
    if (!writing->was_pending)
        sigtimedwait(&writing->signal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &writing->mask_before, NULL);
    errno = error;
}

#endif
