// gridtune sweep FILE.cu on a real GPU, through the executable.
#include "support/testing.h"

#include <jansson.h>
#include <stdio.h>

static json_t *results_of(program_run run)
{
    fputs(run.err, stdout);
    assert_exit(run, 0);
    json_t *results = json_loads(run.out, 0, NULL);
    ck_assert_msg(results, "not JSON: %.1500s", run.out);
    ck_assert(json_is_true(json_object_get(results, "verified")));
    printf("winner %s, %.2f times the baseline, in %.0f ms\n",
           json_string_value(json_object_get(json_object_get(results, "winner"), "config")),
           json_real_value(json_object_get(results, "speedup")),
           json_real_value(json_object_get(results, "elapsed_ms")));
    fflush(stdout);
    return results;
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

// Every trial whose configuration starts with `prefix` and was not skipped has this outcome.
static void assert_outcome(const json_t *results, const char *prefix, const char *outcome)
{
    size_t index, found = 0;
    json_t *trial;
    json_array_foreach(json_object_get(results, "trials"), index, trial)
    {
        if (strncmp(text_of(trial, "config"), prefix, strlen(prefix)) != 0 ||
            !strcmp(text_of(trial, "outcome"), "skipped"))
            continue;
        ck_assert_msg(!strcmp(text_of(trial, "outcome"), outcome), "%s is %s, not %s: %s",
                      text_of(trial, "config"), text_of(trial, "outcome"), outcome,
                      text_of(trial, "reason"));
        found++;
    }
    ck_assert_msg(found, "no trial starts with %s", prefix);
}

TEST(the_example_is_swept_and_its_program_is_served_the_winner)
{
    const char *source = source_path("examples/sweep/smooth.cu");
    json_t *results = results_of(run_gridtune(
        "sweep", source, "--kernel", "smooth", "--size", "4M", "--block", "256", "-o",
        scratch_path("smooth_tuned.h"), "--define", "ITEMS=1,2,3,4,8,16", "--items-per-thread",
        "ITEMS", "--arg", "i32=n", "--arg", "f32:n:in", "--arg", "f32:n:out", "--json"));
    assert_outcome(results, "ITEMS=3,", "faulted");
    assert_outcome(results, "ITEMS=16,", "wrong");
    assert_outcome(results, "ITEMS=4,", "measured");

    const char *program = scratch_path("smooth"), *libraries = build_path("lib");
    program_run built =
        run_program("nvcc", source, "-arch=native", "-I", scratch_path(""), "-I",
                    source_path("include"), "-L", libraries, "-lgridtune", "-Xlinker",
                    format_text("-rpath=%s", libraries), "-o", program, (char *)NULL);
    assert_exit(built, 0);
    program_run served = run_program(program, (char *)NULL);
    assert_exit(served, 0);
    const char *winner = text_of(json_object_get(results, "winner"), "config");
    ck_assert_str_eq(served.out, format_text("exact: %s\n", winner));
    json_decref(results);
}

TEST(a_compile_failure_a_trap_and_a_time_limit_are_survived)
{
    const char *source = write_scratch("odd cases.cu", R"(
        static_assert(CASE != 1, "planted");
        namespace {
        __global__ void count(int n, int *out)
        {
            if (CASE == 2)
                __trap();
            for (long long start = clock64(); CASE == 3 && clock64() - start < 6000000000;)
                __nanosleep(1000);
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n)
                out[i] = i;
        }
        }
        int main() { count<<<1, 1>>>(0, nullptr); }
    )");
    json_t *results = results_of(run_gridtune(
        "sweep", source, "--size", "1000", "--block", "128", "--blocks", "128", "--define",
        "CASE=0,1,2,3,4", "--time-limit", "1.5", "--arg", "i32=n", "--arg", "i32:n:out", "--json"));
    assert_outcome(results, "CASE=1,", "compile_failed");
    assert_outcome(results, "CASE=2,", "faulted");
    assert_outcome(results, "CASE=3,", "timed_out");
    assert_outcome(results, "CASE=4,", "measured");
    json_decref(results);
}

TEST(launch_bounds_are_swept_on_a_template_that_updates_in_place)
{
    json_t *results = results_of(run_gridtune(
        "sweep", source_path("tests/sources/solver.cu"), "--kernel", "solver::relax<double, 26>",
        "--size", "1", "--block", "256", "--blocks", "256", "--launch-bounds", "128,256x8", "--arg",
        "f64:26K:inout:random=0,0.1", "--arg", "i32=3", "--json"));
    assert_outcome(results, "launch_bounds=128,", "illegal");
    assert_outcome(results, "launch_bounds=256x8,", "measured");
    // With 32 registers it spills.
    assert_contains(text_of(json_object_get(results, "winner"), "config"), "launch_bounds=0,");
    json_decref(results);
}

TEST(a_grid_stride_sum_with_shared_memory_is_swept)
{
    const char *source = write_scratch("sum.cu", R"(
        extern "C" __global__ void sum(const float *in, float *total, size_t n)
        {
            extern __shared__ float part[];
            part[threadIdx.x] = 0;
            for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
                part[threadIdx.x] += in[i];
            for (unsigned half = blockDim.x / 2; __syncthreads(), half; half /= 2)
                if (threadIdx.x < half)
                    part[threadIdx.x] += part[threadIdx.x + half];
            if (threadIdx.x == 0)
                atomicAdd(total, part[0]);
        }
    )");
    json_t *results =
        results_of(run_gridtune("sweep", source, "--size", "4M", "--block", "256", "--grid-stride",
                                "--shared-per-thread", "4", "--arg", "f32:n:in", "--arg",
                                "f32:1:zeroed:tolerance=1e-3", "--arg", "u64=n", "--json"));
    assert_outcome(results, "block_size_x=96,", "wrong");
    assert_outcome(results, "block_size_x=512,", "measured");
    json_decref(results);
}

TEST(a_template_for_kernel_tuner_is_swept_within_its_constraint)
{
    const char *source = write_scratch("fill.cu", R"(
        template <class T, int ITEMS> __global__ void fill(int n, T *out)
        {
            int i = blockIdx.x * block_size_x * ITEMS + threadIdx.x;
            for (int k = 0; k < ITEMS && i < n; k++, i += block_size_x)
                out[i] = i;
        }
    )");
    json_t *results = results_of(
        run_gridtune("sweep", source, "--kernel", "fill<float, ITEMS>", "--size", "1M", "--define",
                     "block_size_x=64,128", "--block", "block_size_x", "--define", "ITEMS=1,4",
                     "--items-per-thread", "ITEMS", "--constraint", "block_size_x * ITEMS <= 256",
                     "--arg", "i32=n", "--arg", "f32:n:out", "--json"));
    ck_assert_uint_eq(json_array_size(json_object_get(results, "trials")), 3);
    assert_outcome(results, "block_size_x=64,ITEMS=4", "measured");
    assert_outcome(results, "block_size_x=128,ITEMS=1", "measured");
    json_decref(results);
}
