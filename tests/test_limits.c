#include "space/limits.h"
#include "support/testing.h"

static const gt_device_limits hopper = {.major = 9,
                                        .max_threads_per_block = 1024,
                                        .max_threads_per_sm = 2048,
                                        .registers_per_block = 65536,
                                        .registers_per_sm = 65536,
                                        .shared_per_block = 49152,
                                        .shared_per_block_optin = 232448,
                                        .shared_per_sm = 233472,
                                        .shared_reserved_per_block = 1024};

static gt_function_limits function_with(unsigned registers)
{
    return (gt_function_limits){.registers = registers,
                                .max_threads = 1024,
                                .max_dynamic_shared = 232448,
                                .shared_carveout = -1};
}

static const char *refusal(const gt_function_limits *function, unsigned threads, size_t shared)
{
    static char reason[512];
    gt_text text = gt_text_in(reason, sizeof reason);
    ck_assert_uint_eq(gt_resident_blocks(&hopper, function, threads, shared), 0);
    gt_explain_refusal(&hopper, function, threads, shared, &text);
    return reason;
}

TEST(registers_are_counted_by_warp_and_partition)
{
    static const unsigned largest[][2] = {{0, 1024}, {64, 1024}, {65, 896},  {73, 768},
                                          {81, 640}, {100, 512}, {129, 384}, {255, 256}};
    for (size_t i = 0; i < GT_COUNT(largest); i++) {
        gt_function_limits function = function_with(largest[i][0]);
        ck_assert_uint_eq(gt_largest_resident_block(&hopper, &function, 1, 0, 0), largest[i][1]);
    }
    gt_function_limits function = function_with(65);
    ck_assert_uint_eq(gt_resident_blocks(&hopper, &function, 128, 0), 7);
    ck_assert_double_eq(gt_occupancy(&hopper, &function, 128, 0), 28.0 / 64);
}

TEST(shared_memory_includes_the_reserve)
{
    gt_function_limits function = function_with(32);
    ck_assert_uint_eq(gt_resident_blocks(&hopper, &function, 32, 233472 / 2 - 1024), 2);
    ck_assert_uint_eq(gt_resident_blocks(&hopper, &function, 32, 233472 / 2 - 1023), 1);
    ck_assert_uint_eq(gt_resident_blocks(&hopper, &function, 32, 232448), 1);
    ck_assert_uint_eq(gt_largest_resident_block(&hopper, &function, 2, 0, 256), 448);
    ck_assert_uint_eq(gt_largest_resident_block(&hopper, &function, 1, SIZE_MAX, SIZE_MAX), 0);
}

TEST(each_refusal_names_its_cause)
{
    gt_function_limits function = function_with(65);
    assert_contains(refusal(&function, 992, 0), "4 x 7 x 32 = 896 threads");
    assert_contains(refusal(&function, 0, 0), "1 to 1024 threads");
    assert_contains(refusal(&function, UINT32_MAX, 0), "1 to 1024 threads");
    assert_contains(refusal(&function, 32, 232449), "at most 232448");
    assert_contains(refusal(&function, 32, SIZE_MAX), "at most 232448");
    function.max_threads = 128;
    function.max_dynamic_shared = 49152;
    assert_contains(refusal(&function, 160, 0), "__launch_bounds__");
    assert_contains(refusal(&function, 128, 49153), "MaxDynamicSharedMemorySize is 49152");
}

TEST(a_gpu_newer_than_the_toolkit_is_estimated_from_its_own_sizes)
{
    gt_device_limits future = hopper;
    future.major = 99;
    gt_function_limits function = function_with(65);
    for (unsigned threads = 32; threads <= 1024; threads += 32)
        for (size_t shared = 0; shared < 300000; shared += 11111)
            ck_assert_uint_eq(gt_resident_blocks(&future, &function, threads, shared),
                              gt_resident_blocks(&hopper, &function, threads, shared));
    future.shared_per_sm = 512 * 1024;
    future.shared_per_block_optin = function.max_dynamic_shared = 511 * 1024;
    ck_assert_uint_eq(gt_resident_blocks(&future, &function, 64, 255 * 1024), 2);
    ck_assert_uint_eq(gt_resident_blocks(&future, &function, 64, 511 * 1024), 1);
    ck_assert_uint_eq(gt_resident_blocks(&future, &function, 64, 512 * 1024), 0);
}
