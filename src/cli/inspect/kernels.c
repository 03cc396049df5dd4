#include "cli/inspect/kernels.h"

#include "binary/cubin.h"
#include "binary/sources.h"
#include "cli/shared/cli.h"
#include "compile/jobs.h"
#include "compile/ptx.h"
#include "compile/ptxas_options.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_THREADS = 8 }; /* each holds an image's unpacked code */

/* Threads take an image each. When none is left, they help with the kernels of the others'. */
typedef struct work {
    cli_inspection *all;
    gt_span file;
    gt_span *images;
    size_t image_count, image_capacity;

    pthread_mutex_t lock; /* for the rest, for `all`, and for the counts and sources of each code */
    pthread_cond_t changed;
    size_t next_image, unfinished;
    struct code *open; /* those with kernels that no thread has taken */
    gt_heap objects_heap;
    struct objects_for *objects;
    gridtune_status status;
    char error[GT_MESSAGE_SIZE];
} work;

typedef struct objects_for {
    struct objects_for *next;
    gt_objects objects;
} objects_for;

/* What one image has for the architecture. */
typedef struct code {
    struct code *next;
    gt_heap heap;
    int arch;
    gt_sources sources;
    gt_ptx_module module; /* of GT_OWN_PTX */
    gt_span *symbols;
    size_t count, taken, done;
} code;

/* ---- One image ---- */

static int newest_arch(gt_span image)
{
    int newest = 0;
    gt_image_entry entry;
    for (gt_image_cursor cursor = {0}; gt_image_next(image, &cursor, &entry);)
        newest = entry.arch > newest ? entry.arch : newest;
    return newest;
}

/* A program that links the library holds the kernels that time and compare. */
static void add_symbol(code *image, gt_span symbol)
{
    if (!gt_span_starts(symbol, "gridtune_"))
        image->symbols[image->count++] = symbol;
}

static gridtune_status list_ptx_kernels(code *image)
{
    gt_span text;
    bool is_relocatable;
    gt_ptx_module *module = &image->module;
    GT_TRY(gt_image_unpack(&image->heap, &image->sources.own, &text));
    GT_TRY(gt_ptx_read(&image->heap, text, module));
    const char *options =
        gt_whole_program_options(&image->heap, image->sources.own.options, &is_relocatable);
    if (!options ||
        !(image->symbols = gt_heap_array(&image->heap, module->function_count, sizeof(gt_span))))
        return gt_no_memory();
    module->options = gt_span_of(options);
    image->arch = image->arch ? image->arch : module->arch;
    for (size_t i = 0; i < module->function_count; i++)
        if (module->functions[i].kernel && module->functions[i].body.data)
            add_symbol(image, module->functions[i].name);
    return GRIDTUNE_OK;
}

static gridtune_status list_kernels(code *image, gt_span bytes)
{
    GT_TRY(gt_sources_open(&image->heap, bytes, image->arch, NULL, &image->sources));
    if (image->sources.kind == GT_OWN_PTX)
        return list_ptx_kernels(image);
    const gt_elf *cubin = &image->sources.cubin;
    image->arch = image->arch ? image->arch : image->sources.source_arch;
    if (!(image->symbols = gt_heap_array(&image->heap, cubin->symbol_count, sizeof(gt_span))))
        return gt_no_memory();
    for (size_t i = 0; i < cubin->symbol_count; i++) {
        gt_elf_symbol symbol = gt_elf_symbol_at(cubin, i);
        if (gt_cubin_is_kernel(&symbol))
            add_symbol(image, symbol.name);
    }
    return GRIDTUNE_OK;
}

/* ---- One kernel ---- */

static gridtune_status find_objects(work *shared, int arch, gt_objects **objects)
{
    objects_for *found = shared->objects;
    while (found && found->objects.arch != arch)
        found = found->next;
    bool is_new = !found;
    if (is_new && !(found = gt_heap_array(&shared->objects_heap, 1, sizeof *found)))
        return gt_no_memory();
    *objects = &found->objects;
    if (!is_new)
        return GRIDTUNE_OK;
    *found = (objects_for){shared->objects, {.heap = &shared->objects_heap, .arch = arch}};
    shared->objects = found;
    return gt_file_objects(shared->file, gt_objects_add, *objects);
}

