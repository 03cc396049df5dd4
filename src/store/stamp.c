#include "store/stamp.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

gt_stamp gt_stamp_of_file(const char *path)
{
    gt_stamp stamp = {""};
    char whole[PATH_MAX];
    struct stat file;
    if (*path == '/' && realpath(path, whole) && stat(whole, &file) == 0)
        snprintf(stamp.text, sizeof stamp.text, "%lld:%lld.%09ld %s", (long long)file.st_size,
                 (long long)file.st_mtim.tv_sec, file.st_mtim.tv_nsec, whole);
    return stamp;
}

gt_stamp gt_stamp_of_loaded(const void *address)
{
    Dl_info info;
    const struct link_map *map;
    if (!dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP))
        return (gt_stamp){""};
    return gt_stamp_of_file(*map->l_name ? map->l_name : "/proc/self/exe");
}

const char *gt_stamp_path(const char *stamp)
{
    return strchrnul(stamp, '/');
}

bool gt_stamp_is_current(const char *stamp)
{
    return *stamp && strcmp(gt_stamp_of_file(gt_stamp_path(stamp)).text, stamp) == 0;
}
