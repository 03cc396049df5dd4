#include "run/rpath.h"

#include "binary/elf_file.h"
#include "compile/memory.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FILES = 512, MOST_WORDS = 64 };

typedef struct needed_file {
    const char *name, *path; /* the path is NULL for a library of the system */
} needed_file;

typedef struct walk {
    gt_heap *heap;
    gt_rpath found;
    needed_file files[MOST_FILES]; /* the first is the program */
    size_t file_count;
    const char *inherited; /* the program's DT_RPATH, or NULL */
} walk;

typedef struct dynamic_part {
    gt_span entries, strings;
} dynamic_part;

bool gt_is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* The text of the next entry with this tag, or NULL. */
static const char *next_text(gt_heap *heap, dynamic_part part, int64_t tag, size_t *at)
{
    for (Elf64_Dyn entry; gt_span_read(part.entries, (*at)++ * sizeof entry, &entry, sizeof entry);)
        if (entry.d_tag == tag && entry.d_un.d_val < part.strings.size) {
            gt_span text = gt_span_after(part.strings, entry.d_un.d_val);
            return gt_must_copy(heap, text.data, strnlen(text.data, text.size));
        }
    return NULL;
}

/* A list of folders with $ORIGIN filled in, or NULL. */
static const char *folders_of(gt_heap *heap, dynamic_part part, int64_t tag, const char *path)
{
    const char *rest = next_text(heap, part, tag, &(size_t){0}), *done = "";
    const char *origin = dirname(gt_must_format(heap, "%s", path));
    for (const char *sign; rest && (sign = strchr(rest, '$'));) {
        size_t length = gt_span_starts(gt_span_of(sign), "$ORIGIN")     ? strlen("$ORIGIN")
                        : gt_span_starts(gt_span_of(sign), "${ORIGIN}") ? strlen("${ORIGIN}")
                                                                        : 0;
        done =
            gt_must_format(heap, "%s%.*s%s", done, (int)(sign - rest), rest, length ? origin : "$");
        rest = sign + (length ? length : 1);
    }
    return rest ? gt_must_format(heap, "%s%s", done, rest) : NULL;
}

static const char *search(gt_heap *heap, const char *folders, const char *name, int mode)
{
    for (size_t length; folders && *folders; folders += length + (folders[length] == ':')) {
        char path[PATH_MAX];
        length = strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s%s%s", (int)length, folders, length ? "/" : "", name);
        if (access(path, mode) == 0)
            return gt_must_format(heap, "%s", path);
    }
    return NULL;
}

/* As with the loader, a name is looked for only once. */
static void add_library(walk *state, const char *name, const char *const *lists, size_t count)
{
    for (size_t i = 0; i < state->file_count; i++)
        if (strcmp(state->files[i].name, name) == 0)
            return;
    const char *path = strchr(name, '/') ? name : NULL;
    for (size_t i = 0; !path && i < count; i++)
        path = search(state->heap, lists[i], name, R_OK);
    if (state->file_count < MOST_FILES)
        state->files[state->file_count++] = (needed_file){name, path};
}

static void read_dynamic_part(walk *state, const char *path, dynamic_part part)
{
    gt_heap *heap = state->heap;
    const char *runpath = folders_of(heap, part, DT_RUNPATH, path);
    const char *rpath = runpath ? NULL : folders_of(heap, part, DT_RPATH, path);
    const char *driver = search(heap, rpath, "libcuda.so.1", R_OK);
    if (driver && !state->found.driver) {
        state->found.file = path;
        state->found.driver = driver;
    }
    if (path == state->files[0].path)
        state->inherited = rpath;
    const char *lists[] = {rpath, runpath ? NULL : state->inherited, getenv("LD_LIBRARY_PATH"),
                           runpath};
    size_t at = 0;
    for (const char *name; (name = next_text(heap, part, DT_NEEDED, &at));) {
        add_library(state, name, lists, GT_COUNT(lists));
        state->found.needs_asan |= strstr(name, "libasan") || strstr(name, "_rt.asan");
    }
}

static void read_file(walk *state, const char *path)
{
    gt_span file;
    gt_elf elf;
    if (!gt_map_file(path, &file))
        return;
    if (gt_elf_open(file, &elf))
        read_dynamic_part(state, path,
                          (dynamic_part){gt_elf_section_named(&elf, ".dynamic").bytes,
                                         gt_elf_section_named(&elf, ".dynstr").bytes});
    gt_unmap_file(file);
}

gt_rpath gt_rpath_of(gt_heap *heap, const char *path)
{
    /* A program's $ORIGIN is where its links lead. */
    char resolved[PATH_MAX];
    walk state = {.heap = heap};
    if (realpath(path, resolved))
        state.files[state.file_count++] = (needed_file){path, gt_must_format(heap, "%s", resolved)};
    for (size_t i = 0; i < state.file_count; i++)
        if (state.files[i].path)
            read_file(&state, state.files[i].path);
    return state.found;
}

gt_rpath gt_rpath_in_command(gt_heap *heap, char *const *words)
{
    gt_rpath first = {0};
    bool needs_asan = false;
    for (size_t i = 0; i < MOST_WORDS && words[i]; i++) {
        const char *path =
            strchr(words[i], '/') ? NULL : search(heap, getenv("PATH"), words[i], X_OK);
        path = path ? path : words[i];
        gt_rpath found = access(path, X_OK) == 0 ? gt_rpath_of(heap, path) : (gt_rpath){0};
        needs_asan |= found.needs_asan;
        first = first.driver ? first : found;
    }
    first.needs_asan = needs_asan;
    return first;
}
