/* Allocations and mappings. */
#include "stand_in/driver/model.h"

#include <sys/mman.h>

enum { ALIGNMENT = 256, PAGE = 4096, FRESH_BYTE = 0x77, MOST_FILLED = 1 << 18 };

typedef enum origin {
    ADDED,     /* the test's own memory, or a mapping */
    ALLOCATED, /* from the heap */
    PLACED     /* at fake.next_address */
} origin;

typedef struct allocation {
    struct allocation *next;
    gt_gpu_allocation range;
    int ordinal;
    origin origin;
} allocation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static allocation *allocations;

static void add(gt_gpu_allocation range, origin from)
{
    allocation *added = zeroed(sizeof *added);
    pthread_mutex_lock(&lock);
    *added = (allocation){allocations, range,
                          fake_current_device + (range.kind == GT_ALLOCATION_FOREIGN), from};
    allocations = added;
    pthread_mutex_unlock(&lock);
}

/* Freeing what was never allocated aborts. */
static allocation take(const void *base)
{
    pthread_mutex_lock(&lock);
    allocation **link = &allocations;
    while (*link && (*link)->range.base != base)
        link = &(*link)->next;
    if (!*link)
        abort();
    allocation taken = **link;
    free(*link);
    *link = taken.next;
    pthread_mutex_unlock(&lock);
    return taken;
}

static allocation find(CUdeviceptr address)
{
    allocation found = {.ordinal = fake_current_device};
    pthread_mutex_lock(&lock);
    for (allocation *each = allocations; each && !found.range.kind; each = each->next)
        if (address - gt_address_of(each->range.base) < each->range.bytes)
            found = *each;
    pthread_mutex_unlock(&lock);
    return found;
}

void fake_add_allocation(void *base, size_t bytes, gt_allocation_kind kind)
{
    add((gt_gpu_allocation){kind, base, bytes}, ADDED);
}

void fake_remove_allocation(void *base)
{
    take(base);
}

