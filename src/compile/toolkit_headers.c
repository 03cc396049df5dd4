#include "compile/toolkit_headers.h"

#include "compile/includes.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COPY "__gridtune_value_of_"
#define INSIDE "__gridtune_in_toolkit"

typedef struct included {
    struct included *next;
    const char *name;
    const char *path; /* NULL unless it is always the toolkit's */
} included;

typedef struct search {
    gt_heap *heap;
    const gt_nvrtc_input *input;
    const gt_nvrtc *nvrtc;
    const gt_parameters *parameters;
    uint32_t left_alone; /* a bit for each parameter */
    included *found;
    size_t count;
} search;

static bool resolve(const char *folder, const char *name, char resolved[PATH_MAX])
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return realpath(path, resolved);
}

static bool is_toolkit(const char *folder)
{
    char path[PATH_MAX];
    return resolve(folder, "cuda_runtime.h", path) || resolve(folder, "cuda/std", path);
}

/* The program's folders come first, and may be a toolkit too. */
static bool find_in_toolkit(const search *state, const char *name, char path[PATH_MAX])
{
    for (size_t i = 0; i < state->input->header_count; i++)
        if (strcmp(state->input->header_names[i], name) == 0)
            return false;
    for (size_t i = 0; i < state->input->option_count; i++) {
        const char *folder = gt_include_folder(state->input, i);
        if (folder && resolve(folder, name, path))
            return is_toolkit(folder);
    }
    for (size_t i = 0; i < state->nvrtc->option_count; i++) {
        const char *option = state->nvrtc->options[i];
        if (strncmp(option, "-I", 2) == 0 && resolve(option + 2, name, path))
            return true;
    }
    return false;
}

static gridtune_status note_name(void *user, const char *folder, const char *name)
{
    search *state = user;
    char path[PATH_MAX];
    included *known = state->found;
    while (known && strcmp(known->name, name) != 0)
        known = known->next;
    if (!known) {
        bool is_found = *name != '/' && find_in_toolkit(state, name, path) && !strchr(path, '"');
        included added = {state->found, gt_heap_string(state->heap, name),
                          is_found ? gt_heap_string(state->heap, path) : NULL};
        if (!added.name || (is_found && !added.path) ||
            !(known = gt_heap_copy(state->heap, &added, 1, sizeof added)))
            return gt_no_memory();
        state->found = known;
        state->count++;
    }
    if (known->path && resolve(folder, name, path) && strcmp(path, known->path) != 0)
        known->path = NULL;
    return GRIDTUNE_OK;
}

/* Macros of these kinds are how a program configures the headers. */
static bool is_for_toolkit(const char *name)
{
    static const char *const starts[] = {"_",       "CCCL_",      "CUB_",   "CUDA",      "CURAND",
                                         "THRUST_", "LIBCUDACXX", "NDEBUG", "QUALIFIERS"};
    for (size_t i = 0; i < GT_COUNT(starts); i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

/* NVRTC has no push_macro, so a hidden macro gets its value back from a copy. That would undo what
 * a program has done to it. */
static void note_text(void *user, const char *text)
{
    search *state = user;
    for (const char *at = text; (at = strstr(at, "undef"));) {
        at += strlen("undef");
        at += strspn(at, " \t");
        const gt_parameter_values *parameter =
            gt_parameter_named(state->parameters, at, strcspn(at, " \t\r\n/"));
        if (parameter)
            state->left_alone |= 1U << (parameter - state->parameters->items);
    }
}

/* Template arguments have no copy. */
static void put_each(const search *state, bool restores, gt_text *text)
{
    for (size_t i = 0; i < state->parameters->count; i++) {
        const char *name = state->parameters->items[i].name;
        if (state->left_alone >> i & 1 || is_for_toolkit(name))
            continue;
        gt_text_add(text, "#ifdef " COPY "%s\n#undef %s\n", name, name);
        if (restores)
            gt_text_add(text, "#define %s " COPY "%s\n", name, name);
        gt_text_put(text, "#endif\n");
    }
}

/* The toolkit's headers include each other, through their shields. */
static const char *shield_of(const search *state, const char *path)
{
    gt_text text = gt_text_on(state->heap);
    gt_text_add(&text, "#ifdef " INSIDE "\n#include \"%s\"\n#else\n#define " INSIDE "\n", path);
    put_each(state, false, &text);
    gt_text_add(&text, "#include \"%s\"\n", path);
    put_each(state, true, &text);
    gt_text_put(&text, "#undef " INSIDE "\n#endif\n");
    return gt_text_whole(&text);
}

void gt_write_macro_copies(const gt_parameters *parameters, const gt_places *places,
                           uint32_t template_arguments, gt_text *text)
{
    for (size_t i = 0; i < parameters->count; i++)
        if (!(template_arguments >> i & 1))
            gt_text_add(text, "#define " COPY "%s %s\n", parameters->items[i].name,
                        gt_value_text(parameters, places, i));
}

gridtune_status gt_shield_toolkit_headers(gt_heap *heap, gt_nvrtc_input *input,
                                          const gt_nvrtc *nvrtc, const gt_parameters *parameters)
{
    search state = {heap, input, nvrtc, .parameters = parameters};
    GT_TRY(gt_visit_includes(input, &(gt_include_visitor){note_text, note_name, &state}));
    size_t count = input->header_count;
    const char **names = gt_heap_array(heap, count + state.count, sizeof *names),
               **texts = gt_heap_array(heap, count + state.count, sizeof *texts);
    if (!names || !texts)
        return gt_no_memory();
    input->header_names = memcpy(names, input->header_names, count * sizeof *names);
    input->header_texts = memcpy(texts, input->header_texts, count * sizeof *texts);
    for (const included *header = state.found; header; header = header->next) {
        if (!header->path)
            continue;
        if (!(texts[input->header_count] = shield_of(&state, header->path)))
            return gt_no_memory();
        names[input->header_count++] = header->name;
    }
    return GRIDTUNE_OK;
}
