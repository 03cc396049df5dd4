/* Derived winners and their code: stored, shipped, merged, withdrawn and pruned. */
#include "derived_sample.h"
#include "handle/tuner.h"
#include "store/derived.h"

#include <stdlib.h>
#include <unistd.h>

static gridtune *tuner;
static const gt_device *device;
static int warnings;

static void count_warning(void *user, gridtune_log_level level, const char *message)
{
    (void)user, (void)message;
    warnings += level == GRIDTUNE_LOG_WARNING;
}

/* The program's next start, on a GPU that is SAMPLE_DEVICE at 40 GiB. */
static void start_with(gridtune_mode mode, double gibibytes)
{
    gt_gpu_device gpu = {.name = "Test GPU A100",
                         .memory_bytes = (uint64_t)(gibibytes * (1 << 30)),
                         .limits = {.major = 8, .sm_count = 108}};
    gridtune_options options = {.struct_size = sizeof options, .mode = mode, .log = count_warning};
    gridtune_close(tuner);
    assert_ok(gridtune_open(&options, &tuner));
    assert_ok(gt_described_device(tuner, &gpu, &device));
}

static void start(void)
{
    start_with(GRIDTUNE_MODE_TUNE, 40);
}

/* The one winner that saxpy has, or NULL. It lasts until the next call. */
static const gt_winner_record *served(void)
{
    static gt_contents found;
    gt_contents_free(&found);
    gt_identity identity = sample_derived("saxpy", 1).identity;
    assert_ok(gt_store_read_derived(&tuner->store, &device->model, &identity, &found));
    ck_assert_uint_le(found.winner_count, 1);
    return found.winner_count ? found.winners : NULL;
}

static bool has_code(const gt_winner_record *winner, gt_code_kind kind)
{
    gt_stored_code expected = sample_derived("saxpy", 1).code[kind];
    void *bytes;
    size_t size;
    assert_ok(gt_store_read_code(&tuner->store, winner, kind, &bytes, &size));
    ck_assert(!bytes || (size == expected.size && memcmp(bytes, expected.bytes, size) == 0));
    bool found = bytes != NULL;
    free(bytes);
    return found;
}

static const char *count(const char *table)
{
    return run_sql(cache_path(), format_text("SELECT count(*) FROM %s", table));
}

LOOP_TEST(a_winner_comes_back_with_its_code, 0, 2)
{
    gt_winner_record winner = sample_derived("saxpy", 4096), unnamed = winner;
    unnamed.code[GT_SPECIALISED].hash = unnamed.code[GT_GENERAL].hash = NULL;
    start();
    assert_ok(gt_store_put_with_code(&tuner->store, &unnamed, false));
    start_with(GRIDTUNE_MODE_CACHED, _i ? 39.39 : 39.56);
    const gt_winner_record *read = served();
    ck_assert(gt_records_equal(&gt_winner_layout, read, &winner));
    ck_assert_mem_eq(read->code[GT_GENERAL].bytes, winner.code[GT_GENERAL].bytes,
                     winner.code[GT_GENERAL].size);
    ck_assert(has_code(read, GT_SPECIALISED) && has_code(read, GT_GENERAL));
    ck_assert_uint_eq(load_all(cache_path())->winners->trial_count, winner.trial_count);
    ck_assert_str_eq(run_sql(cache_path(), "SELECT group_concat(kind) FROM winners"), "derived");
    ck_assert_int_eq(warnings, 0);
}

/* Caches hold these, so the rule may never change. */
TEST(the_hash_of_code_is_fixed)
{
    ck_assert_str_eq(sample_derived("saxpy", 1).code[GT_GENERAL].hash,
                     "a91ef0b9e40eae38f71fbfc7391e676f");
}

static const char *const damage[] = {
    "DELETE FROM code",
    "UPDATE code SET bytes = CAST(bytes || 'x' AS BLOB)",
    "UPDATE code SET bytes = x''",
    "UPDATE code SET bytes = 7",
    "UPDATE winners SET config = 'block_size_x=64,y_split=2'",
    "UPDATE winners SET specialised_contract = 'argument0=8', general_contract = ''",
    "UPDATE winners SET device = replace(device, '40 GiB', '41 GiB')",
    ("UPDATE winners SET (specialised, general) = (SELECT specialised, general FROM "
     "winners WHERE kernel = 'other')"),
};