static void *map_near(CUdeviceptr hint, size_t bytes, int protection)
{
    void *data = mmap(gt_pointer_to(hint), bytes, protection,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return data == MAP_FAILED ? NULL : data;
}

/* So that nothing relies on zeros. A large allocation stays untouched, and costs no time. */
static void fill_fresh(void *data, size_t bytes)
{
    memset(data, FRESH_BYTE, bytes < MOST_FILLED ? bytes : MOST_FILLED);
}

static bool has_room(bool is_pinned, size_t bytes)
{
    return bytes <= (is_pinned ? fake.pinned_room : fake.device_room) && bytes <= fake.memory_bytes;
}

static void count_allocation(bool is_pinned, size_t bytes)
{
    tally(&fake.allocations, 1);
    tally(&fake.live_allocations, 1);
    tally(&fake.pinned_bytes, is_pinned ? (long)bytes : 0);
}

static CUresult allocate(gt_allocation_kind kind, size_t bytes, void **data)
{
    bool is_pinned = kind == GT_ALLOCATION_HOST, is_placed = fake.next_address;
    *data = NULL;
    TRY(enter_context());
    TRY(check_captures());
    if (bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (!has_room(is_pinned, bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (is_placed) {
        *data = map_near(fake.next_address, bytes, PROT_READ | PROT_WRITE);
        fake.next_address += (bytes / GT_GPU_MAP_UNIT + 1) * GT_GPU_MAP_UNIT;
    } else if (posix_memalign(data, ALIGNMENT, bytes) != 0) {
        *data = NULL;
    }
    if (!*data)
        return CUDA_ERROR_OUT_OF_MEMORY;
    add((gt_gpu_allocation){kind, *data, bytes}, is_placed ? PLACED : ALLOCATED);
    fill_fresh(*data, bytes);
    count_allocation(is_pinned, bytes);
    return CUDA_SUCCESS;
}

static void release(void *data)
{
    forget_gate(data);
    allocation freed = take(data);
    if (freed.origin == PLACED)
        munmap(data, freed.range.bytes);
    else
        free(data);
    tally(&fake.live_allocations, -1);
}

void release_allocations(void)
{
    for (allocation *each = allocations, *next; each; each = next) {
        next = each->next;
        if (each->origin != ADDED)
            release(each->range.base);
    }
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    void *data;
    TRY(allocate(GT_ALLOCATION_DEVICE, bytes, &data));
    *address = gt_address_of(data);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **data, size_t bytes, unsigned flags)
{
    (void)flags;
    return allocate(GT_ALLOCATION_HOST, bytes, data);
}

CUresult cuMemFreeHost(void *data)
{
    TRY(check_captures());
    wait_for_device();
    release(data);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address)
{
    return cuMemFreeHost(gt_pointer_to(address));
}

/* ---- Asking about a pointer ---- */

static struct CUmemPoolHandle_st {
    char unused;
} the_pool;

static void answer(CUpointer_attribute which, const allocation *found, bool is_reachable, void *to)
{
    gt_allocation_kind kind = found->range.kind;
    unsigned type = kind == GT_ALLOCATION_HOST ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    if (which == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *(unsigned *)to = is_reachable ? type : 0;
    else if (which == CU_POINTER_ATTRIBUTE_IS_MANAGED)
        *(unsigned *)to = kind == GT_ALLOCATION_MANAGED;
    else if (which == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *(int *)to = found->ordinal;
    else if (which == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE)
        *(CUmemoryPool *)to = kind == GT_ALLOCATION_STREAM_ORDERED ? &the_pool : NULL;
    else if (which == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
        *(CUdeviceptr *)to = gt_address_of(found->range.base);
    else if (which == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
        *(size_t *)to = found->range.bytes;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *questions, void **answers,
                                CUdeviceptr address)
{
    allocation found = find(address);
    for (unsigned i = 0; i < count; i++)
        answer(questions[i], &found, address != gt_address_of(fake.unreachable), answers[i]);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *bytes, CUdeviceptr address)
{
    gt_gpu_allocation range = find(address).range;
    *base = gt_address_of(range.base);
    *bytes = range.bytes;
    return range.kind ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* ---- Memory at a given address. Touching what is only reserved or mapped crashes. ---- */

static CUresult enter_with_range(CUdeviceptr address, size_t bytes)
{
    TRY(enter());
    return !bytes || (address | bytes) % PAGE ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *given, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    (void)alignment, (void)flags;
    TRY(enter_with_range(hint, bytes));
    bool is_honoured = (hint | bytes) % GT_GPU_RESERVE_UNIT == 0;
    *given = gt_address_of(map_near(is_honoured ? hint : 0, bytes, PROT_NONE));
    return *given ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes)
{
    munmap(gt_pointer_to(address), bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t *page, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags which)
{
    (void)properties, (void)which;
    *page = PAGE;
    return enter();
}

/* The handle is the size, plus 1 for the host's memory. */
CUresult cuMemCreate(CUmemGenericAllocationHandle *memory, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    bool is_pinned = properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE;
    (void)flags;
    TRY(enter_with_range(0, bytes));
    if (fake.cannot_map)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (is_pinned && fake.driver_version < 12020)
        return CUDA_ERROR_INVALID_VALUE;
    *memory = bytes + is_pinned;
    return has_room(is_pinned, bytes) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle memory)
{
    (void)memory;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle memory, unsigned long long flags)
{
    (void)flags;
    TRY(enter_with_range(address, bytes));
    bool is_pinned = memory & 1;
    if (offset != 0 || memory != bytes + is_pinned || find(address).range.kind)
        return CUDA_ERROR_INVALID_VALUE;
    fake_add_allocation(gt_pointer_to(address), bytes,
                        is_pinned ? GT_ALLOCATION_HOST : GT_ALLOCATION_DEVICE);
    count_allocation(is_pinned, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                        size_t count)
{
    (void)access, (void)count;
    TRY(enter_with_range(address, bytes));
    if (mprotect(gt_pointer_to(address), bytes, PROT_READ | PROT_WRITE) != 0)
        return CUDA_ERROR_INVALID_VALUE;
    fill_fresh(gt_pointer_to(address), bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes)
{
    forget_gate(gt_pointer_to(address));
    take(gt_pointer_to(address));
    mprotect(gt_pointer_to(address), bytes, PROT_NONE);
    tally(&fake.live_allocations, -1);
    return CUDA_SUCCESS;
}
