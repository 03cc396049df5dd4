#include "cli/run/input.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

int cli_input_open(cli_input *input)
{
    *input = (cli_input){.start = lseek(STDIN_FILENO, 0, SEEK_CUR), .kept = -1};
    if (input->start < 0)
        input->kept = memfd_create("gridtune-input", MFD_CLOEXEC);
    return input->start < 0 && input->kept < 0 ? errno : 0;
}

/* False once the run is over. */
static bool await(const cli_input *input, int descriptor, short event)
{
    struct pollfd watched[] = {{descriptor, event, 0}, {input->is_over, POLLIN, 0}};
    return poll(watched, 2, -1) > 0 && !watched[1].revents;
}

static ssize_t read_at(cli_input *input, off_t at, char bytes[PIPE_BUF])
{
    ssize_t size = pread(input->kept, bytes, PIPE_BUF, at);
    if (size != 0 || input->has_ended || !await(input, STDIN_FILENO, POLLIN))
        return size;
    size = read(STDIN_FILENO, bytes, PIPE_BUF);
    input->has_ended = size <= 0;
    if (size > 0 && pwrite(input->kept, bytes, (size_t)size, at) != size)
        input->error = ENOSPC;
    return size;
}

static void *feed(void *user)
{
    cli_input *input = user;
    char bytes[PIPE_BUF];
    ssize_t size;
    for (off_t at = 0; (size = read_at(input, at, bytes)) > 0; at += size)
        if (!await(input, input->pipe[1], POLLOUT) ||
            write(input->pipe[1], bytes, (size_t)size) != size)
            break;
    close(input->pipe[1]);
    return NULL;
}

int cli_input_begin(cli_input *input, int *descriptor)
{
    *descriptor = STDIN_FILENO;
    if (input->start >= 0)
        return lseek(STDIN_FILENO, input->start, SEEK_SET) < 0 ? errno : 0;
    if (input->error)
        return input->error;
    if (pipe2(input->pipe, O_CLOEXEC) != 0)
        return errno;
    input->is_over = eventfd(0, EFD_CLOEXEC);
    int error = input->is_over < 0 ? errno : pthread_create(&input->feeder, NULL, feed, input);
    *descriptor = input->pipe[0];
    if (!error)
        return 0;
    close(input->pipe[0]);
    close(input->pipe[1]);
    if (input->is_over >= 0)
        close(input->is_over);
    return error;
}

void cli_input_end(cli_input *input)
{
    if (input->start >= 0)
        return;
    eventfd_write(input->is_over, 1);
    pthread_join(input->feeder, NULL);
    close(input->is_over);
    close(input->pipe[0]);
}

void cli_input_close(cli_input *input)
{
    if (input->kept >= 0)
        close(input->kept);
}
