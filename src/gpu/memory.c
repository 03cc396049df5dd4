/* Allocating, finding, filling and copying memory. */
#include "gpu/driver.h"

enum { LOWEST_ADDRESS = 1 << 16, ADDRESS_BITS = 57 };

cudaError_t gt_gpu_allocate(gt_memory kind, size_t bytes, void **data)
{
    CUdeviceptr address = 0;
    *data = NULL;
    GT_CUDA_TRY(gt_driver_enter());
    if (bytes == 0)
        return cudaSuccess;
    if (kind == GT_PINNED_MEMORY)
        return GT_DRIVER(MemHostAlloc, data, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
    GT_CUDA_TRY(GT_DRIVER(MemAlloc, &address, bytes));
    *data = gt_pointer_to(address);
    return cudaSuccess;
}

void gt_gpu_free(gt_memory kind, void *data)
{
    if (!data || gt_driver_enter() != cudaSuccess)
        return;
    if (kind == GT_PINNED_MEMORY)
        gt_driver.MemFreeHost(data);
    else
        gt_driver.MemFree(gt_address_of(data));
}

typedef struct pointer_facts {
    unsigned type, is_managed, can_export;
    CUcontext context;
    int ordinal;
    CUmemoryPool pool;
    CUdeviceptr base;
    size_t bytes;
} pointer_facts;

/* Unlike the call for one attribute, this one takes any value without an error. */
static bool ask_about(const void *pointer, pointer_facts *facts)
{
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                       CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                       CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                       CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
                                       CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                       CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                                       CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                                       CU_POINTER_ATTRIBUTE_CONTEXT};
    void *answers[] = {&facts->type,         &facts->is_managed,     &facts->ordinal,
                       (void *)&facts->pool, &facts->base,           &facts->bytes,
                       &facts->can_export,   (void *)&facts->context};
    CUdeviceptr address = gt_address_of(pointer);
    *facts = (pointer_facts){0};
    return address >= LOWEST_ADDRESS && !(address >> ADDRESS_BITS) &&
           gt_driver_enter() == cudaSuccess &&
           gt_driver.PointerGetAttributes(GT_COUNT(questions), questions, answers, address) ==
               CUDA_SUCCESS &&
           facts->type != 0;
}

bool gt_gpu_can_reach(const void *data)
{
    pointer_facts facts;
    return ask_about(data, &facts);
}

/* No attribute tells memory that was opened through IPC. But it belongs to a context and cannot be
 * exported again, and of this process's own memory only a module's variables look the same. */
static bool may_be_imported(const pointer_facts *facts)
{
    int has_ipc = 0;
    return facts->context && !facts->can_export &&
           gt_driver.DeviceGetAttribute(&has_ipc, CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED,
                                        facts->ordinal) == CUDA_SUCCESS &&
           has_ipc;
}

static gt_allocation_kind kind_of(const pointer_facts *facts)
{
    int current;
    if (facts->is_managed)
        return GT_ALLOCATION_MANAGED;
    if (facts->type == CU_MEMORYTYPE_HOST)
        return GT_ALLOCATION_HOST;
    if (gt_gpu_current_device(&current) != cudaSuccess || facts->ordinal != current)
        return GT_ALLOCATION_FOREIGN;
    if (facts->pool)
        return GT_ALLOCATION_STREAM_ORDERED;
    return may_be_imported(facts) ? GT_ALLOCATION_FOREIGN : GT_ALLOCATION_DEVICE;
}

/* The range of memory that cuMemMap placed is the whole reservation, which may have holes. This
 * narrows it to the run of mappings around `address`. Any other range is one mapping. */
static bool narrow_to_mapped(CUdeviceptr address, pointer_facts *facts)
{
    CUdeviceptr start, base;
    size_t bytes;
    if (gt_driver.MemGetAddressRange(&start, &bytes, address) != CUDA_SUCCESS)
        return false;
    CUdeviceptr end = start + bytes;
    while (start > facts->base &&
           gt_driver.MemGetAddressRange(&base, &bytes, start - 1) == CUDA_SUCCESS)
        start = base;
    while (end < facts->base + facts->bytes &&
           gt_driver.MemGetAddressRange(&base, &bytes, end) == CUDA_SUCCESS)
        end = base + bytes;
    facts->base = start;
    facts->bytes = end - start;
    return true;
}

gt_gpu_allocation gt_gpu_find_allocation(const void *pointer)
{
    pointer_facts facts;
    if (!ask_about(pointer, &facts))
        return (gt_gpu_allocation){0};
    gt_allocation_kind kind = kind_of(&facts);
    if (kind == GT_ALLOCATION_DEVICE && !narrow_to_mapped(gt_address_of(pointer), &facts))
        return (gt_gpu_allocation){0};
    return (gt_gpu_allocation){kind, gt_pointer_to(facts.base), facts.bytes};
}

cudaError_t gt_gpu_fill(const gt_region *region, unsigned char byte, cudaStream_t stream)
{
    CUdeviceptr address = gt_address_of(region->data);
    GT_CUDA_TRY(gt_driver_enter());
    if (region->rows == 0 || region->row_bytes == 0)
        return cudaSuccess;
    if (region->rows == 1)
        return GT_DRIVER(MemsetD8Async, address, byte, region->row_bytes, stream);
    return GT_DRIVER(MemsetD2D8Async, address, region->pitch, byte, region->row_bytes, region->rows,
                     stream);
}

cudaError_t gt_gpu_copy(const gt_region *to, const gt_region *from, cudaStream_t stream)
{
    CUdeviceptr target = gt_address_of(to->data), source = gt_address_of(from->data);
    GT_CUDA_TRY(gt_driver_enter());
    if (from->rows == 0 || from->row_bytes == 0)
        return cudaSuccess;
    if (from->rows == 1)
        return GT_DRIVER(MemcpyAsync, target, source, from->row_bytes, stream);
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = source,
                          .srcPitch = from->pitch,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = target,
                          .dstPitch = to->pitch,
                          .WidthInBytes = from->row_bytes,
                          .Height = from->rows};
    return GT_DRIVER(Memcpy2DAsync, &copy, stream);
}
