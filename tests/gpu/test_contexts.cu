// A handle launches whichever context is current, and whichever context its stream has.
#include "fixture.cuh"

#include <cuda.h>
#include <dlfcn.h>

template <class... Arguments> static void call_driver(const char *name, Arguments... arguments)
{
    auto function =
        reinterpret_cast<CUresult (*)(Arguments...)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
    ck_assert_int_eq(function(arguments...), CUDA_SUCCESS);
}

__global__ void count_launch(int *launches)
{
    if (thread_index() == 0)
        ++*launches;
}

enum { OWN_CONTEXT, AFTER_A_RESET, OTHER_CONTEXT, OTHER_CONTEXTS_STREAM, SITUATIONS };

LOOP_TEST(each_launch_runs_once, 0, SITUATIONS)
{
    logged_tuner t(GRIDTUNE_MODE_CACHED);
    gridtune_kernel *kernel = t.add(describe(count_launch));
    if (_i == AFTER_A_RESET)
        assert_cuda(cudaDeviceReset());
    int *launches;
    assert_cuda(cudaHostAlloc(&launches, sizeof *launches, cudaHostAllocPortable));
    *launches = 0;

    CUcontext other;
    if (_i >= OTHER_CONTEXT)
        call_driver("cuCtxCreate_v2", &other, 0u, CUdevice(0));
    cudaStream_t stream;
    assert_cuda(cudaStreamCreate(&stream));
    if (_i == OTHER_CONTEXTS_STREAM)
        call_driver("cuCtxPopCurrent_v2", &other);

    void *args[] = {&launches};
    gridtune_call call = gridtune_call_1d(1, args, nullptr, 0, stream);
    for (int i = 0; i < 3; i++)
        assert_ok(gridtune_launch(kernel, &call));
    call_driver("cuStreamSynchronize", stream);
    ck_assert_int_eq(*launches, 3);
}
