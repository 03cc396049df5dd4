/* src/gpu on the scripted driver, and that the driver shows the mistakes that it is there to show.
 * tests/gpu/test_driver.cu asks the real one. */
#include "gpu/settings.h"
#include "stand_in/scene.h"

#include <cuda.h>
#include <pthread.h>
#include <stdlib.h>

#define assert_cuda(call, expected) ck_assert_int_eq(call, expected)
#define assert_done(call) assert_cuda(call, cudaSuccess)

static char a, b;
static const gt_region region_a = {&a, 1, 1, 1}, region_b = {&b, 1, 1, 1};

static scene *deferred_scene(void)
{
    scene *s = scene_new();
    for (int i = 0; i < 3; i++)
        s->function.parameters[i] = sizeof(void *);
    return s;
}

TEST(work_is_done_only_once_its_own_stream_is_waited_for)
{
    scene *s = deferred_scene();
    s->call.stream = fake_stream_new(FAKE_NON_BLOCKING);
    scene_start(s);
    assert_ok(gridtune_launch(s->kernel, &s->call));
    s->n = 0;
    assert_done(gt_gpu_wait(NULL));
    ck_assert(scene_is_untouched(s));
    assert_done(gt_gpu_wait(s->call.stream));
    ck_assert(scene_is_doubled(s));
}

LOOP_TEST(only_a_blocking_stream_is_ordered_with_the_legacy_stream, 0, 2)
{
    cudaStream_t other;
    assert_done(gt_gpu_stream_create(_i ? GT_BLOCKING_STREAM : GT_NON_BLOCKING_STREAM, &other));
    assert_done(gt_gpu_fill(&region_a, 7, NULL));
    assert_done(gt_gpu_copy(&region_b, &region_a, other));
    assert_cuda(gt_gpu_stream_query(other), cudaErrorNotReady);
    assert_done(gt_gpu_wait(other));
    ck_assert_int_eq(b, _i ? 7 : 0);
}

LOOP_TEST(a_tune_follows_the_streams_earlier_work_and_leaves_none_behind, 0, 4)
{
    scene *s = deferred_scene();
    s->call.stream = _i ? fake_stream_new((fake_stream_kind)(_i - 1)) : NULL;
    s->written.role = GRIDTUNE_INOUT;
    s->in = s->output;
    scene_start(s);
    gt_region from = {s->input, sizeof s->input, 1, 0}, to = {s->output, sizeof s->input, 1, 0};
    assert_done(gt_gpu_copy(&to, &from, s->call.stream));
    assert_ok(scene_tune(s));
    ck_assert(s->result.verified && s->result.config.block[0] == BEST_BLOCK);
    ck_assert_mem_eq(s->output, s->input, sizeof s->input);
    fake_synchronize();
    ck_assert_mem_eq(s->output, s->input, sizeof s->input);
}

static void *allocate_in_mode(void *mode)
{
    void *data;
    gt_gpu_swap_capture_mode(mode);
    gt_gpu_allocate(GT_DEVICE_MEMORY, 1, &data);
    gt_gpu_free(GT_DEVICE_MEMORY, data);
    return NULL;
}

LOOP_TEST(an_allocation_breaks_another_threads_capture_if_both_modes_are_global, 0, 9)
{
    enum cudaStreamCaptureMode theirs = _i / 3, ours = _i % 3;
    bool breaks = theirs == cudaStreamCaptureModeGlobal && ours == cudaStreamCaptureModeGlobal;
    cudaStream_t captured = fake_stream_new(FAKE_NON_BLOCKING);
    pthread_t thread;
    fake_begin_capture(captured, theirs);
    pthread_create(&thread, NULL, allocate_in_mode, &ours);
    pthread_join(thread, NULL);
    ck_assert_int_eq(fake_end_capture(captured), !breaks);
}

LOOP_TEST(a_capture_takes_work_and_forbids_the_legacy_stream, 0, 2)
{
    cudaStream_t captured = fake_stream_new(FAKE_BLOCKING);
    bool capturing;
    fake_begin_capture(captured, cudaStreamCaptureModeRelaxed);
    assert_done(gt_gpu_fill(&region_a, 7, captured));
    assert_done(gt_gpu_is_capturing(NULL, &capturing));
    ck_assert(capturing);
    if (_i)
        assert_cuda(gt_gpu_wait(NULL), cudaErrorStreamCaptureImplicit);
    ck_assert_int_eq(fake_end_capture(captured), !_i);
    fake_synchronize();
    ck_assert(a == 0 && fake.captured == 1);
}

static cudaError_t is_misaligned(const gridtune_plan *plan)
{
    (void)plan;
    return cudaErrorMisalignedAddress;
}

