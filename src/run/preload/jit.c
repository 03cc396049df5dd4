/* A file is named after a cubin's key. It has a checksum, then ptxas's options, a NUL and the PTX.
 */
#include "run/preload/jit.h"

#include "base/hash.h"
#include "base/size_limit.h"
#include "binary/jit_image.h"
#include "compile/files.h"
#include "run/preload/process.h"
#include "run/preload/real.h"
#include "run/preload/start.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "jit-"

enum { KEPT_FOR_S = 30 * 24 * 60 * 60 };

typedef struct known_ptx {
    const char *text, *options;
} known_ptx;

/* The run's own folder is for when nothing can be written beside the cache. */
typedef enum place { BESIDE_THE_CACHE, IN_THE_RUN, PLACES } place;

static bool is_needed(void)
{
    return gt_process.profile && gt_process.profile->mode != GT_RUN_CACHED;
}

static const char *folder_of(gt_heap *heap, place where)
{
    const char *cache = gt_process.profile->cache;
    return where == IN_THE_RUN || strcmp(cache, GRIDTUNE_NO_CACHE) == 0
               ? gt_process.folder
               : gt_heap_format(heap, "%s-ptx", cache);
}

static char *path_of(gt_heap *heap, const char *folder, uint64_t key)
{
    return folder ? gt_heap_format(heap, "%s/" PREFIX "%016" PRIx64, folder, key) : NULL;
}

static uint64_t checksum_of(known_ptx ptx, uint64_t key)
{
    return gt_hash(ptx.text, strlen(ptx.text), gt_hash(ptx.options, strlen(ptx.options), key));
}

static bool read_from(gt_heap *heap, const char *path, uint64_t key, known_ptx *ptx)
{
    char *bytes;
    size_t size;
    uint64_t checksum;
    if (!path || gt_read_file(heap, path, &bytes, &size) != GRIDTUNE_OK ||
        !gt_span_read((gt_span){bytes, size}, 0, &checksum, sizeof checksum))
        return false;
    ptx->options = bytes + sizeof checksum;
    ptx->text = strchr(ptx->options, '\0') + 1;
    if (ptx->text > bytes + size || checksum_of(*ptx, key) != checksum)
        return false;
    utimensat(AT_FDCWD, path, NULL, 0);
    return true;
}

static bool find(gt_heap *heap, const gt_elf *cubin, uint64_t key, known_ptx *ptx)
{
    for (place where = 0; key && where < PLACES; where++)
        if (read_from(heap, path_of(heap, folder_of(heap, where), key), key, ptx))
            return true;
    *ptx = (known_ptx){gt_bare_cubin_ptx(heap, cubin), ""};
    return ptx->text != NULL;
}

static void remove_unused(const char *folder)
{
    static atomic_flag is_done = ATOMIC_FLAG_INIT;
    DIR *list = atomic_flag_test_and_set(&is_done) ? NULL : opendir(folder);
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        struct stat about;
        if (gt_span_starts(gt_span_of(entry->d_name), PREFIX) &&
            fstatat(dirfd(list), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) == 0 &&
            about.st_mtime < time(NULL) - KEPT_FOR_S)
            unlinkat(dirfd(list), entry->d_name, 0);
    }
    if (list)
        closedir(list);
}

static bool write_all(int file, uint64_t key, known_ptx ptx)
{
    uint64_t checksum = checksum_of(ptx, key);
    gt_writing writing = gt_begin_writing();
    bool is_whole = write(file, &checksum, sizeof checksum) == sizeof checksum &&
                    dprintf(file, "%s%c%s", ptx.options, 0, ptx.text) > 0;
    gt_end_writing(&writing);
    return close(file) == 0 && is_whole;
}

/* Other processes may be reading it, or writing the same. */
static bool write_to(gt_heap *heap, const char *folder, uint64_t key, known_ptx ptx)
{
    const char *path = path_of(heap, folder, key);
    char *draft = path ? gt_heap_format(heap, "%s-XXXXXX", path) : NULL;
    if (!draft)
        return false;
    if (folder != gt_process.folder && mkdir(folder, 0700) != 0)
        remove_unused(folder);
    int file = mkostemp(draft, O_CLOEXEC);
    bool is_kept = file >= 0 && write_all(file, key, ptx) && rename(draft, path) == 0;
    if (file >= 0 && !is_kept)
        unlink(draft);
    return is_kept;
}

gt_span gt_jit_complete(gt_heap *heap, gt_span image)
{
    gt_elf cubin;
    known_ptx ptx;
    if (!is_needed() || !gt_bare_cubin_open(image, &cubin) ||
        !find(heap, &cubin, gt_bare_cubin_key(&cubin), &ptx))
        return image;
    gt_span joined = gt_bare_cubin_join(heap, &cubin, ptx.text, ptx.options);
    return joined.data ? joined : image;
}

/* 0 if its PTX would be of no use. A program may compile before it has called the driver. */
static uint64_t key_of(gt_span image, gt_elf *cubin)
{
    gt_real_load();
    return gt_process_start() && is_needed() && gt_bare_cubin_open(image, cubin)
               ? gt_bare_cubin_key(cubin)
               : 0;
}

bool gridtune_run_lacks_ptx(const char *image, size_t size)
{
    gt_heap heap = {0};
    gt_elf cubin;
    known_ptx ptx;
    uint64_t key = key_of((gt_span){image, size}, &cubin);
    bool lacks = key && !find(&heap, &cubin, key, &ptx);
    gt_heap_free(&heap);
    return lacks;
}

void gridtune_run_add_ptx(const char *image, size_t size, const char *ptx, const char *options)
{
    gt_heap heap = {0};
    gt_elf cubin;
    uint64_t key = key_of((gt_span){image, size}, &cubin);
    for (place where = 0; key && where < PLACES; where++)
        if (write_to(&heap, folder_of(&heap, where), key, (known_ptx){ptx, options}))
            break;
    gt_heap_free(&heap);
}
