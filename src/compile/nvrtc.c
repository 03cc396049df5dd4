#include "compile/nvrtc.h"

#include "binary/mangled.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, OLDEST_MAJOR = 12, LONGEST_LOG = GT_MESSAGE_SIZE * 3 / 4 };

typedef struct nvrtc_program *program;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define CALLS(X)                                                                                   \
    X(int, Version, (int *major, int *minor))                                                      \
    X(const char *, GetErrorString, (int result))                                                  \
    X(int, CreateProgram,                                                                          \
      (program *, const char *text, const char *name, int header_count, const char *const *texts,  \
       const char *const *names))                                                                  \
    X(int, DestroyProgram, (program *))                                                            \
    X(int, AddNameExpression, (program, const char *expression))                                   \
    X(int, CompileProgram, (program, int option_count, const char *const *options))                \
    X(int, GetLoweredName, (program, const char *expression, const char **symbol))                 \
    X(int, GetCUBINSize, (program, size_t *))                                                      \
    X(int, GetCUBIN, (program, char *))                                                            \
    X(int, GetProgramLogSize, (program, size_t *))                                                 \
    X(int, GetProgramLog, (program, char *))

#define MEMBER(result, name, parameters) result(*name) parameters;
typedef struct gt_nvrtc_calls {
    CALLS(MEMBER)
} calls;
/* NOLINTEND(bugprone-macro-parentheses) */

/* It has threads and exit handlers of its own, so it is never unloaded. */
static void *open_file(const char *path, int flags)
{
    return dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE | flags);
}

/* One that the program has loaded comes first, as its other kernels are compiled with that. */
static void *open_usual(int newest_major)
{
    const char *home = secure_getenv("CUDA_HOME");
    home = home && *home ? home : "/usr/local/cuda";
    const struct {
        const char *home, *folder;
        int flags;
    } places[] = {{"", "", RTLD_NOLOAD}, {"", "", 0}, {home, "/lib64/", 0}, {home, "/lib/", 0}};
    void *library = NULL;
    for (size_t i = 0; i < GT_COUNT(places); i++) {
        for (int major = newest_major; !library && major >= OLDEST_MAJOR; major--) {
            char path[PATH_MAX];
            snprintf(path, sizeof path, "%s%slibnvrtc.so.%d", places[i].home, places[i].folder,
                     major);
            library = open_file(path, places[i].flags);
        }
    }
    return library;
}

static gridtune_status find_calls(void *library, calls *found)
{
#define ENTRY(result, name, parameters) {"nvrtc" #name, &found->name},
    const struct {
        const char *name;
        void *pointer;
    } entries[] = {CALLS(ENTRY)};
    for (size_t i = 0; i < GT_COUNT(entries); i++) {
        void *address = dlsym(library, entries[i].name);
        if (!address)
            return gt_fail(GRIDTUNE_ERROR_COMPILE, "NVRTC cannot be used: %s", dlerror());
        memcpy(entries[i].pointer, &address, sizeof address);
    }
    return GRIDTUNE_OK;
}

static gridtune_status add_folder(gt_heap *heap, gt_nvrtc *nvrtc, const char *library,
                                  const char *relative, const char *sign)
{
    char path[PATH_MAX], option[PATH_MAX + 2] = "-I";
    int length = (int)(strrchr(library, '/') - library);
    snprintf(path, sizeof path, "%.*s/%s/%s", length, library, relative, sign);
    if (access(path, F_OK) != 0)
        return GRIDTUNE_OK;
    snprintf(path, sizeof path, "%.*s/%s", length, library, relative);
    bool is_new = realpath(path, option + 2);
    for (size_t i = 0; i < nvrtc->option_count; i++)
        is_new = is_new && strcmp(nvrtc->options[i], option) != 0;
    if (is_new && !(nvrtc->options[nvrtc->option_count++] = gt_heap_string(heap, option)))
        return gt_no_memory();
    return GRIDTUNE_OK;
}