TEST(a_fault_shows_at_the_wait_and_stays)
{
    scene *s = deferred_scene();
    s->function.outcome = is_misaligned;
    scene_start(s);
    assert_ok(gridtune_launch(s->kernel, &s->call));
    assert_done(gt_gpu_fill(&region_a, 7, NULL));
    assert_cuda(gt_gpu_wait(NULL), cudaErrorMisalignedAddress);
    assert_cuda(gt_gpu_fill(&region_a, 7, NULL), cudaErrorMisalignedAddress);
    ck_assert_int_eq(a, 0);
    ck_assert(gt_gpu_is_fault(cudaErrorMisalignedAddress));
    ck_assert(!gt_gpu_is_fault(cudaErrorStreamCaptureImplicit));
}

LOOP_TEST(only_mapped_memory_is_freed_without_waiting_for_a_busy_stream, 0, 2)
{
    cudaStream_t busy = fake_stream_new(FAKE_NON_BLOCKING);
    void *data;
    size_t bytes = 1;
    fake_set_busy(busy, true);
    assert_cuda(gt_gpu_stream_query(busy), cudaErrorNotReady);
    assert_done(gt_gpu_allocate_mapped((gt_memory)_i, &bytes, &data));
    ck_assert_uint_eq(gt_gpu_find_allocation(data).bytes, bytes);
    gt_gpu_free_mapped(data, bytes);
    ck_assert_int_eq(fake.stalls, 0);
    assert_done(gt_gpu_allocate((gt_memory)_i, 1, &data));
    gt_gpu_free((gt_memory)_i, data);
    ck_assert(fake.stalls == 1 && fake.live_allocations == 0);
}

LOOP_TEST(a_pointer_leads_to_its_allocation, GT_ALLOCATION_DEVICE, GT_ALLOCATION_FOREIGN + 1)
{
    static char memory[100];
    fake_add_allocation(memory + 10, 50, (gt_allocation_kind)_i);
    gt_gpu_allocation found = gt_gpu_find_allocation(memory + 59);
    ck_assert((int)found.kind == _i && found.base == memory + 10 && found.bytes == 50);
    ck_assert_int_eq(gt_gpu_find_allocation(memory + 60).kind, GT_ALLOCATION_NONE);
    ck_assert_int_eq(gt_gpu_find_allocation(NULL).kind, GT_ALLOCATION_NONE);
}

TEST(memory_is_mapped_at_the_wanted_address_or_not_at_all)
{
    char *base;
    size_t bytes = 2 * GT_GPU_RESERVE_UNIT;
    assert_done(gt_gpu_allocate_mapped(GT_DEVICE_MEMORY, &bytes, (void **)&base));
    char *wanted = base + -(uintptr_t)base % GT_GPU_RESERVE_UNIT;
    assert_cuda(gt_gpu_reserve(wanted, GT_GPU_RESERVE_UNIT), cudaErrorAlreadyMapped);
    gt_gpu_free_mapped(base, bytes);
    assert_done(gt_gpu_reserve(wanted, GT_GPU_RESERVE_UNIT));
    for (long step = 1; fake.failing_call = fake.calls + step, gt_gpu_map(wanted, GT_GPU_MAP_UNIT);
         step++)
        ck_assert_int_eq(fake.live_allocations, 0);
    wanted[GT_GPU_MAP_UNIT - 1] = 1;
    ck_assert_ptr_eq(gt_gpu_find_allocation(wanted + 1).base, wanted);
}

LOOP_TEST(a_cukernel_and_a_cufunction_are_described_and_tuned_alike, 0, 2)
{
    scene *s = deferred_scene();
    s->function.is_cufunction = _i;
    s->function.variables = (fake_variable[]){{"table", &a, 1}, {0}};
    s->function.ptx_architecture = 80;
    s->call.shared_bytes = 100 << 10;
    cudaKernel_t kernel = s->desc.function.kernel;
    gt_gpu_parameter parameters[2];
    size_t count, bytes;
    int binary, ptx;
    void *table;
    assert_done(gt_gpu_function_parameters(kernel, parameters, 2, &count));
    ck_assert(count == 3 && parameters[1].offset == 8 && parameters[1].size == 8);
    assert_done(gt_gpu_function_architecture(kernel, &binary, &ptx));
    ck_assert(binary == 90 && ptx == 80);
    assert_done(gt_gpu_find_variable(kernel, "table", &table, &bytes));
    ck_assert(table == &a && bytes == 1);
    assert_cuda(gt_gpu_find_variable(kernel, "chair", &table, &bytes), cudaErrorSymbolNotFound);
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.config.block[0], BEST_BLOCK);

    fake_kernel other = s->function;
    gridtune_plan plan = scene_lookup(s, s->n);
    plan.function = &other;
    assert_cuda(gt_gpu_launch(&plan, &s->call), cudaErrorInvalidValue);
    assert_done(gt_gpu_copy_attributes((cudaKernel_t)&other, kernel));
    assert_done(gt_gpu_launch(&plan, &s->call));
    assert_done(gt_gpu_wait(NULL));

    /* With more static shared memory, a variant could not be given the whole dynamic limit. */
    fake_kernel merged = s->function;
    merged.static_shared = 1024;
    assert_done(gt_gpu_copy_attributes((cudaKernel_t)&merged, kernel));
}

