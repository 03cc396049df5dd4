/* Uses src/gpu in a process of its own, which finds the driver as a user's program would. */
#include "gpu/gpu.h"

#include <stdio.h>

int main(void)
{
    gt_gpu_device device;
    gt_gpu_library *library = NULL;
    cudaKernel_t kernel = NULL;
    int argument = 42;
    cudaError_t error = gt_gpu_describe_device(0, &device);
    if (!error && !(error = gt_gpu_load(".entry report", &library, NULL, 0)))
        error = gt_gpu_find_kernel(library, "report", &kernel);
    gridtune_plan plan = {
        .function = kernel, .grid = {3, 1, 1}, .block = {64, 1, 1}, .args = (void *[]){&argument}};
    if (!error && !(error = gt_gpu_launch(&plan, &(gridtune_call){0}))) {
        puts(device.name);
        error = gt_gpu_wait(NULL);
    }
    gt_gpu_unload(library);
    if (error)
        fprintf(stderr, "%s\n", gt_gpu_error_text(error));
    return error != cudaSuccess;
}