gridtune_status gt_nvrtc_find_headers(gt_heap *heap, gt_nvrtc *nvrtc)
{
    static const struct {
        const char *folder,
            *sign; /* from the library's real folder, and a file that it must have */
    } places[] = {{"../include", "."},
                  {"../include/cccl", "."}, /* from CUDA 13 */
                  /* pip has a folder for each package of CUDA 12. */
                  {"../../cuda_runtime/include", "."},
                  {"../../cuda_nvcc/include", "."},
                  {"../../cuda_cccl/include", "."},
                  {"../../curand/include", "."},
                  {"../../include", "cuda_fp16.h"}}; /* for /usr/lib/x86_64-linux-gnu */
    _Static_assert(GT_COUNT(places) + 2 <= GT_MOST_NVRTC_OPTIONS, "there is room for each");
    /* In a conda environment the library is a link into the toolkit. */
    char real[PATH_MAX];
    const char *library = realpath(nvrtc->path, real) ? real : nvrtc->path;
    for (size_t i = 0; i < GT_COUNT(places); i++)
        GT_TRY(add_folder(heap, nvrtc, library, places[i].folder, places[i].sign));
    return add_folder(heap, nvrtc, nvrtc->path, "../include", ".");
}

static gridtune_status describe(gt_heap *heap, void *library, gt_nvrtc *nvrtc)
{
    calls *found = gt_heap_array(heap, 1, sizeof *found);
    GT_TRY(found ? find_calls(library, found) : gt_no_memory());
    int major = 0, minor = 0;
    found->Version(&major, &minor);
    /* The folder is absolute, even if the library was opened by a relative path. */
    char folder[PATH_MAX] = "";
    struct link_map *map = NULL;
    dlinfo(library, RTLD_DI_ORIGIN, folder);
    dlinfo(library, RTLD_DI_LINKMAP, (void *)&map);
    /* NVRTC opens this by its bare name, which the dynamic linker may not find. */
    const char *builtins =
        gt_heap_format(heap, "%s/libnvrtc-builtins.so.%d.%d", folder, major, minor);
    if (!builtins)
        return gt_no_memory();
    open_file(builtins, 0);
    *nvrtc = (gt_nvrtc){.calls = found,
                        .path = gt_heap_format(heap, "%s/%s", folder, basename(map->l_name)),
                        .version = gt_heap_format(heap, "%d.%d", major, minor)};
    /* From 12.9 it would fill the driver's cache with builds that lost. */
    if (major * 1000 + minor * 10 >= 12090)
        nvrtc->options[nvrtc->option_count++] = "--no-cache";
    return nvrtc->path && nvrtc->version ? gt_nvrtc_find_headers(heap, nvrtc) : gt_no_memory();
}

gridtune_status gt_nvrtc_load(gt_heap *heap, int driver_version, gt_nvrtc *nvrtc)
{
    const char *named = secure_getenv("GRIDTUNE_NVRTC");
    int major = driver_version / 1000;
    void *library = named && *named ? open_file(named, 0) : open_usual(major);
    if (!library)
        return gt_fail(GRIDTUNE_ERROR_COMPILE,
                       "NVRTC cannot be loaded (%s); install libnvrtc.so.%d, or set GRIDTUNE_NVRTC "
                       "to its path",
                       dlerror(), major);
    return describe(heap, library, nvrtc);
}

gridtune_status gt_nvrtc_load_file(gt_heap *heap, const char *path, gt_nvrtc *nvrtc)
{
    void *library = open_file(path, 0);
    return library ? describe(heap, library, nvrtc)
                   : gt_fail(GRIDTUNE_ERROR_COMPILE, "NVRTC cannot be loaded (%s)", dlerror());
}

