#include "compile/includes.h"

#include "base/hash.h"
#include "base/span.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct found_file {
    struct found_file *next;
    dev_t device;
    ino_t inode;
    const char *path;
} found_file;

typedef struct hasher {
    gt_heap heap;
    const gt_nvrtc_input *input;
    uint64_t hash;
    bool is_whole;
    found_file *files;                 /* in the order in which they were found */
    const gt_include_visitor *visitor; /* or NULL */
} hasher;

static void add_text(hasher *state, const char *text)
{
    state->hash = gt_hash(text, strlen(text) + 1, state->hash);
}

/* What follows either spelling of an option, in the same text or the next, or NULL. */
static const char *value_of(const gt_nvrtc_input *input, size_t index, const char *brief,
                            const char *full)
{
    const char *option = input->options[index];
    const char *name = strncmp(option, full, strlen(full)) == 0 ? full : brief;
    if (strncmp(option, name, strlen(name)) != 0)
        return NULL;
    const char *value = option + strlen(name) + strspn(option + strlen(name), "= ");
    return *value || index + 1 == input->option_count ? value : input->options[index + 1];
}

const char *gt_include_folder(const gt_nvrtc_input *input, size_t option)
{
    return value_of(input, option, "-I", "--include-path");
}

static gridtune_status note_file(hasher *state, const char *folder, size_t folder_length,
                                 const char *name, size_t length)
{
    char path[PATH_MAX];
    struct stat about;
    snprintf(path, sizeof path, "%.*s/%.*s", *name == '/' ? 0 : (int)folder_length, folder,
             (int)length, name);
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode))
        return GRIDTUNE_OK;
    found_file **last = &state->files;
    for (; *last; last = &(*last)->next)
        if ((*last)->device == about.st_dev && (*last)->inode == about.st_ino)
            return GRIDTUNE_OK;
    found_file file = {NULL, about.st_dev, about.st_ino, gt_heap_string(&state->heap, path)};
    *last = file.path ? gt_heap_copy(&state->heap, &file, 1, sizeof file) : NULL;
    return *last ? GRIDTUNE_OK : gt_no_memory();
}

/* `includer` is a path with a slash. */
static gridtune_status note_include(hasher *state, const char *includer, const char *name,
                                    size_t length)
{
    gt_span beside = {includer, (size_t)(strrchr(includer, '/') - includer)};
    if (state->visitor) {
        const char *folder = gt_span_string(&state->heap, beside),
                   *whole = gt_span_string(&state->heap, (gt_span){name, length});
        GT_TRY(folder && whole ? state->visitor->name(state->visitor->user, folder, whole)
                               : gt_no_memory());
    }
    GT_TRY(note_file(state, beside.data, beside.size, name, length));
    for (size_t i = 0; i < state->input->option_count; i++) {
        const char *folder = gt_include_folder(state->input, i);
        if (folder)
            GT_TRY(note_file(state, folder, strlen(folder), name, length));
    }
    return GRIDTUNE_OK;
}

static bool starts_line(const char *start, const char *at)
{
    while (at > start && (at[-1] == ' ' || at[-1] == '\t'))
        at--;
    return at == start || at[-1] == '\n';
}

static gridtune_status add_code(hasher *state, const char *path, const char *text)
{
    add_text(state, text);
    if (state->visitor)
        state->visitor->text(state->visitor->user, text);
    for (const char *at = text; (at = strchr(at, '#'));) {
        bool is_directive = starts_line(text, at);
        at += 1 + strspn(at + 1, " \t");
        if (strncmp(at, "include", strlen("include")) != 0)
            continue;
        const char *name = at + strlen("include") + strspn(at + strlen("include"), " \t");
        state->is_whole &= !is_directive || *name == '"' || *name == '<';
        at += strcspn(at, "\"<\n");
        if (*at == '"' || *at == '<')
            GT_TRY(note_include(state, path, at + 1, strcspn(at + 1, "\">\n")));
    }
    return GRIDTUNE_OK;
}

/* One that cannot be read is the compiler's to report. */
static gridtune_status add_file(hasher *state, const char *path)
{
    char *text = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOMEM ? gt_no_memory() : GRIDTUNE_OK;
    errno = 0;
    gridtune_status status = getdelim(&text, &capacity, '\0', file) > 0
                                 ? add_code(state, path, text)
                             : errno == ENOMEM ? gt_no_memory()
                                               : GRIDTUNE_OK;
    fclose(file);
    free(text);
    return status;
}

static gridtune_status add_all(hasher *state)
{
    const gt_nvrtc_input *input = state->input;
    GT_TRY(add_code(state, "./", input->text));
    for (size_t i = 0; i < input->header_count; i++) {
        add_text(state, input->header_names[i]);
        GT_TRY(add_code(state, "./", input->header_texts[i]));
    }
    for (size_t i = 0; i < input->option_count; i++) {
        add_text(state, input->options[i]);
        const char *name = value_of(input, i, "-include", "--pre-include");
        if (name)
            GT_TRY(note_include(state, "./", name, strlen(name)));
    }
    for (const found_file *file = state->files; file; file = file->next)
        GT_TRY(add_file(state, file->path));
    return GRIDTUNE_OK;
}

gridtune_status gt_hash_source(const gt_nvrtc_input *input, uint64_t *hash, bool *is_whole)
{
    hasher state = {.input = input, .hash = *hash, .is_whole = true};
    gridtune_status status = add_all(&state);
    gt_heap_free(&state.heap);
    *hash = state.hash;
    *is_whole = state.is_whole;
    return status;
}

gridtune_status gt_visit_includes(const gt_nvrtc_input *input, const gt_include_visitor *visitor)
{
    hasher state = {.input = input, .visitor = visitor};
    gridtune_status status = add_all(&state);
    gt_heap_free(&state.heap);
    return status;
}
