#include "binary/loaded.h"

#include "base/hash.h"
#include "binary/fingerprint.h"
#include "binary/host_binary.h"
#include "binary/sources.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct indexed_kernel {
    uint64_t name; /* the hash of its symbol */
    uint64_t fingerprint;
    gt_span image;
} indexed_kernel;

/* A binary's kernels for one architecture, sorted by name. */
typedef struct kernel_index {
    struct kernel_index *next;
    int arch;
    indexed_kernel *kernels;
    size_t count, capacity;
    gt_span image;                     /* the one being read */
    char skipped[GT_CODE_REASON_SIZE]; /* why an image could not be read, or "" */
} kernel_index;

typedef struct binary {
    struct binary *next;
    const void *segments;
    gt_span file; /* stays mapped, since unmapping takes as long as fingerprinting 100 kernels */
    gt_span code; /* its fatbins, where they are loaded */
    bool hashed;
    uint64_t hash;
    kernel_index *indexes;
} binary;

static struct {
    pthread_mutex_t lock;
    binary *binaries;
    unsigned long long unloads; /* after a dlclose, other code may lie at the same address */
} known = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* A linker script may have moved the fatbins out of their section. */
static gt_span code_of(const gt_host_binary *found, const gt_elf *elf)
{
    gt_span code = gt_host_section(found, elf, GT_IMAGES_SECTION);
    return code.size ? code : gt_host_wrapped_code(found, elf);
}

/* On success the caller unmaps the file. */
static gridtune_status open_binary(const gt_host_binary *found, gt_elf *elf, gt_span *code)
{
    GT_TRY(gt_host_open(found, elf));
    if ((*code = code_of(found, elf)).size)
        return GRIDTUNE_OK;
    gt_unmap_file(elf->file);
    return gt_host_unreadable(found);
}

static void free_index(kernel_index *index)
{
    free(index->kernels);
    free(index);
}

static void forget_binaries(void)
{
    while (known.binaries) {
        binary *first = known.binaries;
        while (first->indexes) {
            kernel_index *index = first->indexes;
            first->indexes = index->next;
            free_index(index);
        }
        known.binaries = first->next;
        gt_unmap_file(first->file);
        free(first);
    }
}

/* This and the other functions that use `known` need its lock. */
static gridtune_status get_binary(const gt_host_binary *found, binary **result)
{
    if (known.unloads != found->info.dlpi_subs)
        forget_binaries();
    known.unloads = found->info.dlpi_subs;
    for (*result = known.binaries; *result; *result = (*result)->next) {
        if ((*result)->segments == found->info.dlpi_phdr)
            return GRIDTUNE_OK;
    }
    gt_elf elf;
    gt_span code;
    GT_TRY(open_binary(found, &elf, &code));
    if (!(*result = malloc(sizeof **result))) {
        gt_unmap_file(elf.file);
        return gt_no_memory();
    }
    **result = (binary){
        .next = known.binaries, .segments = found->info.dlpi_phdr, .file = elf.file, .code = code};
    known.binaries = *result;
    return GRIDTUNE_OK;
}

static gridtune_status index_kernel(gt_span symbol, uint64_t fingerprint, void *user)
{
    kernel_index *index = user;
    indexed_kernel *all = gt_with_room(index->kernels, index->count, &index->capacity, sizeof *all);
    if (!all)
        return gt_no_memory();
    index->kernels = all;
    all[index->count++] =
        (indexed_kernel){gt_hash(symbol.data, symbol.size, 0), fingerprint, index->image};
    return GRIDTUNE_OK;
}

/* An image that cannot be read does not hide the kernels of the others. */
static gridtune_status index_image(gt_span image, void *user)
{
    kernel_index *index = user;
    index->image = image;
    gridtune_status status =
        index->arch ? gt_code_running(image, index->arch, &(gt_image_entry){0}) : GRIDTUNE_OK;
    if (status == GRIDTUNE_OK)
        status = gt_fingerprint_image(image, index->arch, index_kernel, index);
    if (status != GRIDTUNE_ERROR_INVALID)
        return status;
    snprintf(index->skipped, sizeof index->skipped, ": %s", gridtune_last_error());
    return GRIDTUNE_OK;
}

static int compare_kernels(const void *a, const void *b)
{
    const indexed_kernel *first = a, *second = b;
    if (first->name != second->name)
        return first->name < second->name ? -1 : 1;
    return (first->image.data > second->image.data) - (first->image.data < second->image.data);
}

