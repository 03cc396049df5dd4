// Kernels from source, compiled by NVRTC and run on the GPU.
#include "fixture.cuh"

#include <stdlib.h>

// ITEMS=3 does not compile, and ITEMS=8 leaves out its last item.
static const char text[] = R"(
#include <cuda_fp16.h>
static_assert(BLOCK >= 32, "");
template <class T, int ITEMS> __global__ void twice(size_t n, const T *in, T *out)
{
    static_assert(ITEMS != 3, "planted");
    extern __shared__ float staged[];
    for (int k = 0; k < ITEMS - (ITEMS == 8); k++) {
        size_t i = (blockIdx.x * ITEMS + k) * BLOCK + threadIdx.x;
        staged[k * BLOCK + threadIdx.x] = i < n ? __half2float(__float2half(in[i])) : 0;
        __syncthreads();
        if (i < n)
            out[i] = 2 * staged[k * BLOCK + threadIdx.x];
    }
})";

static gridtune_kernel *add_source(logged_tuner &tuner)
{
    static const char *const parameters[] = {"BLOCK=32,256", "ITEMS=1,3,8,64"};
    static const char *const constraint = "ITEMS < 64 || BLOCK == 256";
    gridtune_kernel_desc desc = GRIDTUNE_KERNEL_DESC_INIT;
    desc.name = "twice";
    gridtune_source source = GRIDTUNE_SOURCE_INIT;
    source.text = text;
    source.function = "twice<float, ITEMS>";
    source.parameters = parameters;
    source.parameter_count = 2;
    source.constraints = &constraint;
    source.constraint_count = 1;
    source.block[0] = "BLOCK";
    source.items_per_thread[0] = "ITEMS";
    source.shared_bytes = "BLOCK * ITEMS * 4";
    gridtune_kernel *kernel;
    assert_ok(gridtune_register_source(tuner.tuner.get(), &desc, &source, &kernel));
    return kernel;
}

static std::string served(gridtune_kernel *kernel, const gridtune_call &call)
{
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    char config[GRIDTUNE_MAX_CONFIG_TEXT];
    assert_ok(gridtune_lookup(kernel, &call, &plan));
    ck_assert_int_eq(plan.origin, GRIDTUNE_ORIGIN_EXACT);
    assert_ok(gridtune_config_to_text(kernel, plan.config, config, sizeof config));
    return config;
}

TEST(a_source_is_tuned_and_then_served_with_no_compiler)
{
    const size_t n = 4000037;
    std::string winner;
    {
        logged_tuner tuner(GRIDTUNE_MODE_TUNE, GRIDTUNE_EFFORT_EXHAUSTIVE);
        gridtune_kernel *kernel = add_source(tuner);
        doubling data(n);
        gridtune_result result = tune(kernel, data.call);
        data.assert_untouched();
        ck_assert_uint_eq(result.compiled, 6);
        ck_assert_uint_ge(result.rejected, 2);
        winner = served(kernel, data.call);
        ck_assert_msg(winner == "BLOCK=256,ITEMS=1" || winner == "BLOCK=256,ITEMS=64", "%s",
                      winner.c_str());

        // It has more than 48 KB of shared memory.
        gridtune_config largest;
        assert_ok(gridtune_config_from_text(kernel, "BLOCK=256,ITEMS=64", &largest));
        assert_ok(gridtune_launch_config(kernel, &data.call, &largest));
        data.assert_doubled();
        gridtune_release(kernel);
    }
    setenv("GRIDTUNE_NVRTC", scratch_path("none.so"), 1);
    logged_tuner tuner(GRIDTUNE_MODE_CACHED);
    gridtune_kernel *kernel = add_source(tuner);
    doubling data(n);
    ck_assert(served(kernel, data.call) == winner);
    assert_ok(gridtune_launch(kernel, &data.call));
    data.assert_doubled();

    gridtune_argument arguments[3] = {GRIDTUNE_ARGUMENT_INIT};
    size_t count;
    assert_ok(gridtune_arguments(kernel, arguments, 3, &count));
    ck_assert(count == 3 && arguments[0].kind == GRIDTUNE_ARGUMENT_UNSIGNED &&
              arguments[2].kind == GRIDTUNE_ARGUMENT_POINTER && arguments[2].size == 8);
}

// Its winner is right for the first header, and for the second it would leave items out.
TEST(an_edit_to_a_header_that_a_macro_names_is_tuned_again)
{
    static const char *const parameter = "ITEMS=1,4";
    const char *option = format_text("-I%s", scratch_path(""));
    gridtune_kernel_desc desc = GRIDTUNE_KERNEL_DESC_INIT;
    desc.name = "twice";
    gridtune_source source = GRIDTUNE_SOURCE_INIT;
    source.text = R"(
#define HEADER "count.h"
#include HEADER
__global__ void twice(size_t n, const float *in, float *out)
{
    for (size_t k = 0, i = blockIdx.x * 32 * ITEMS + threadIdx.x; k < COUNT && i < n; k++, i += 32)
        out[i] = 2 * in[i];
})";
    source.function = "twice";
    source.parameters = &parameter;
    source.parameter_count = 1;
    source.options = &option;
    source.option_count = 1;
    source.block[0] = "32";
    source.items_per_thread[0] = "ITEMS";
    for (int start = 0; start < 3; start++) {
        write_scratch("count.h", start < 2 ? "#define COUNT ITEMS" : "#define COUNT 1");
        logged_tuner tuner(GRIDTUNE_MODE_TUNE, GRIDTUNE_EFFORT_EXHAUSTIVE);
        gridtune_kernel *kernel;
        assert_ok(gridtune_register_source(tuner.tuner.get(), &desc, &source, &kernel));
        doubling data(4000037);
        gridtune_result result = GRIDTUNE_RESULT_INIT;
        gridtune_tune_options options = GRIDTUNE_TUNE_OPTIONS_INIT;
        options.result = &result;
        assert_ok(gridtune_tune(kernel, &data.call, &options));
        ck_assert_str_eq(gridtune_outcome_name(result.outcome), start == 1 ? "cached" : "tuned");
        ck_assert(served(kernel, data.call) == (start < 2 ? "ITEMS=4" : "ITEMS=1"));
        assert_ok(gridtune_launch(kernel, &data.call));
        data.assert_doubled();
    }
}