TEST(a_driver_for_cuda_12_1_tunes_and_names_what_it_lacks)
{
    scene *s = deferred_scene();
    const char *name;
    size_t count;
    fake.driver_version = 12010;
    s->desc.version = "1";
    scene_start(s);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(s->result.config.block[0], BEST_BLOCK);
    cudaKernel_t kernel = s->desc.function.kernel;
    assert_contains(gt_gpu_error_text(gt_gpu_function_name(kernel, &name)), "cuFuncGetName");
    assert_contains(gt_gpu_error_text(gt_gpu_function_parameters(kernel, NULL, 0, &count)), "12.4");
}

TEST(a_driver_from_before_cuda_12_is_no_usable_gpu)
{
    fake.driver_version = 11080;
    assert_status(scene_try_start(scene_new()), GRIDTUNE_ERROR_NO_GPU);
    assert_contains(gridtune_last_error(), "CUDA driver version is insufficient");
}

TEST(a_failed_load_gives_the_compilers_log_and_keeps_nothing)
{
    gt_gpu_library *library;
    char log[8];
    fake.jit_log = "line 3: error";
    assert_cuda(gt_gpu_load(".version 99", &library, log, sizeof log), cudaErrorInvalidPtx);
    ck_assert_str_eq(log, "line 3:");
    ck_assert(!library && fake.live_libraries == 0);
}

TEST(a_device_is_chosen_by_uuid_and_stays_current_after_a_reset)
{
    gt_gpu_device device;
    fake.device_count = 3;
    assert_done(gt_gpu_describe_device(2, &device));
    assert_done(gt_gpu_use_device(device.uuid));
    uint64_t before = gt_gpu_context_id();
    fake_reset_device();
    assert_done(gt_gpu_wait(NULL));
    ck_assert(fake_current_device == 2 && gt_gpu_context_id() != before);
    device.uuid[15]++;
    assert_cuda(gt_gpu_use_device(device.uuid), cudaErrorInvalidDevice);
}

TEST(another_process_finds_the_driver_and_its_script)
{
    setenv("LD_LIBRARY_PATH", build_path("tests/driver"), 1);
    setenv("STAND_IN_SCRIPT", build_path("tests/scripts/report.so"), 1);
    program_run run = run_program(build_path("tests/driver_client"), NULL);
    assert_exit(run, 0);
    ck_assert_str_eq(run.out, "Scripted GPU\n3 x 64: 42\n");
}

LOOP_TEST(every_driver_gives_the_context_of_a_green_stream, 0, 2)
{
    fake.driver_version = _i ? 12060 : fake.driver_version;
    gt_gpu_context context;
    assert_done(gt_gpu_stream_context(fake_stream_new(FAKE_GREEN), &context));
    ck_assert(context.id && context.id != gt_gpu_context_id());
}

TEST(the_contexts_cache_preference_counts_as_a_carve_out)
{
    static const int carveouts[] = {[CU_FUNC_CACHE_PREFER_NONE] = -1,
                                    [CU_FUNC_CACHE_PREFER_SHARED] = 100,
                                    [CU_FUNC_CACHE_PREFER_L1] = 0,
                                    [CU_FUNC_CACHE_PREFER_EQUAL] = 50};
    const fake_kernel kernels[] = {{"plain", .static_shared = 0},
                                   {"large", .static_shared = 48 << 10},
                                   {"barriers", .barriers = 16}};
    gt_gpu_settings settings;
    assert_done(gt_gpu_wait(NULL));
    for (size_t config = 0; config < GT_COUNT(carveouts); config++) {
        ck_assert(!cuCtxSetCacheConfig((CUfunc_cache)config));
        for (size_t i = 0; i < GT_COUNT(kernels); i++) {
            assert_done(gt_gpu_read_settings((cudaKernel_t)&kernels[i], &settings));
            ck_assert_int_eq(settings.carveout, carveouts[config]);
        }
    }
}