static gridtune_status get_index(const gt_host_binary *found, int arch, const kernel_index **result)
{
    binary *owner;
    GT_TRY(get_binary(found, &owner));
    for (*result = owner->indexes; *result; *result = (*result)->next) {
        if ((*result)->arch == arch)
            return GRIDTUNE_OK;
    }
    kernel_index *index = calloc(1, sizeof *index);
    if (!index)
        return gt_no_memory();
    index->arch = arch;
    gridtune_status status = gt_scattered_images(owner->code, index_image, index);
    if (status != GRIDTUNE_OK) {
        free_index(index);
        return status == GRIDTUNE_ERROR_INVALID ? GRIDTUNE_ERROR_CACHE : status;
    }
    if (index->count)
        qsort(index->kernels, index->count, sizeof *index->kernels, compare_kernels);
    index->next = owner->indexes;
    *result = owner->indexes = index;
    return GRIDTUNE_OK;
}

/* Several source files may define one name, as with templates and static kernels. If their code
 * differs, the fingerprint covers them all and the image is left empty. */
static gridtune_status look_up(const kernel_index *index, const char *symbol,
                               indexed_kernel *kernel)
{
    const indexed_kernel *all = index->kernels;
    uint64_t name = gt_hash(symbol, strlen(symbol), 0);
    size_t at = 0;
    for (size_t end = index->count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (all[middle].name < name)
            at = middle + 1;
        else
            end = middle;
    }
    if (at == index->count || all[at].name != name)
        return gt_fail(GRIDTUNE_ERROR_CACHE, "cannot find the device code of %s%s", symbol,
                       index->skipped);
    *kernel = all[at];
    uint64_t sum = 0;
    bool alike = true;
    for (; at < index->count && all[at].name == name; at++) {
        sum += all[at].fingerprint;
        alike &= all[at].fingerprint == kernel->fingerprint;
    }
    if (!alike || !index->arch)
        *kernel = (indexed_kernel){.fingerprint = sum};
    return GRIDTUNE_OK;
}

static gridtune_status find_kernel(const void *host, const char *symbol, int arch,
                                   indexed_kernel *kernel)
{
    gt_host_binary found;
    const kernel_index *index;
    GT_TRY(gt_host_locate(host, &found));
    pthread_mutex_lock(&known.lock);
    gridtune_status status = get_index(&found, arch, &index);
    if (status == GRIDTUNE_OK)
        status = look_up(index, symbol, kernel);
    pthread_mutex_unlock(&known.lock);
    return status;
}

gridtune_status gt_loaded_describe(gt_heap *heap, const void *host, const char *symbol, int arch,
                                   gt_code *code)
{
    indexed_kernel kernel;
    GT_TRY(find_kernel(host, symbol, arch, &kernel));
    if (!kernel.image.size)
        return gt_fail(GRIDTUNE_ERROR_CACHE,
                       "several source files define different kernels named %s", symbol);
    return gt_code_describe(heap, kernel.image, symbol, arch, code);
}

gridtune_status gt_loaded_fingerprint(const void *host, const char *symbol, int arch,
                                      uint64_t *hash)
{
    indexed_kernel kernel;
    GT_TRY(find_kernel(host, symbol, arch, &kernel));
    *hash = kernel.fingerprint;
    return GRIDTUNE_OK;
}

gridtune_status gt_loaded_binary_hash(const void *host, uint64_t *hash)
{
    gt_host_binary found;
    binary *owner;
    GT_TRY(gt_host_locate(host, &found));
    pthread_mutex_lock(&known.lock);
    gridtune_status status = get_binary(&found, &owner);
    if (status == GRIDTUNE_OK) {
        if (!owner->hashed)
            owner->hash = gt_hash(owner->code.data, owner->code.size, 0);
        owner->hashed = true;
        *hash = owner->hash;
    }
    pthread_mutex_unlock(&known.lock);
    return status;
}

static gt_span function_at(const gt_elf *elf, uintptr_t address)
{
    for (size_t i = 0; i < elf->symbol_count; i++) {
        Elf64_Sym entry;
        if (gt_span_read(elf->symbols, i * sizeof entry, &entry, sizeof entry) &&
            entry.st_value == address && ELF64_ST_TYPE(entry.st_info) == STT_FUNC)
            return gt_elf_symbol_at(elf, i).name;
    }
    return gt_span_of("");
}

gridtune_status gt_loaded_symbol(gt_heap *heap, const void *host, int arch, const char **symbol)
{
    gt_host_binary found;
    gt_elf elf;
    gt_span code;
    indexed_kernel kernel;
    GT_TRY(gt_host_locate(host, &found));
    GT_TRY(open_binary(&found, &elf, &code));
    char *name =
        gt_span_string(heap, function_at(&elf, (uintptr_t)found.address - found.info.dlpi_addr));
    gt_unmap_file(elf.file);
    if (!name)
        return gt_no_memory();
    if (!name[0])
        return gt_fail(GRIDTUNE_ERROR_CACHE, "the binary has no symbol for the kernel");
    /* Only the host's compiler marks a static function with an L. */
    if (strncmp(name, "_ZL", 3) == 0)
        memmove(name + 2, name + 3, strlen(name + 3) + 1);
    GT_TRY(find_kernel(host, name, arch, &kernel));
    *symbol = name;
    return GRIDTUNE_OK;
}
