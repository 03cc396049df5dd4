/* Reading PTX and the reports of ptxas, without running the compiler. */
#include "compile/ptx.h"
#include "compile/usage.h"
#include "support/testing.h"

static gt_heap heap;

static gt_ptx kernels(void)
{
    gt_ptx ptx;
    assert_ok(
        gt_ptx_parse(&heap, read_file(source_path("tests/fuzz/seeds/ptx/kernels"), NULL), &ptx));
    return ptx;
}

TEST(a_kernel_is_found_by_any_name_that_picks_only_it)
{
    static const char *const names[][2] = {
        {"solver::relax<double, 26>", "solver::relax<double, 26u>"},
        {"relax<float,8>", "solver::relax<float, 8u>"},
        {"relax", "relax"},
        {"::relax", "relax"},
        {"hidden", "hidden"},
        {"(anonymous namespace)::hidden", "hidden"},
        {"f", "f"},
        {"tiled", "tiled"},
        {"scale(double*)", "scale(double*)"},
        {"_Z5scalePf", "scale(float*)"},
    };
    gt_ptx ptx = kernels();
    const gt_ptx_entry *entry;
    for (size_t i = 0; i < GT_COUNT(names); i++) {
        assert_ok(gt_ptx_find(&heap, &ptx, names[i][0], &entry));
        ck_assert_str_eq(entry->label, names[i][1]);
    }
    static const char *const unclear[][2] = {
        {"solver::relax", "ambiguous"}, {"scale", "ambiguous"}, {"lax", "unknown"}, {"", "unknown"},
        {"declared", "unknown"},        {NULL, "--kernel"}};
    for (size_t i = 0; i < GT_COUNT(unclear); i++) {
        assert_status(gt_ptx_find(&heap, &ptx, unclear[i][0], &entry), GRIDTUNE_ERROR_INVALID);
        assert_contains(gridtune_last_error(), unclear[i][1]);
        assert_contains(gridtune_last_error(), "\n  scale(float*)\n");
    }
}

TEST(parameters_and_bounds_are_read)
{
    static const gt_parameter expected[] = {{GT_PARAMETER_INTEGER, 8},
                                            {GT_PARAMETER_BYTES, 16},
                                            {GT_PARAMETER_INTEGER, 1},
                                            {GT_PARAMETER_FLOAT, 4}};
    gt_ptx ptx = kernels();
    ck_assert_uint_eq(ptx.count, 8);
    const gt_ptx_entry *entry;
    assert_ok(gt_ptx_find(&heap, &ptx, "hidden", &entry));
    ck_assert_uint_eq(entry->max_threads, 128);
    ck_assert_uint_eq(entry->parameter_count, GT_COUNT(expected));
    for (size_t i = 0; i < GT_COUNT(expected); i++) {
        ck_assert_int_eq(entry->parameters[i].kind, expected[i].kind);
        ck_assert_uint_eq(entry->parameters[i].size, expected[i].size);
    }
    assert_status(gt_ptx_parse(&heap, ".version 8.0 .target sm_90 .entry cut(.param", &ptx),
                  GRIDTUNE_ERROR_INVALID);
}

TEST(a_report_counts_callees_but_not_other_kernels)
{
    const char *report = read_file(source_path("tests/fuzz/seeds/ptxas_report/two_kernels"), NULL);
    gt_usage usage;
    assert_ok(gt_usage_parse(report, "k", &usage));
    ck_assert(usage.registers == 40 && usage.barriers == 2 && usage.static_shared == 400);
    ck_assert(usage.spill_bytes == 20 && usage.local_bytes == 176);
    assert_ok(gt_usage_parse(report, "k2", &usage));
    ck_assert_uint_eq(usage.spill_bytes, 0);
    assert_status(gt_usage_parse(report, "callee", &usage), GRIDTUNE_ERROR_INVALID);
}
