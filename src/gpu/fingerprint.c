#include "gpu/gpu.h"

#include "code/hash.h"
#include "code/loaded.h"

uint64_t gt_gpu_hash(const void *bytes, size_t size, uint64_t seed)
{
    return gt_hash(bytes, size, seed);
}

gridtune_status gt_gpu_hash_code(const void *host_function, uint64_t *hash)
{
    return gt_loaded_binary_hash(host_function, hash);
}
