/* Memory that is mapped by hand: at an address that the caller chooses, or so that freeing it waits
 * for nothing. */
#include "gpu/driver.h"

#define LOCATION_HOST_NUMA ((CUmemLocationType)3) /* newer than CUDA 12.1's headers */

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

static cudaError_t allocate_mapped(gt_memory kind, size_t *bytes, CUdeviceptr *address)
{
    CUmemAllocationProp properties;
    size_t page;
    GT_CUDA_TRY(describe(kind, &properties));
    GT_CUDA_TRY(GT_DRIVER(MemGetAllocationGranularity, &page, &properties,
                          CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    if (*bytes > SIZE_MAX / 2)
        return cudaErrorMemoryAllocation;
    *bytes = (*bytes + page - 1) / page * page;
    GT_CUDA_TRY(GT_DRIVER(MemAddressReserve, address, *bytes, 0, 0, 0));
    cudaError_t error = map(*address, *bytes, &properties);
    if (error != cudaSuccess)
        gt_driver.MemAddressFree(*address, *bytes);
    return error;
}

cudaError_t gt_gpu_allocate_mapped(gt_memory kind, size_t *bytes, void **data)
{
    CUdeviceptr address = 0;
    cudaError_t error = allocate_mapped(kind, bytes, &address);
    *data = error == cudaSuccess ? gt_pointer_to(address) : NULL;
    /* A driver that does not know the location calls it invalid. */
    return error == cudaErrorInvalidValue ? cudaErrorNotSupported : error;
}

void gt_gpu_free_mapped(void *data, size_t bytes)
{
    if (!data)
        return;
    gt_gpu_unmap(data, bytes);
    gt_gpu_unreserve(data, bytes);
}
