#include "verify/reach.h"

#include "verify/copies.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Asking the driver about a word is slow, and an array of integers is full of words that could be
 * pointers. After so many wrong guesses in a row, only words that are aligned as allocations are
 * get asked about. */
enum { MAX_MISSES = 128, ALLOCATION_ALIGNMENT = 256 };

enum { NAME_SIZE = 160 };

void gt_reach_note(gt_reach *reach, const char *format, ...)
{
    char phrase[NAME_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase, sizeof phrase, format, arguments);
    va_end(arguments);
    size_t length = strlen(reach->unchecked);
    if (!strstr(reach->unchecked, phrase))
        snprintf(reach->unchecked + length, sizeof reach->unchecked - length, "%s%s",
                 length ? "; " : "", phrase);
}

/* The number of regions that start at or below the address. */
static size_t rank_of(const gt_reach *reach, const char *address)
{
    size_t low = 0, high = reach->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)reach->regions[middle].base <= (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

gt_reached *gt_reach_region_of(const gt_reach *reach, const void *address)
{
    size_t rank = rank_of(reach, address);
    gt_reached *region = rank ? &reach->regions[rank - 1] : NULL;
    return region && (uintptr_t)address - (uintptr_t)region->base < region->bytes ? region : NULL;
}

/* The arguments' own go first, so that a module's many variables cannot use up the reads. */
static void queue_read(gt_reach *reach, gt_reach_pointer *pointer)
{
    if (!reach->first_to_read) {
        reach->first_to_read = reach->last_to_read = pointer;
    } else if (pointer->origin.argument >= 0 && !pointer->origin.is_indirect) {
        pointer->next_to_read = reach->first_to_read;
        reach->first_to_read = pointer;
    } else {
        reach->last_to_read = reach->last_to_read->next_to_read = pointer;
    }
}

static gridtune_status record_pointer(gt_reach *reach, gt_reached *region, char *address,
                                      const gt_reach_origin *origin)
{
    bool is_argument = origin->argument >= 0 && !origin->is_indirect;
    region->has_argument |= is_argument;
    region->arguments_at_base += is_argument && address == region->base;
    region->is_reached_indirectly |= origin->is_indirect;
    /* A pointer from memory is worth recording only if it leads to memory that is yet unread. */
    size_t near = origin->is_indirect ? GT_REACH_READ_BYTES / 2 : 1;
    gt_reach_pointer **link = &region->pointers;
    for (; *link && (*link)->address <= address; link = &(*link)->next)
        if ((size_t)(address - (*link)->address) < near)
            return GRIDTUNE_OK;
    if (origin->is_indirect && region->pointer_count >= GT_REACH_MAX_POINTERS_INTO_REGION) {
        gt_reach_note(reach, "pointers behind all but %d of those into one allocation",
                      GT_REACH_MAX_POINTERS_INTO_REGION);
        return GRIDTUNE_OK;
    }
    gt_reach_pointer *pointer = gt_heap_array(&reach->heap, 1, sizeof *pointer);
    if (!pointer)
        return gt_no_memory();
    *pointer = (gt_reach_pointer){address, *origin, *link, NULL};
    *link = pointer;
    region->pointer_count++;
    queue_read(reach, pointer);
    return GRIDTUNE_OK;
}

static gridtune_status add_region(gt_reach *reach, const gt_reached *region, char *address)
{
    if (reach->count == GT_REACH_MAX_REGIONS) {
        reach->is_cut_short = true;
        gt_reach_note(reach, "allocations after the first %d", GT_REACH_MAX_REGIONS);
        return GRIDTUNE_OK;
    }
    gt_reached *regions =
        gt_with_room(reach->regions, reach->count, &reach->capacity, sizeof *regions);
    if (!regions)
        return gt_no_memory();
    reach->regions = regions;
    size_t rank = rank_of(reach, region->base);
    memmove(&regions[rank + 1], &regions[rank], (reach->count++ - rank) * sizeof *regions);
    regions[rank] = *region;
    if (region->kind == GT_ALLOCATION_FOREIGN)
        gt_reach_note(reach, "memory of another device or process");
    return record_pointer(reach, &regions[rank], address, &region->origin);
}

static gridtune_status add_word(gt_reach *reach, char *word, const gt_reach_origin *origin,
                                bool *is_pointer)
{
    *is_pointer = true;
    gt_reached *known = gt_reach_region_of(reach, word);
    if (known)
        return record_pointer(reach, known, word, origin);
    gt_gpu_allocation found = gt_gpu_find_allocation(word);
    *is_pointer = found.kind != GT_ALLOCATION_NONE;
    if (!*is_pointer)
        return GRIDTUNE_OK;
    gt_reached region = {found.base, found.bytes, found.kind, .origin = *origin};
    return add_region(reach, &region, word);
}

/* No address is in the first page or needs over 57 bits, which rules out nearly every float. */
static bool may_be_pointer(const char *word)
{
    return (uintptr_t)word >= 4096 && (uintptr_t)word >> 57 == 0;
}

static gridtune_status add_named(gt_reach *reach, char *word, const char *name, int argument)
{
    gt_reach_origin origin = {gt_heap_string(&reach->heap, name), argument, false};
    bool is_pointer;
    return origin.name ? add_word(reach, word, &origin, &is_pointer) : gt_no_memory();
}

gridtune_status gt_reach_add_pointer(gt_reach *reach, void *pointer, const char *name)
{
    return add_named(reach, pointer, name, -1);
}

gridtune_status gt_reach_add_region(gt_reach *reach, void *base, size_t bytes, const char *name)
{
    gt_reached region = {base, bytes, GT_ALLOCATION_DEVICE,
                         .origin = {gt_heap_string(&reach->heap, name), -1, false}};
    return region.origin.name ? add_region(reach, &region, base) : gt_no_memory();
}

gridtune_status gt_reach_add_arguments(gt_reach *reach, void *const *args,
                                       const gt_gpu_parameter *parameters, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *word, name[NAME_SIZE];
        /* In steps of 4 bytes, for packed structs. */
        for (size_t at = 0; at + sizeof word <= parameters[i].size; at += 4) {
            memcpy(&word, (const char *)args[i] + at, sizeof word);
            if (!may_be_pointer(word))
                continue;
            if (parameters[i].size == sizeof word)
                snprintf(name, sizeof name, "argument %zu", i);
            else
                snprintf(name, sizeof name, "byte %zu of argument %zu", at, i);
            GT_TRY(add_named(reach, word, name, (int)i));
        }
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_reach_add_variable(gt_reach *reach, const char *symbol, void *data, size_t bytes,
                                      bool is_constant)
{
    if (bytes == 0 || gt_reach_region_of(reach, data))
        return GRIDTUNE_OK;
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "variable %s", symbol);
    bool is_managed = gt_gpu_find_allocation(data).kind == GT_ALLOCATION_MANAGED;
    gt_reached region = {.base = data,
                         .bytes = bytes,
                         .kind = is_managed ? GT_ALLOCATION_MANAGED : GT_ALLOCATION_DEVICE,
                         .variable = gt_heap_string(&reach->heap, symbol),
                         .is_constant = is_constant,
                         .origin = {gt_heap_string(&reach->heap, name), -1, false}};
    if (!region.variable || !region.origin.name)
        return gt_no_memory();
    return add_region(reach, &region, data);
}

gridtune_status gt_reach_add_code(gt_reach *reach, cudaKernel_t kernel, const gt_code *code)
{
    for (size_t i = 0; i < code->variable_count; i++) {
        const gt_code_variable *variable = &code->variables[i];
        void *data;
        size_t bytes;
        cudaError_t error = gt_gpu_find_variable(kernel, variable->name, &data, &bytes);
        if (error == cudaErrorSymbolNotFound) {
            gt_reach_note(reach, GT_UNLISTED_VARIABLES);
            continue;
        }
        GT_TRY(gt_cuda(error, "find a variable"));
        GT_TRY(gt_reach_add_variable(reach, variable->name, data, bytes, variable->constant));
    }
    gt_gpu_parameter *parameters =
        gt_heap_array(&reach->heap, code->parameter_count, sizeof *parameters);
    if (!parameters)
        return gt_no_memory();
    for (size_t i = 0; i < code->parameter_count; i++)
        parameters[i] = (gt_gpu_parameter){code->parameters[i].offset, code->parameters[i].size};
    reach->parameters = parameters;
    reach->parameter_count = code->parameter_count;
    return GRIDTUNE_OK;
}

static gridtune_status search_words(gt_reach *reach, char *const *words, size_t count,
                                    gt_reach_origin origin, bool *has_pointer)
{
    origin.is_indirect = true;
    *has_pointer = false;
    unsigned misses = 0;
    for (size_t i = 0; i < count; i++) {
        if (!may_be_pointer(words[i]) || (i > 0 && words[i] == words[i - 1]) ||
            (misses >= MAX_MISSES && (uintptr_t)words[i] % ALLOCATION_ALIGNMENT != 0))
            continue;
        bool is_pointer;
        GT_TRY(add_word(reach, words[i], &origin, &is_pointer));
        misses = is_pointer ? 0 : misses + 1;
        *has_pointer |= is_pointer;
    }
    return GRIDTUNE_OK;
}

static gridtune_status search_from(gt_reach *reach, const gt_reach_pointer *pointer, char **words,
                                   size_t *reads_left, cudaStream_t stream)
{
    const gt_reached *region = gt_reach_region_of(reach, pointer->address);
    bool goes_on = region && region->kind != GT_ALLOCATION_FOREIGN;
    char *end = goes_on ? region->base + region->bytes : NULL;
    char *at = pointer->address + -(uintptr_t)pointer->address % sizeof *words;
    while (goes_on && end - at >= (ptrdiff_t)sizeof *words) {
        if (*reads_left == 0) {
            reach->is_cut_short = true;
            break;
        }
        --*reads_left;
        size_t bytes = end - at < GT_REACH_READ_BYTES ? (size_t)(end - at) : GT_REACH_READ_BYTES;
        GT_TRY(gt_read_region(words, gt_dense_region(at, bytes), stream,
                              "search memory for pointers"));
        GT_TRY(search_words(reach, words, bytes / sizeof *words, pointer->origin, &goes_on));
        at += bytes;
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_reach_follow(gt_reach *reach, size_t max_reads, cudaStream_t stream)
{
    char **words = malloc(GT_REACH_READ_BYTES);
    gridtune_status status = words ? GRIDTUNE_OK : gt_no_memory();
    size_t reads_left = max_reads;
    while (status == GRIDTUNE_OK && reach->first_to_read) {
        status = search_from(reach, reach->first_to_read, words, &reads_left, stream);
        reach->first_to_read = reach->first_to_read->next_to_read;
    }
    if (reach->is_cut_short && reads_left == 0)
        gt_reach_note(reach, "pointers beyond the first %zu reads of memory", max_reads);
    free(words);
    return status;
}

void gt_reach_free(gt_reach *reach)
{
    free(reach->regions);
    gt_heap_free(&reach->heap);
    *reach = (gt_reach){0};
}
