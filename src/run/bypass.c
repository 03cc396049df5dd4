#include "run/bypass.h"

#include "base/span.h"
#include "compile/memory.h"
#include "gpu/driver.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_PROCESSES = 1024 };

static const char *driver_of(gt_heap *heap, const gt_run_folder *folder)
{
    return gt_must_format(heap, "%s/" GT_DRIVER_ALIAS, folder->path);
}

bool gt_can_preload(const gt_run_folder *folder, const gt_rpath *rpath)
{
    gt_heap heap = {0};
    bool can = rpath->driver && !rpath->needs_asan &&
               gt_is_same_file(rpath->driver, driver_of(&heap, folder));
    gt_heap_free(&heap);
    return can;
}

const char *gt_explain_rpath(gt_heap *heap, const gt_run_folder *folder, const gt_rpath *rpath)
{
    const char *remedy = !gt_is_same_file(rpath->driver, driver_of(heap, folder))
                             ? "gridtune uses another, so put that folder first in LD_LIBRARY_PATH"
                         : rpath->needs_asan
                             ? "link it with -Wl,--enable-new-dtags"
                             : "name the program in gridtune's own command, or link it with "
                               "-Wl,--enable-new-dtags";
    return gt_must_format(heap, "the DT_RPATH of %s leads straight to the driver %s; %s",
                          rpath->file, rpath->driver, remedy);
}

/* A file of /proc, which has no size, cut at each `end`. NULL follows the last piece. */
static char **read_pieces(gt_heap *heap, const char *path, char end)
{
    FILE *file = fopen(path, "re");
    char **pieces = NULL, *line = NULL;
    size_t count = 0, room = 0;
    for (ssize_t length; file && (length = getdelim(&line, &room, end, file)) > 0; count++) {
        pieces = gt_must_grow(heap, pieces, count, sizeof *pieces);
        pieces[count] = gt_must_copy(heap, line, (size_t)length - (line[length - 1] == end));
    }
    free(line);
    if (file)
        fclose(file);
    pieces = gt_must_grow(heap, pieces, count, sizeof *pieces);
    pieces[count] = NULL;
    return pieces;
}

/* The driver's file, unless the folder's library is mapped too. */
static const char *bare_driver_in(gt_heap *heap, const gt_run_folder *folder, char **maps)
{
    const char *own = gt_must_format(heap, "/%s/", basename(folder->own.path)), *driver = NULL;
    for (; *maps; maps++) {
        if (strstr(*maps, own))
            return NULL;
        if (strstr(*maps, "/libcuda.so"))
            driver = strchr(*maps, '/');
    }
    return driver;
}

static bool starts_with_folder(gt_heap *heap, const gt_run_folder *folder, pid_t process)
{
    const char *start = gt_must_format(heap, "LD_LIBRARY_PATH=%s", folder->path);
    char **variable = read_pieces(heap, gt_must_format(heap, "/proc/%d/environ", process), '\0');
    while (*variable && !gt_span_starts(gt_span_of(*variable), start))
        variable++;
    return *variable != NULL;
}

static const char *explain(gt_heap *heap, const gt_run_folder *folder, pid_t process, char **maps,
                           const char *driver)
{
    for (; *maps; maps++) {
        const char *path = strstr(*maps, " r-xp ") ? strchr(*maps, '/') : NULL;
        gt_rpath rpath = path ? gt_rpath_of(heap, path) : (gt_rpath){0};
        if (rpath.driver)
            return gt_explain_rpath(heap, folder, &rpath);
    }
    char **name = read_pieces(heap, gt_must_format(heap, "/proc/%d/comm", process), '\n');
    return gt_must_format(
        heap, "%s loaded the driver %s %s", *name ? *name : "a process", driver,
        starts_with_folder(heap, folder, process)
            ? "by its path; load it as \"libcuda.so.1\""
            : "with another LD_LIBRARY_PATH; keep gridtune's folder first in that, or set it "
              "before gridtune starts");
}

static size_t add_children(gt_heap *heap, pid_t parent, pid_t *processes, size_t count)
{
    glob_t lists = {0};
    glob(gt_must_format(heap, "/proc/%d/task/*/children", parent), GLOB_NOSORT, NULL, &lists);
    for (size_t i = 0; i < lists.gl_pathc; i++)
        for (char **child = read_pieces(heap, lists.gl_pathv[i], ' ');
             *child && count < MOST_PROCESSES; child++)
            processes[count++] = (pid_t)strtol(*child, NULL, 10);
    globfree(&lists);
    return count;
}

const char *gt_find_bypass(gt_heap *heap, const gt_run_folder *folder, pid_t process)
{
    pid_t processes[MOST_PROCESSES] = {process};
    const char *cause = NULL;
    for (size_t i = 0, count = 1; i < count && !cause; i++) {
        gt_heap own = {0};
        char **maps = read_pieces(&own, gt_must_format(&own, "/proc/%d/maps", processes[i]), '\n');
        const char *driver = bare_driver_in(&own, folder, maps);
        if (driver)
            cause = gt_must_format(heap, "%s", explain(&own, folder, processes[i], maps, driver));
        count = add_children(&own, processes[i], processes, count);
        gt_heap_free(&own);
    }
    return cause;
}