bool gt_compiled_symbols(gt_compiled compiled, const char **symbol, const char **typed_symbol)
{
    const char *start = compiled.bytes, *end = start + compiled.size;
    const char *last = compiled.size && !end[-1] ? memrchr(start, '\0', compiled.size - 1) : NULL;
    const char *first = last ? memrchr(start, '\0', (size_t)(last - start)) : NULL;
    if (!first)
        return false;
    *symbol = first + 1;
    *typed_symbol = last + 1;
    return true;
}

/* From the first error on, as warnings may fill the rest. */
static char *log_of(const calls *call, program unit, int result)
{
    size_t size = 0;
    char *log = call->GetProgramLogSize(unit, &size) == SUCCESS && size > 1 ? malloc(size) : NULL;
    if (!log || call->GetProgramLog(unit, log) != SUCCESS) {
        free(log);
        return strdup(call->GetErrorString(result));
    }
    const char *error = strstr(log, "error");
    const char *line = error ? memrchr(log, '\n', (size_t)(error - log)) : NULL;
    line = line ? line + 1 : log;
    size_t length = strnlen(line, LONGEST_LOG);
    while (length > 0 && line[length - 1] == '\n')
        length--;
    char *kept = strndup(line, length);
    free(log);
    return kept;
}

/* The first name is the kernel's, and the last has its types. */
static int take_code(const gt_nvrtc_job *job, program unit, const char *const names[2],
                     gt_nvrtc_result *made)
{
    const calls *call = job->nvrtc->calls;
    const char *symbol, *typed;
    size_t size = 0;
    int result;
    if ((result = call->GetLoweredName(unit, names[0], &symbol)) ||
        (result = call->GetLoweredName(unit, names[1], &typed)) ||
        (result = call->GetCUBINSize(unit, &size)))
        return result;
    if (size == 0) {
        made->log = strdup("the options ask for no machine code; -arch must name an sm_ target");
        return SUCCESS;
    }
    gt_compiled compiled = {.size = size + strlen(symbol) + strlen(typed) + 3};
    if (!(compiled.bytes = calloc(compiled.size, 1)) ||
        (result = call->GetCUBIN(unit, compiled.bytes))) {
        free(compiled.bytes);
        return result;
    }
    snprintf(compiled.bytes + size, compiled.size - size, "%c%s%c%s", '\0', symbol, '\0', typed);
    made->compiled = compiled;
    return SUCCESS;
}

static gt_nvrtc_result compile_text(const gt_nvrtc_job *job, const char *text,
                                    const char *const names[2])
{
    gt_nvrtc_result made = {0};
    const calls *call = job->nvrtc->calls;
    const gt_nvrtc_input *input = job->input;
    program unit = NULL;
    int result = call->CreateProgram(&unit, text, input->file_name, (int)input->header_count,
                                     input->header_texts, input->header_names);
    for (int i = 0; i < 2 && result == SUCCESS; i++)
        result = call->AddNameExpression(unit, names[i]);
    if (result == SUCCESS)
        result = call->CompileProgram(unit, (int)input->option_count, input->options);
    if (result == SUCCESS)
        result = take_code(job, unit, names, &made);
    if (result != SUCCESS)
        made.log = log_of(call, unit, result);
    if (unit)
        call->DestroyProgram(&unit);
    return made;
}

gt_nvrtc_result gt_nvrtc_compile(const gt_nvrtc_job *job)
{
    gt_heap heap = {0};
    const char *text = gt_heap_format(
        &heap, "template <class> __global__ void " GT_SIGNATURE_TEMPLATE "() {}\n%s#line 1\n%s\n",
        job->prelude, job->input->text);
    const char *names[2] = {
        job->function,
        gt_heap_format(&heap, GT_SIGNATURE_TEMPLATE "<decltype(&%s)>", job->function)};
    gt_nvrtc_result made = text && names[1] ? compile_text(job, text, names) : (gt_nvrtc_result){0};
    gt_heap_free(&heap);
    return made;
}
