#include "base/worker_image.h"

#include "base/size_limit.h"
#include "base/worker_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
        "gt_worker_program: .incbin \"gridtune-worker\"\n"
        "gt_worker_program_end:\n"
        ".popsection");
extern const __attribute__((visibility("hidden"))) char gt_worker_program[],
    gt_worker_program_end[];

enum { PROGRAM, SOCKET, CAPTURE, FILES };

/* Above those that the worker gets, so that handing one over cannot close another. */
static int high_copy(int file)
{
    return fcntl(file, F_DUPFD_CLOEXEC, GT_WORKER_CAPTURE + 1);
}

static int program_file(void)
{
    size_t size = (uintptr_t)gt_worker_program_end - (uintptr_t)gt_worker_program;
    int file = memfd_create("gridtune-worker", MFD_CLOEXEC);
    if (file < 0)
        return -1;
    gt_writing writing = gt_begin_writing();
    errno = EFBIG;
    int copy = write(file, gt_worker_program, size) == (ssize_t)size ? high_copy(file) : -1;
    gt_end_writing(&writing);
    close(file);
    return copy;
}

/* A library that is preloaded into the program, a profiler say, has no business in the worker. */
static char **environment_without_preload(void)
{
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    char **copy = calloc(count + 1, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++)
        if (strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            copy[kept++] = environ[i];
    return copy;
}

/* A kernel's printf must not end up in the program's output. */
static int spawn(const int files[FILES], char **environment, gt_child **child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, files[SOCKET], GT_WORKER_SOCKET);
    bool compiles = files[CAPTURE] == GT_NO_CAPTURE;
    if (!error && !compiles)
        error = posix_spawn_file_actions_adddup2(&actions, files[CAPTURE], GT_WORKER_CAPTURE);
    for (int standard = 0; standard <= STDERR_FILENO && !error; standard++)
        error = posix_spawn_file_actions_addopen(&actions, standard, "/dev/null", O_RDWR, 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", files[PROGRAM]);
    if (!error)
        error = gt_child_start(
            child, path, &actions,
            (char *[]){"gridtune-worker", compiles ? GT_WORKER_COMPILES : NULL, NULL}, environment);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static int spawn_with(int socket, int capture, gt_child **child)
{
    bool has_capture = capture != GT_NO_CAPTURE;
    int files[FILES] = {program_file(), high_copy(socket),
                        has_capture ? high_copy(capture) : GT_NO_CAPTURE};
    int error =
        files[PROGRAM] < 0 || files[SOCKET] < 0 || (has_capture && files[CAPTURE] < 0) ? errno : 0;
    char **environment = environment_without_preload();
    if (!error)
        error = environment ? spawn(files, environment, child) : ENOMEM;
    free(environment);
    for (int i = 0; i < FILES; i++)
        if (files[i] >= 0)
            close(files[i]);
    return error;
}

int gt_worker_spawn(int capture, gt_worker_process *process)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    gt_child *child = NULL;
    int error = spawn_with(ends[1], capture, &child);
    close(ends[1]);
    if (error)
        close(ends[0]);
    else
        *process = (gt_worker_process){child, ends[0]};
    return error;
}

int gt_worker_kill(gt_worker_process *process)
{
    if (!process->child)
        return 0;
    int status = gt_child_end(process->child);
    close(process->socket);
    process->child = NULL;
    return status;
}
