#include "compile/files.h"

#include "base/size_limit.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_FILE = 1 << 30 };

gridtune_status gt_scratch_open(gt_scratch *scratch, bool is_for_nvcc)
{
    static const char name[] = "/gridtune-XXXXXX";
    const char *parent = secure_getenv("TMPDIR");
    if (!parent || *parent != '/' || (is_for_nvcc && strpbrk(parent, GT_SHELL_CHARACTERS ", ")) ||
        strlen(parent) + sizeof name > sizeof scratch->folder)
        parent = "/tmp";
    snprintf(scratch->folder, sizeof scratch->folder, "%s%s", parent, name);
    if (mkdtemp(scratch->folder))
        return GRIDTUNE_OK;
    scratch->folder[0] = '\0';
    return gt_fail(GRIDTUNE_ERROR_INVALID, "cannot make a folder in %s: %s", parent,
                   strerror(errno));
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    remove(path);
    return 0;
}

void gt_scratch_close(gt_scratch *scratch)
{
    if (scratch->folder[0])
        nftw(scratch->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    scratch->folder[0] = '\0';
}

const char *gt_scratch_path(gt_scratch *scratch, gt_heap *heap, const char *extension)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%u.%s", scratch->folder, ++scratch->files_made, extension);
    return gt_heap_string(heap, path);
}

gridtune_status gt_scratch_write(gt_scratch *scratch, gt_heap *heap, const char *extension,
                                 const char *text, const char **path)
{
    *path = gt_scratch_path(scratch, heap, extension);
    if (!*path)
        return gt_no_memory();
    gt_writing writing = gt_begin_writing();
    FILE *file = fopen(*path, "we");
    bool written = file && fputs(text, file) >= 0;
    written &= file && fclose(file) == 0;
    gt_end_writing(&writing);
    if (!written)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "cannot write %s: %s", *path, strerror(errno));
    return GRIDTUNE_OK;
}

static gridtune_status cannot_read(const char *path, const char *cause)
{
    return gt_fail(GRIDTUNE_ERROR_INVALID, "cannot read %s: %s", path, cause);
}

static gridtune_status read_whole(gt_heap *heap, const char *path, int file, char **text,
                                  size_t *size)
{
    struct stat info;
    if (fstat(file, &info) != 0)
        return cannot_read(path, strerror(errno));
    if (!S_ISREG(info.st_mode))
        return cannot_read(path, "it is not a regular file");
    if (info.st_size > LARGEST_FILE)
        return cannot_read(path, "it is larger than 1 GiB");
    char *bytes = gt_heap_array(heap, (size_t)info.st_size + 1, 1);
    if (!bytes)
        return gt_no_memory();
    ssize_t length = read(file, bytes, (size_t)info.st_size);
    if (length < 0)
        return cannot_read(path, strerror(errno));
    *text = bytes;
    if (size)
        *size = (size_t)length;
    return GRIDTUNE_OK;
}

gridtune_status gt_read_file(gt_heap *heap, const char *path, char **text, size_t *size)
{
    *text = "";
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return cannot_read(path, strerror(errno));
    gridtune_status status = read_whole(heap, path, file, text, size);
    close(file);
    return status;
}