LOOP_TEST(code_that_is_not_the_winners_own_is_not_returned, 0, GT_COUNT(damage))
{
    gt_winner_record other = sample_derived("other", 4096);
    other.identity.fingerprint = "fedcba9876543210";
    name_code(&other);
    store(sample_derived("saxpy", 4096));
    store(other);
    run_sql(cache_path(), damage[_i]);
    start();
    ck_assert_ptr_null(served());
    const gt_winner_record *damaged = load_all(cache_path())->winners;
    ck_assert(!has_code(damaged, GT_SPECIALISED) && !has_code(damaged, GT_GENERAL));
    ck_assert_int_eq(warnings, 1);

    assert_ok(gt_cache_remove(cache_path(), &(gt_contents){0}, true));
    ck_assert_str_eq(count("winners WHERE kernel = 'saxpy'"), "0");
}

TEST(storing_a_winner_again_mends_its_code)
{
    gt_winner_record winner = sample_derived("saxpy", 4096);
    store(winner);
    run_sql(cache_path(), "UPDATE code SET bytes = x'00'");
    gt_merge_counts counts;
    assert_ok(gt_cache_merge(cache_path(), &(gt_contents){.winners = &winner, .winner_count = 1},
                             &(gt_merge_options){0}, &counts));
    ck_assert_uint_eq(counts.replaced, 1);
    start();
    ck_assert(has_code(served(), GT_GENERAL));
}

LOOP_TEST(a_winner_without_its_code_is_refused, 0, 2)
{
    gt_winner_record winner = sample_derived("saxpy", 4096);
    winner.code[GT_GENERAL].bytes = _i ? NULL : specialised_code;
    assert_status(put_winner(cache_path(), &winner), GRIDTUNE_ERROR_CACHE);
    assert_contains(gridtune_last_error(), "its code is missing or damaged");
    ck_assert(!file_exists(cache_path()));
}

TEST(code_is_merged_with_its_winners_and_goes_with_the_last)
{
    store(sample_derived("saxpy", 4096));
    store(sample_derived("saxpy", 65536));
    gt_contents all = {0};
    gt_cache_query whole = {.with_trials = true, .with_code = true};
    assert_ok(gt_cache_load(cache_path(), &whole, &all));
    ck_assert_int_eq(unlink(cache_path()), 0);
    gt_merge_counts counts;
    for (size_t round = 0; round < 2; round++) {
        assert_ok(gt_cache_merge(cache_path(), &all, &(gt_merge_options){0}, &counts));
        ck_assert_uint_eq(round ? counts.unchanged : counts.added, 2);
    }
    for (size_t i = 0; i < 2; i++) {
        ck_assert_str_eq(count("code"), "2");
        gt_contents one = {.winners = &all.winners[i], .winner_count = 1};
        assert_ok(gt_cache_remove(cache_path(), &one, false));
    }
    ck_assert_str_eq(count("code"), "0");
    ck_assert_str_eq(count("trials"), "0");
    gt_contents_free(&all);
}

LOOP_TEST(a_withdrawn_winner_gives_way_to_the_original_even_if_shipped, 0, 2)
{
    gt_winner_record winner = sample_derived("saxpy", 4096);
    const char *shipped = scratch_path("shipped.db");
    assert_ok(put_winner(_i ? shipped : cache_path(), &winner));
    if (_i)
        setenv("GRIDTUNE_SHIPPED_CACHE", shipped, 1);
    start();
    ck_assert(has_code(served(), GT_GENERAL));
    assert_ok(gt_store_withdraw_derived(&tuner->store, served(), "it was slower"));
    start();
    ck_assert_str_eq(served()->config, winner.baseline_config);
    ck_assert(!has_code(served(), GT_GENERAL));
    ck_assert_str_eq(count("code"), "0");
    ck_assert_int_eq(warnings, 0);
}

TEST(the_modes_apply)
{
    gt_winner_record winner = sample_derived("saxpy", 4096);
    start_with(GRIDTUNE_MODE_CACHED, 40);
    assert_ok(gt_store_put_with_code(&tuner->store, &winner, true));
    ck_assert(!file_exists(cache_path()));
    store(winner);
    start_with(GRIDTUNE_MODE_OFF, 40);
    ck_assert_ptr_null(served());
    ck_assert_int_eq(warnings, 0);
    start_with(GRIDTUNE_MODE_CACHED, 80);
    ck_assert(!served() && !served());
    ck_assert_int_eq(warnings, 1);
}
