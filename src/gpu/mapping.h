/* Memory that stands in for some of the program's. */
#ifndef GT_GPU_MAPPING_H
#define GT_GPU_MAPPING_H

#include "gpu/gpu.h"

/* It has gigabytes of unmapped addresses on each side. Starts as zeros. */
typedef struct gt_fenced {
    char *data;
    char *reserved, *mapped;
    size_t reserved_bytes, mapped_bytes;
} gt_fenced;

/* `data` gets the low 32 bits of `like`. It fails as gt_gpu_allocate_mapped does. */
cudaError_t gt_gpu_allocate_fenced(gt_memory kind, uintptr_t like, size_t bytes, gt_fenced *fenced);

/* Waits for nothing. Zeros are harmless. */
void gt_gpu_free_fenced(gt_fenced *fenced);

#endif
