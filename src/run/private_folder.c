#include "run/private_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNIQUE "XXXXXX"
#define AS_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

enum { MOST_HELD_FILES = 256, MOST_PASSES = 100 };

/* Returns how many files it removed. Freeing a large one takes long, so they are held open until
 * all their names are gone. */
static size_t remove_files(int folder)
{
    int held[MOST_HELD_FILES], reading = openat(folder, ".", AS_FOLDER);
    size_t held_count = 0, removed = 0;
    DIR *list = reading < 0 ? NULL : fdopendir(reading);
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        if (held_count < MOST_HELD_FILES &&
            (held[held_count] = openat(folder, entry->d_name, O_PATH | O_NOFOLLOW)) >= 0)
            held_count++;
        removed += unlinkat(folder, entry->d_name, 0) == 0;
    }
    while (held_count)
        close(held[--held_count]);
    if (list)
        closedir(list);
    else if (reading >= 0)
        close(reading);
    return removed;
}

/* A child of the program may outlive it, and still be adding files. */
static void remove_folder(const gt_private_folder *folder)
{
    for (int pass = 0; pass < MOST_PASSES && rmdir(folder->path) != 0 && errno != ENOENT; pass++)
        remove_files(folder->descriptor);
}

/* Those whose cleaner was killed too, as a batch system does. An empty one may be about to be
 * locked. */
static void remove_abandoned(gt_private_folder own)
{
    const char *name = strrchr(own.path, '/') + 1;
    size_t shared = strlen(name) - strlen(UNIQUE);
    DIR *list = opendir(dirname(own.path));
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        if (strncmp(entry->d_name, name, shared) != 0)
            continue;
        struct stat about;
        int other = openat(dirfd(list), entry->d_name, AS_FOLDER);
        if (other < 0)
            continue;
        if (fstat(other, &about) == 0 && about.st_uid == geteuid() &&
            flock(other, LOCK_EX | LOCK_NB) == 0 && remove_files(other))
            unlinkat(dirfd(list), entry->d_name, AT_REMOVEDIR);
        close(other);
    }
    if (list)
        closedir(list);
}

/* Under a name of its own, so that what ends gridtune by name leaves it to finish. */
static _Noreturn void be_cleaner(const gt_private_folder *folder, int lifeline)
{
    prctl(PR_SET_NAME, "capture-cleaner");
    remove_abandoned(*folder);
    if (read(lifeline, &(char){0}, 1) == 0)
        remove_folder(folder);
    _exit(0);
}

/* It is deaf to signals, and outside the process group, to which SIGKILL often goes. */
static bool start_cleaner(gt_private_folder *folder)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask);
    if ((folder->cleaner = fork()) == 0) {
        close(ends[1]);
        be_cleaner(folder, ends[0]);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    close(ends[0]);
    folder->lifeline = ends[1];
    return folder->cleaner > 0 && setpgid(folder->cleaner, folder->cleaner) == 0;
}

/* A lock on a folder holds on one machine only, so a name tells which boot of which machine made
 * it. Where that is unknown, no other folder has a name like it. */
static unsigned boot_number(void)
{
    char digits[9] = "";
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    bool is_known = file >= 0 && read(file, digits, sizeof digits - 1) > 0;
    if (file >= 0)
        close(file);
    return is_known ? (unsigned)strtoul(digits, NULL, 16) : (unsigned)getpid();
}

static bool make_folder(const char *parent, char path[PATH_MAX])
{
    char whole[PATH_MAX];
    if (!realpath(parent, whole))
        return false;
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%s/gridtune-%08x-" UNIQUE, whole, boot_number()) < PATH_MAX &&
           mkdtemp(path);
}

gridtune_status gt_private_folder_open(gt_private_folder *folder)
{
    const char *parent = secure_getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    *folder = (gt_private_folder){.descriptor = -1, .lifeline = -1};
    if (!make_folder(parent, folder->path))
        folder->path[0] = '\0';
    if (!folder->path[0] || (folder->descriptor = open(folder->path, AS_FOLDER)) < 0)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "cannot make a folder in %s: %s", parent,
                       strerror(errno));
    /* Where this fails, so does the attempt of any cleaner. */
    flock(folder->descriptor, LOCK_EX);
    if (!start_cleaner(folder))
        return gt_fail(GRIDTUNE_ERROR_NO_ROOM, "cannot start a process: %s", strerror(errno));
    return GRIDTUNE_OK;
}

void gt_private_folder_close(gt_private_folder *folder)
{
    if (!folder->path[0])
        return;
    remove_folder(folder);
    /* It may still be reading a large TMPDIR, which the next run can do as well. */
    if (folder->cleaner > 0 && waitpid(folder->cleaner, NULL, WNOHANG) == 0 &&
        kill(folder->cleaner, SIGKILL) == 0)
        waitpid(folder->cleaner, NULL, 0);
    if (folder->lifeline >= 0)
        close(folder->lifeline);
    if (folder->descriptor >= 0)
        close(folder->descriptor);
    *folder = (gt_private_folder){0};
}
