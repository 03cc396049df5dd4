/* Device memory at addresses that the caller chooses. */
#include "gpu/driver.h"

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

cudaError_t gt_gpu_map(void *address, size_t bytes)
{
    CUmemLocation device = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    GT_CUDA_TRY(gt_driver_enter());
    GT_CUDA_TRY(gt_gpu_current_device(&device.id));
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device};
    CUmemAccessDesc access = {device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle memory;
    GT_CUDA_TRY(GT_DRIVER(MemCreate, &memory, bytes, &properties, 0));
    cudaError_t error = GT_DRIVER(MemMap, gt_address_of(address), bytes, 0, memory, 0);
    /* The mapping keeps the memory until it is unmapped. */
    gt_driver.MemRelease(memory);
    GT_CUDA_TRY(error);
    error = GT_DRIVER(MemSetAccess, gt_address_of(address), bytes, &access, 1);
    if (error != cudaSuccess)
        gt_gpu_unmap(address, bytes);
    return error;
}

void gt_gpu_unmap(void *address, size_t bytes)
{
    gt_driver.MemUnmap(gt_address_of(address), bytes);
}
