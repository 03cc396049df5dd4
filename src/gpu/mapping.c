/* Memory that is mapped by hand: at an address that the caller chooses, or so that freeing it waits
 * for nothing. */
#include "gpu/mapping.h"

#include "gpu/driver.h"

#define LOCATION_HOST_NUMA ((CUmemLocationType)3) /* newer than CUDA 12.1's headers */

#define FOUR_GIB ((size_t)1 << 32)

cudaError_t gt_gpu_reserve(void *address, size_t bytes)
{
    CUdeviceptr given;
    GT_CUDA_TRY(gt_driver_start());
    GT_CUDA_TRY(GT_DRIVER(MemAddressReserve, &given, bytes, 0, gt_address_of(address), 0));
    /* To the driver, the address is only a hint. */
    if (given == gt_address_of(address))
        return cudaSuccess;
    gt_driver.MemAddressFree(given, bytes);
    return cudaErrorAlreadyMapped;
}

void gt_gpu_unreserve(void *address, size_t bytes)
{
    gt_driver.MemAddressFree(gt_address_of(address), bytes);
}

static cudaError_t describe(gt_memory kind, CUmemAllocationProp *properties)
{
    *properties = (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED};
    GT_CUDA_TRY(gt_driver_enter());
    if (kind == GT_PINNED_MEMORY) {
        properties->location.type = LOCATION_HOST_NUMA;
        return cudaSuccess;
    }
    properties->location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    return gt_gpu_current_device(&properties->location.id);
}

/* The current device gets access, and so does the host to its own memory. */
static cudaError_t map(CUdeviceptr address, size_t bytes, const CUmemAllocationProp *properties)
{
    CUmemAccessDesc access[] = {
        {{.type = CU_MEM_LOCATION_TYPE_DEVICE}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
        {properties->location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}};
    size_t count = properties->location.type == LOCATION_HOST_NUMA ? 2 : 1;
    CUmemGenericAllocationHandle memory;
    GT_CUDA_TRY(gt_gpu_current_device(&access[0].location.id));
    GT_CUDA_TRY(GT_DRIVER(MemCreate, &memory, bytes, properties, 0));
    cudaError_t error = GT_DRIVER(MemMap, address, bytes, 0, memory, 0);
    /* The mapping keeps the memory until it is unmapped. */
    gt_driver.MemRelease(memory);
    GT_CUDA_TRY(error);
    error = GT_DRIVER(MemSetAccess, address, bytes, access, count);
    if (error != cudaSuccess)
        gt_driver.MemUnmap(address, bytes);
    return error;
}

cudaError_t gt_gpu_map(void *address, size_t bytes)
{
    CUmemAllocationProp properties;
    GT_CUDA_TRY(describe(GT_DEVICE_MEMORY, &properties));
    return map(gt_address_of(address), bytes, &properties);
}

void gt_gpu_unmap(void *address, size_t bytes)
{
    gt_driver.MemUnmap(gt_address_of(address), bytes);
}

/* With a fence, the memory lies at that distance or more from both ends of its reservation. */
static cudaError_t map_anywhere(gt_memory kind, size_t fence, uintptr_t like, size_t bytes,
                                gt_fenced *made)
{
    CUmemAllocationProp properties;
    size_t page;
    GT_CUDA_TRY(describe(kind, &properties));
    GT_CUDA_TRY(GT_DRIVER(MemGetAllocationGranularity, &page, &properties,
                          CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    if (bytes > SIZE_MAX / 2)
        return cudaErrorMemoryAllocation;
    size_t in_page = like % page, mapped = (in_page + bytes + page - 1) / page * page;
    size_t reserved = mapped + 3 * fence;
    CUdeviceptr base;
    GT_CUDA_TRY(GT_DRIVER(MemAddressReserve, &base, reserved, 0, 0, 0));
    CUdeviceptr start = fence ? base + fence + (like - in_page - base) % fence : base;
    cudaError_t error = map(start, mapped, &properties);
    if (error != cudaSuccess)
        gt_driver.MemAddressFree(base, reserved);
    else
        *made = (gt_fenced){gt_pointer_to(start + in_page), gt_pointer_to(base),
                            gt_pointer_to(start), reserved, mapped};
    return error;
}

/* A driver that does not know the location calls it invalid. */
static cudaError_t as_unsupported(cudaError_t error)
{
    return error == cudaErrorInvalidValue ? cudaErrorNotSupported : error;
}

cudaError_t gt_gpu_allocate_fenced(gt_memory kind, uintptr_t like, size_t bytes, gt_fenced *fenced)
{
    return as_unsupported(map_anywhere(kind, FOUR_GIB, like, bytes, fenced));
}

void gt_gpu_free_fenced(gt_fenced *fenced)
{
    if (!fenced->data)
        return;
    gt_gpu_unmap(fenced->mapped, fenced->mapped_bytes);
    gt_gpu_unreserve(fenced->reserved, fenced->reserved_bytes);
}

cudaError_t gt_gpu_allocate_mapped(gt_memory kind, size_t *bytes, void **data)
{
    gt_fenced made = {.mapped_bytes = *bytes};
    cudaError_t error = map_anywhere(kind, 0, 0, *bytes, &made);
    *data = made.data;
    *bytes = made.mapped_bytes;
    return as_unsupported(error);
}

void gt_gpu_free_mapped(void *data, size_t bytes)
{
    if (!data)
        return;
    gt_gpu_unmap(data, bytes);
    gt_gpu_unreserve(data, bytes);
}