/* Linking reads objects as it needs them, so one thread links at a time. */
static gridtune_status link_kernel(work *shared, code *image, gt_heap *heap, gt_span symbol,
                                   gt_linked *linked)
{
    gt_objects *objects = NULL;
    gridtune_status status = GRIDTUNE_OK;
    pthread_mutex_lock(&shared->lock);
    if (image->sources.kind == GT_PTX_OF_OBJECTS)
        status = find_objects(shared, image->sources.running.arch, &objects);
    if (status == GRIDTUNE_OK)
        status = gt_sources_link(heap, &image->sources, objects, symbol, linked);
    pthread_mutex_unlock(&shared->lock);
    return status;
}

/* With GRIDTUNE_ERROR_INVALID, the message is why the kernel allows nothing. */
static gridtune_status analyse(work *shared, code *image, gt_heap *heap, cli_kernel *kernel)
{
    gt_ptx_module module = image->module;
    if (image->sources.kind != GT_OWN_PTX) {
        gt_linked linked;
        GT_TRY(link_kernel(shared, image, heap, gt_span_of(kernel->symbol), &linked));
        GT_TRY(gt_ptx_read(heap, gt_span_of(linked.ptx), &module));
        module.options = gt_span_of(linked.options);
        kernel->other_arch = linked.origin.other_arch;
    }
    kernel->ptx = true;
    if (!module.debug)
        GT_TRY(gt_ptxas_options_parse(module.options.data, &(gt_ptxas_options){0}));
    return gt_derive_analyze(heap, &module, kernel->symbol, &kernel->allows);
}

static gridtune_status keep(cli_inspection *all, cli_kernel kernel)
{
    cli_kernel *kernels = gt_with_room(all->kernels, all->count, &all->capacity, sizeof *kernels);
    if (!kernels)
        return gt_no_memory();
    all->kernels = kernels;
    kernel.symbol = gt_heap_string(&all->heap, kernel.symbol);
    kernel.name = gt_heap_string(&all->heap, kernel.name);
    kernels[all->count++] = kernel;
    return kernel.symbol && kernel.name ? GRIDTUNE_OK : gt_no_memory();
}

/* ---- Sharing the work. These are called, and return, with the lock held ---- */

static void note_status(work *shared, gridtune_status status)
{
    if (status == GRIDTUNE_OK || shared->status != GRIDTUNE_OK)
        return;
    shared->status = status;
    snprintf(shared->error, sizeof shared->error, "%s", gridtune_last_error());
    shared->unfinished -= shared->image_count - shared->next_image;
    shared->next_image = shared->image_count;
}

static void finish_image(work *shared, code *image)
{
    gt_heap_free(&image->heap);
    free(image);
    shared->unfinished--;
    pthread_cond_broadcast(&shared->changed);
}

static void take_kernel(work *shared)
{
    code *image = shared->open;
    gt_span symbol = image->symbols[image->taken++];
    shared->open = image->taken < image->count ? image : image->next;
    pthread_mutex_unlock(&shared->lock);

    gt_heap heap = {0};
    cli_kernel kernel = {gt_must_copy(&heap, symbol.data, symbol.size), .arch = image->arch};
    kernel.name = gt_demangle(&heap, kernel.symbol);
    gridtune_status status = analyse(shared, image, &heap, &kernel);
    if (status == GRIDTUNE_ERROR_INVALID)
        snprintf(kernel.allows.reason, sizeof kernel.allows.reason, "%s", gridtune_last_error());

    pthread_mutex_lock(&shared->lock);
    note_status(shared, status == GRIDTUNE_ERROR_NO_MEMORY ? status : keep(shared->all, kernel));
    gt_heap_free(&heap);
    if (++image->done == image->count)
        finish_image(shared, image);
}

