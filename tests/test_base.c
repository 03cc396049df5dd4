/* Errors, names, text and statistics. */
#include "support/testing.h"

#include "base/names.h"
#include "base/stats.h"
#include "base/text.h"

TEST(a_message_can_wrap_the_last_one)
{
    gt_set_error("inner");
    assert_status(gt_fail(GRIDTUNE_ERROR_CACHE, "outer: %s", gridtune_last_error()),
                  GRIDTUNE_ERROR_CACHE);
    ck_assert_str_eq(gridtune_last_error(), "outer: inner");
    ck_assert_str_eq(gridtune_status_name(GRIDTUNE_ERROR_CACHE), "GRIDTUNE_ERROR_CACHE");
    ck_assert_str_eq(gridtune_status_meaning((gridtune_status)999), "an unknown status");
}

TEST(a_mistyped_word_lists_the_choices)
{
    int value;
    assert_ok(gt_name_parse(&gt_mode_names, "mode", "Cached", &value));
    ck_assert_int_eq(value, GRIDTUNE_MODE_CACHED);
    assert_status(gt_name_parse(&gt_effort_names, "effort", "fast", &value),
                  GRIDTUNE_ERROR_INVALID);
    assert_contains(gridtune_last_error(), "quick, default, exhaustive");
}

TEST(text_counts_what_did_not_fit)
{
    char buffer[6];
    gt_text text = gt_text_in(buffer, sizeof buffer);
    gt_text_add(&text, "%s", "abcd");
    gt_text_add(&text, "%d", 1234);
    gt_text_add(&text, "x");
    ck_assert_str_eq(buffer, "abcd1");
    ck_assert_uint_eq(text.length, 9);

    text = gt_text_in(buffer, sizeof buffer);
    for (int i = 0; i < 3; i++)
        gt_text_put(&text, "abc");
    ck_assert_str_eq(buffer, "abcab");
    ck_assert_ptr_null(gt_text_whole(&text));
    ck_assert_uint_eq(text.length, 9);
}

TEST(text_on_a_heap_grows_to_hold_every_piece)
{
    gt_heap heap = {0};
    gt_text text = gt_text_on(&heap);
    ck_assert_str_eq(gt_text_whole(&text), "");
    const char *expected = "";
    for (int width = 1; width < 100; width++) {
        gt_text_add(&text, "%*d", width, 7);
        gt_text_put(&text, format_text("%*s", width, "|"));
        expected = format_text("%s%*d%*s", expected, width, 7, width, "|");
        ck_assert_str_eq(gt_text_whole(&text), expected);
    }
    gt_heap_free(&heap);
}

TEST(a_summary_is_the_median_and_the_middle_range)
{
    double samples[] = {11, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    gt_summary summary = gt_summarize(samples, GT_COUNT(samples));
    ck_assert_double_eq(summary.median, 6);
    ck_assert_double_eq_tol(summary.spread, 8.0 / 6, 1e-12);
}
