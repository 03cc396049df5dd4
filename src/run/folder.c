#include "run/folder.h"

#include "base/span.h"
#include "gpu/driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n" #name "_end:\n.popsection"); \
    extern const __attribute__((visibility("hidden"))) char name[], name##_end[]
/* NOLINTEND(bugprone-macro-parentheses) */
#define EMBEDDED(name) ((gt_span){name, (uintptr_t)name##_end - (uintptr_t)(name)})

EMBED(gt_intercept_library, "gridtune-intercept.so");
EMBED(gt_python_start, "src/run/python/sitecustomize.py");
EMBED(gt_python_hooks, "src/run/python/_gridtune_jit.py");

static gt_run_path path_in(const gt_run_folder *folder, const char *name)
{
    gt_run_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder->path, name);
    return path;
}

static gridtune_status cannot_write(const gt_run_folder *folder)
{
    return gt_fail(GRIDTUNE_ERROR_NO_ROOM, "cannot write in %s: %s", folder->own.path,
                   strerror(errno));
}

/* The file that holds the driver's functions, even within another `gridtune run`. */
static gridtune_status find_driver(gt_run_path *path)
{
    cudaError_t error = gt_driver_load();
    if (error != cudaSuccess)
        return gt_fail(GRIDTUNE_ERROR_NO_GPU, "there is no driver for CUDA 12 or later");
    Dl_info driver;
    if (!dladdr(__extension__(void *) gt_driver.GetProcAddress, &driver) ||
        !realpath(driver.dli_fname, path->text))
        return gt_fail(GRIDTUNE_ERROR_NO_GPU, "cannot find the driver's file");
    return GRIDTUNE_OK;
}

/* Otherwise the program would fail to load the driver, or would look for it elsewhere. */
static gridtune_status name_for_loader(gt_run_folder *folder)
{
    const char *path = folder->own.path;
    char *name = folder->path;
    size_t room = sizeof folder->path;
    /* The loader splits its lists at the first three of these, and expands the last. */
    if (strpbrk(path, ":; $") || (size_t)snprintf(name, room, "%s", path) >= room)
        snprintf(name, room, "/proc/%d/fd/%d", (int)getpid(), folder->own.descriptor);
    struct statvfs disk;
    if (statvfs(name, &disk) != 0 || disk.f_flag & ST_NOEXEC)
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "no library can be loaded from %s; set TMPDIR to another folder", path);
    return GRIDTUNE_OK;
}

static bool write_file(const gt_run_folder *folder, const char *name, gt_span contents)
{
    FILE *file = fopen(path_in(folder, name).text, "we");
    bool is_written = file && fwrite(contents.data, 1, contents.size, file) == contents.size;
    return file && fclose(file) == 0 && is_written;
}

/* The last keeps Python from making a folder of that name, which would not be removed. */
static gridtune_status write_files(const gt_run_folder *folder)
{
    bool are_written = write_file(folder, "libcuda.so.1", EMBEDDED(gt_intercept_library)) &&
                       symlink("libcuda.so.1", path_in(folder, "libcuda.so").text) == 0 &&
                       write_file(folder, "sitecustomize.py", EMBEDDED(gt_python_start)) &&
                       write_file(folder, "_gridtune_jit.py", EMBEDDED(gt_python_hooks)) &&
                       write_file(folder, "__pycache__", gt_span_of(""));
    return are_written ? GRIDTUNE_OK : cannot_write(folder);
}

static gridtune_status map_profile(gt_run_folder *folder)
{
    int file = open(path_in(folder, GT_PROFILE_NAME).text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return cannot_write(folder);
    void *mapped = MAP_FAILED;
    if (ftruncate(file, sizeof(gt_profile)) == 0 &&
        !(errno = posix_fallocate(file, 0, offsetof(gt_profile, rows))))
        mapped = mmap(NULL, sizeof(gt_profile), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    gridtune_status status = mapped == MAP_FAILED ? cannot_write(folder) : GRIDTUNE_OK;
    folder->profile = mapped == MAP_FAILED ? NULL : mapped;
    close(file);
    return status;
}

gridtune_status gt_run_folder_open(gt_run_folder *folder)
{
    gt_run_path driver;
    GT_TRY(find_driver(&driver));
    GT_TRY(gt_private_folder_open(&folder->own));
    GT_TRY(name_for_loader(folder));
    if (symlink(driver.text, path_in(folder, GT_DRIVER_ALIAS).text) != 0)
        return cannot_write(folder);
    GT_TRY(write_files(folder));
    return map_profile(folder);
}

void gt_run_folder_close(gt_run_folder *folder)
{
    if (folder->profile)
        munmap(folder->profile, sizeof(gt_profile));
    folder->profile = NULL;
    /* First, so that a process that is still starting never finds it without the driver. */
    if (folder->path[0])
        unlink(path_in(folder, "libcuda.so.1").text);
    folder->path[0] = '\0';
    gt_private_folder_close(&folder->own);
}

uint64_t gt_run_folder_room(const gt_run_folder *folder)
{
    struct statvfs disk;
    return statvfs(folder->path, &disk) == 0 ? disk.f_bavail / 2 * disk.f_frsize : 0;
}