static void take_image(work *shared)
{
    gt_span bytes = shared->images[shared->next_image];
    code *image = calloc(1, sizeof *image);
    if (!image) {
        note_status(shared, gt_no_memory());
        return;
    }
    shared->next_image++;
    pthread_mutex_unlock(&shared->lock);

    image->arch = shared->all->arch ? shared->all->arch : newest_arch(bytes);
    bool is_usable = gt_image_running(bytes, image->arch, &(gt_image_entry){0});
    gridtune_status status = is_usable ? list_kernels(image, bytes) : GRIDTUNE_OK;

    pthread_mutex_lock(&shared->lock);
    shared->all->unusable += !is_usable;
    note_status(shared, status);
    if (!image->count) {
        finish_image(shared, image);
        return;
    }
    image->next = shared->open;
    shared->open = image;
    pthread_cond_broadcast(&shared->changed);
}

static void *do_work(void *user)
{
    work *shared = user;
    pthread_mutex_lock(&shared->lock);
    while (shared->unfinished) {
        if (shared->open)
            take_kernel(shared);
        else if (shared->next_image < shared->image_count)
            take_image(shared);
        else
            pthread_cond_wait(&shared->changed, &shared->lock);
    }
    pthread_cond_broadcast(&shared->changed);
    pthread_mutex_unlock(&shared->lock);
    return NULL;
}

/* ---- The file ---- */

static gridtune_status add_image(gt_span image, void *user)
{
    work *shared = user;
    gt_span *images =
        gt_with_room(shared->images, shared->image_count, &shared->image_capacity, sizeof *images);
    if (!images)
        return gt_no_memory();
    shared->images = images;
    images[shared->image_count++] = image;
    return GRIDTUNE_OK;
}

static gridtune_status work_on_every_core(work *shared)
{
    pthread_t threads[MOST_THREADS - 1];
    size_t started = 0;
    shared->unfinished = shared->image_count;
    while (started < GT_COUNT(threads) && started + 1 < gt_core_count() &&
           pthread_create(&threads[started], NULL, do_work, shared) == 0)
        started++;
    do_work(shared);
    while (started)
        pthread_join(threads[--started], NULL);
    return shared->status == GRIDTUNE_OK ? GRIDTUNE_OK
                                         : gt_fail(shared->status, "%s", shared->error);
}

static int compare_kernels(const void *a, const void *b)
{
    const cli_kernel *first = a, *second = b;
    int order = strcmp(first->name, second->name);
    order = order ? order : strcmp(first->symbol, second->symbol);
    return order ? order : strcmp(first->allows.reason, second->allows.reason);
}

/* So that which copy is shown does not depend on the threads. */
static int compare_copies(const void *a, const void *b)
{
    const cli_kernel *first = a, *second = b;
    int order = compare_kernels(a, b);
    order = order ? order : second->arch - first->arch;
    return order ? order : first->other_arch - second->other_arch;
}

/* Each source file that uses a template has its own copy of the kernel. */
static void sort_and_merge(cli_inspection *all)
{
    size_t kept = 0;
    if (all->count)
        qsort(all->kernels, all->count, sizeof *all->kernels, compare_copies);
    for (size_t i = 0; i < all->count; i++) {
        if (!kept || compare_kernels(&all->kernels[kept - 1], &all->kernels[i]) != 0)
            all->kernels[kept++] = all->kernels[i];
    }
    all->count = kept;
}

gridtune_status cli_inspect_kernels(cli_inspection *all, gt_span file)
{
    work shared = {all, file, .lock = PTHREAD_MUTEX_INITIALIZER,
                   .changed = PTHREAD_COND_INITIALIZER};
    gridtune_status status = gt_file_images(file, add_image, &shared);
    if (status == GRIDTUNE_OK)
        status = work_on_every_core(&shared);
    if (status == GRIDTUNE_OK)
        sort_and_merge(all);
    free(shared.images);
    gt_heap_free(&shared.objects_heap);
    return status;
}

void cli_inspection_free(cli_inspection *all)
{
    free(all->kernels);
    gt_heap_free(&all->heap);
}
