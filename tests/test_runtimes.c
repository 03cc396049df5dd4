/* GRIDTUNE_FUNCTION must give the driver a handle that it knows, whichever CUDA runtime the program
 * has. This file plays the runtime. */
#include "support/testing.h"

#include <stdbool.h>

static char global_function, driver_kernel, driver_function;
static bool is_before_12_8;
static cudaError_t loading_error;

cudaError_t cudaPeekAtLastError(void)
{
    return cudaSuccess;
}

cudaError_t cudaGetKernel(cudaKernel_t *kernel, const void *entry)
{
    *kernel = is_before_12_8 ? (cudaKernel_t)entry : (cudaKernel_t)&driver_kernel;
    return cudaSuccess;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *entry)
{
    ck_assert_ptr_eq(entry, &global_function);
    if (loading_error == cudaSuccess)
        *function = (cudaFunction_t)&driver_function;
    return loading_error;
}

LOOP_TEST(each_runtime_gives_a_handle_of_the_driver, 0, 2)
{
    is_before_12_8 = _i;
    gridtune_function function = gridtune_function_of(&global_function);
    ck_assert_int_eq(function.error, cudaSuccess);
    ck_assert_ptr_eq(function.host, &global_function);
    ck_assert_ptr_eq(function.kernel, is_before_12_8 ? &driver_function : &driver_kernel);
}

TEST(an_old_runtime_says_why_it_has_no_function)
{
    is_before_12_8 = true;
    loading_error = cudaErrorNoKernelImageForDevice;
    gridtune_function function = gridtune_function_of(&global_function);
    ck_assert_int_eq(function.error, loading_error);
    ck_assert_ptr_null(function.kernel);
}
