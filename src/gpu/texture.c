#include "gpu/texture.h"

#include "gpu/driver.h"

/* Few programs need these functions, so each is looked up as it is called. */
static void *function_named(const char *name, int version)
{
    void *address = NULL;
    gt_driver.GetProcAddress(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
    return address;
}

#define CALL(name, version, ...)                                                                   \
    (function_named("cu" #name, version)                                                           \
         ? (cudaError_t)(__extension__(PFN_cu##name##_v##version)                                  \
                             function_named("cu" #name, version))(__VA_ARGS__)                     \
         : cudaErrorNotSupported)

/* 0 for a packed format. */
static size_t element_bytes(const CUDA_ARRAY3D_DESCRIPTOR *array)
{
    switch (array->Format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return array->NumChannels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2 * (size_t)array->NumChannels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4 * (size_t)array->NumChannels;
    default:
        return 0;
    }
}

cudaError_t gt_gpu_describe_texture(uint64_t handle, gt_gpu_texture *texture)
{
    CUDA_RESOURCE_VIEW_DESC view = {.format = CU_RES_VIEW_FORMAT_NONE};
    *texture = (gt_gpu_texture){.array.Width = 0};
    GT_CUDA_TRY(gt_driver_enter());
    GT_CUDA_TRY(CALL(TexObjectGetResourceDesc, 5000, &texture->resource, handle));
    GT_CUDA_TRY(CALL(TexObjectGetTextureDesc, 5000, &texture->sampling, handle));
    if (gt_gpu_texture_memory(texture))
        return cudaSuccess;
    if (texture->resource.resType != CU_RESOURCE_TYPE_ARRAY ||
        (CALL(TexObjectGetResourceViewDesc, 5000, &view, handle) == cudaSuccess &&
         view.format != CU_RES_VIEW_FORMAT_NONE))
        return cudaErrorNotSupported;
    GT_CUDA_TRY(
        CALL(Array3DGetDescriptor, 3020, &texture->array, texture->resource.res.array.hArray));
    return element_bytes(&texture->array) ? cudaSuccess : cudaErrorNotSupported;
}

void *gt_gpu_texture_memory(const gt_gpu_texture *texture)
{
    const CUDA_RESOURCE_DESC *resource = &texture->resource;
    return gt_pointer_to(resource->resType == CU_RESOURCE_TYPE_LINEAR ? resource->res.linear.devPtr
                         : resource->resType == CU_RESOURCE_TYPE_PITCH2D
                             ? resource->res.pitch2D.devPtr
                             : 0);
}

static CUDA_MEMCPY3D copy_of_all(const CUDA_ARRAY3D_DESCRIPTOR *array)
{
    size_t row = array->Width * element_bytes(array), rows = array->Height ? array->Height : 1;
    return (CUDA_MEMCPY3D){.WidthInBytes = row,
                           .Height = rows,
                           .Depth = array->Depth ? array->Depth : 1,
                           .srcPitch = row,
                           .srcHeight = rows,
                           .dstPitch = row,
                           .dstHeight = rows};
}

size_t gt_gpu_texture_bytes(const gt_gpu_texture *texture)
{
    CUDA_MEMCPY3D copy = copy_of_all(&texture->array);
    return copy.WidthInBytes * copy.Height * copy.Depth;
}

cudaError_t gt_gpu_read_texture(const gt_gpu_texture *texture, void *elements, cudaStream_t stream)
{
    CUDA_MEMCPY3D copy = copy_of_all(&texture->array);
    copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.srcArray = texture->resource.res.array.hArray;
    copy.dstMemoryType = CU_MEMORYTYPE_HOST;
    copy.dstHost = elements;
    return gt_gpu_texture_memory(texture) ? cudaSuccess : CALL(Memcpy3DAsync, 3020, &copy, stream);
}

cudaError_t gt_gpu_make_texture(const gt_gpu_texture *texture, const void *elements,
                                uint64_t *handle)
{
    CUDA_RESOURCE_DESC resource = texture->resource;
    CUtexObject made;
    if (!gt_gpu_texture_memory(texture)) {
        CUDA_MEMCPY3D copy = copy_of_all(&texture->array);
        resource.resType = CU_RESOURCE_TYPE_ARRAY;
        GT_CUDA_TRY(CALL(Array3DCreate, 3020, &resource.res.array.hArray, &texture->array));
        copy.srcMemoryType = CU_MEMORYTYPE_HOST;
        copy.srcHost = elements;
        copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
        copy.dstArray = resource.res.array.hArray;
        GT_CUDA_TRY(CALL(Memcpy3D, 3020, &copy));
    }
    GT_CUDA_TRY(CALL(TexObjectCreate, 5000, &made, &resource, &texture->sampling, NULL));
    *handle = made;
    return cudaSuccess;
}
