/* Loads and launches the kernels of trial/helpers.cu. */
#include "gpu/helpers.h"

#include "gpu/driver.h"

#include <pthread.h>

enum { COPY_THREADS = 256, COPY_MAX_BLOCKS = 1056 };

__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        "gt_helper_code: .incbin \"helpers.fatbin\"\n"
        ".popsection");
extern const char gt_helper_code[] __attribute__((visibility("hidden")));

/* A library belongs to no context, so this one serves every device and outlives their resets. */
cudaError_t gt_gpu_find_helper(const char *name, cudaKernel_t *kernel)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static gt_gpu_library *library;
    pthread_mutex_lock(&lock);
    cudaError_t error = library ? cudaSuccess : gt_gpu_load(gt_helper_code, &library, NULL, 0);
    if (error == cudaSuccess)
        error = gt_gpu_find_kernel(library, name, kernel);
    pthread_mutex_unlock(&lock);
    return error;
}

cudaError_t gt_gpu_load_helpers(void)
{
    static const char *const names[] = {"gridtune_gate", "gridtune_occupy", "gridtune_copy",
                                        "gridtune_evict", "gridtune_scan"};
    GT_CUDA_TRY(gt_driver_enter());
    for (size_t i = 0; i < GT_COUNT(names); i++) {
        cudaKernel_t kernel;
        CUfunction function;
        GT_CUDA_TRY(gt_gpu_find_helper(names[i], &kernel));
        GT_CUDA_TRY(GT_DRIVER(KernelGetFunction, &function, (CUkernel)kernel));
    }
    return cudaSuccess;
}

cudaError_t gt_gpu_launch_helper(const char *name, unsigned blocks, unsigned threads, void **args,
                                 cudaStream_t stream)
{
    cudaKernel_t kernel;
    GT_CUDA_TRY(gt_driver_enter());
    GT_CUDA_TRY(gt_gpu_find_helper(name, &kernel));
    return GT_DRIVER(LaunchKernel, (CUfunction)kernel, blocks, 1, 1, threads, 1, 1, 0, stream, args,
                     NULL);
}

cudaError_t gt_gpu_gate(gt_gate *gate, unsigned ticket, cudaStream_t stream)
{
    return gt_gpu_launch_helper("gridtune_gate", 1, 1, (void *[]){&gate, &ticket}, stream);
}

cudaError_t gt_gpu_copy_streaming(const gt_region *to, const gt_region *from, cudaStream_t stream)
{
    size_t bytes = from->row_bytes * from->rows;
    bool has_gaps = from->rows > 1 && (to->pitch > to->row_bytes || from->pitch > from->row_bytes);
    if (has_gaps || ((uintptr_t)to->data | (uintptr_t)from->data) % 16 != 0)
        return gt_gpu_copy(to, from, stream);
    size_t blocks = bytes / 16 / COPY_THREADS + 1;
    void *target = to->data, *source = from->data;
    return gt_gpu_launch_helper("gridtune_copy",
                                blocks < COPY_MAX_BLOCKS ? (unsigned)blocks : COPY_MAX_BLOCKS,
                                COPY_THREADS, (void *[]){&target, &source, &bytes}, stream);
}

cudaError_t gt_gpu_evict(void *data, size_t bytes, cudaStream_t stream)
{
    size_t count = bytes / 16;
    return gt_gpu_launch_helper("gridtune_evict", COPY_MAX_BLOCKS, COPY_THREADS,
                                (void *[]){&data, &count}, stream);
}
