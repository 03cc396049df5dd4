#include "capture/needed.h"

#include "base/hash.h"
#include "gpu/mapping.h"

#include <stdlib.h>

enum { MOST_PROBES = 8, LEAST_BYTES_FOR_A_THREAD = 4 };

static void add_pointer(gt_seen_pointers *seen_pointers, uintptr_t place)
{
    size_t first = gt_hash(&place, sizeof place, 0);
    for (size_t i = 0; i < MOST_PROBES; i++) {
        uintptr_t present = 0;
        if (atomic_compare_exchange_strong(
                &seen_pointers->places[(first + i) % GT_SEEN_POINTER_SLOTS], &present, place) ||
            present == place)
            return;
    }
}

void gt_seen_pointers_add(gt_seen_pointers *seen_pointers, void *const *args,
                          const gt_code_parameter *parameters, size_t count)
{
    uintptr_t word;
    for (size_t i = 0; i < count; i++) {
        for (size_t at = 0; at + sizeof word <= parameters[i].size; at += sizeof word) {
            memcpy(&word, (const char *)args[i] + at, sizeof word);
            if (word >> 32 && !(word >> 57))
                add_pointer(seen_pointers, word);
        }
    }
}

void **gt_loaded_arguments(gt_heap *heap, const gt_code *code, const gt_derivable *derivable,
                           void *const *args, bool *has_narrowed)
{
    void **loaded = gt_heap_array(heap, code->parameter_count + 1, sizeof *loaded);
    for (size_t i = 0; loaded && i < code->parameter_count; i++) {
        size_t size = code->parameters[i].size;
        loaded[i] = derivable->pointer_count ? gt_heap_array(heap, size, 1) : args[i];
        if (!loaded[i])
            return NULL;
        for (size_t k = 0; k < derivable->pointer_count; k++) {
            const gt_pointer_use *use = &derivable->pointers[k];
            if (use->parameter == i && use->offset + sizeof(void *) <= size)
                memcpy((char *)loaded[i] + use->offset, (const char *)args[i] + use->offset,
                       sizeof(void *));
        }
        *has_narrowed |= size >= sizeof(void *) && memcmp(loaded[i], args[i], size) != 0;
    }
    return loaded;
}

static bool is_pool(const gt_reached *region)
{
    return region->bytes > GT_POOL_BYTES && !region->variable && !region->is_reached_indirectly &&
           region->kind != GT_ALLOCATION_FOREIGN &&
           region->pointer_count < GT_REACH_MAX_POINTERS_INTO_REGION;
}

/* An array ends where the next begins, unless the launch has more threads than that would feed. */
static size_t end_of_array(const gt_reached *pool, size_t start,
                           const gt_seen_pointers *seen_pointers, const gt_launch *launch)
{
    uint64_t extent[3];
    gt_launch_extent(launch->grid, launch->block, extent);
    double least = (double)start + (double)extent[0] * (double)extent[1] * (double)extent[2] *
                                       LEAST_BYTES_FOR_A_THREAD;
    size_t end = pool->bytes;
    for (size_t i = 0; i < GT_SEEN_POINTER_SLOTS; i++) {
        size_t place = seen_pointers->places[i] - (uintptr_t)pool->base;
        end = place < end && (double)place >= least ? place : end;
    }
    return end;
}

/* Pieces are whole units of mapping, so that whatever a replay can read is real. They take in a
 * little on each side, for a stencil's halo. */
static size_t add_pieces(const gt_reached *pool, const gt_seen_pointers *seen_pointers,
                         const gt_launch *launch, gt_reached *pieces)
{
    const size_t unit = GT_GPU_MAP_UNIT, halo = unit / 2, skew = (uintptr_t)pool->base % unit;
    size_t count = 0, previous_end = 0;
    for (const gt_reach_pointer *pointer = pool->pointers; pointer; pointer = pointer->next) {
        size_t at = (size_t)(pointer->address - pool->base);
        size_t start = at >= unit + halo ? (at - halo + skew) / unit * unit - skew : 0;
        size_t end = end_of_array(pool, at, seen_pointers, launch);
        end = (end + halo + skew + unit - 1) / unit * unit - skew;
        end = end < pool->bytes ? end : pool->bytes;
        if (!count || start > previous_end) {
            pieces[count] = *pool;
            pieces[count].base += start;
            pieces[count++].origin = pointer->origin;
        }
        previous_end = end > previous_end ? end : previous_end;
        pieces[count - 1].bytes = (size_t)(pool->base + previous_end - pieces[count - 1].base);
    }
    return count;
}

gridtune_status gt_narrow_pools(gt_reach *reach, const gt_seen_pointers *seen_pointers,
                                const gt_launch *launch, bool *has_narrowed)
{
    size_t capacity = 1, count = 0;
    for (size_t i = 0; i < reach->count; i++)
        capacity += is_pool(&reach->regions[i]) ? reach->regions[i].pointer_count : 1;
    gt_reached *pieces = calloc(capacity, sizeof *pieces);
    if (!pieces)
        return gt_no_memory();
    for (const gt_reached *region = reach->regions; region < reach->regions + reach->count;
         region++) {
        gt_reached *first = memcpy(&pieces[count], region, sizeof *region);
        count += is_pool(region) ? add_pieces(region, seen_pointers, launch, first) : 1;
        *has_narrowed |= first->bytes < region->bytes;
    }
    free(reach->regions);
    reach->regions = pieces;
    reach->count = count;
    reach->capacity = capacity;
    return GRIDTUNE_OK;
}
