#include "support/stored.h"

#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

gt_winner_record sample_winner(const char *kernel, uint64_t size)
{
    static const gt_trial_record trials[] = {
        {.config = "block_size_x=256,y_split=1", GT_TRIAL_MEASURED, "", 0.5, 0.02, 9, 40, 0, 0.75},
        {.config = "block_size_x=64,y_split=2",
         GT_TRIAL_WRONG,
         "element 7 differs",
         0,
         0,
         0,
         40,
         0,
         0.5},
        {.config = "block_size_x=128,y_split=2",
         GT_TRIAL_MEASURED,
         "",
         0.125,
         0.01,
         12,
         40,
         16,
         0.5},
        {.config = "block_size_x=512,y_split=1",
         GT_TRIAL_MEASURED,
         "",
         0.1 + 0.2,
         0.03,
         3,
         40,
         0,
         1},
        {.config = "block_size_x=512,y_split=4",
         GT_TRIAL_ILLEGAL,
         "too many registers",
         0,
         0,
         0,
         40,
         0,
         0},
    };
    return (gt_winner_record){
        .identity = {SAMPLE_DEVICE, kernel, "0123456789abcdef", "a space", ""},
        .extent = {size, 1, 1},
        .generation = 1,
        .config = "block_size_x=128,y_split=2",
        .state = GT_FINAL,
        .verified = true,
        .effort = GRIDTUNE_EFFORT_DEFAULT,
        .time_ms = 0.125,
        .spread = 0.01,
        .baseline_ms = 0.5,
        .cold = {0.5, 0.625},
        .tune_ms = 20,
        .tuned_at = 1700000000,
        .baseline_config = "block_size_x=256,y_split=1",
        .occupancy_config = "block_size_x=512,y_split=1",
        .axes = "block_size_x=64,128,256,512;y_split=1,2,4",
        .candidates = 11,
        .trials = trials,
        .trial_count = GT_COUNT(trials),
    };
}

gt_fault_record sample_fault(const char *kernel)
{
    return (gt_fault_record){sample_winner(kernel, 1).identity, "block_size_x=64,y_split=4",
                             "an illegal address", 1700000000};
}

void give_trials(gt_winner_record *winner, size_t count)
{
    static gt_heap heap;
    gt_trial_record *trials = gt_heap_array(&heap, count, sizeof *trials);
    ck_assert_ptr_nonnull(trials);
    for (size_t i = 0; i < count; i++) {
        char config[96];
        snprintf(config, sizeof config, "variant=v%zu,block_size_x=%zu,y_split=%zu,tile=%zu", i % 2,
                 32 * (i / 2 % 32 + 1), i / 64 % 8 + 1, i / 512);
        trials[i] = (gt_trial_record){.config = gt_heap_string(&heap, config),
                                      .reason = "",
                                      .time_ms = 1 + (double)(i * 37 % 101) / 50,
                                      .samples = 1,
                                      .occupancy = (double)(i % 9) / 8};
    }
    winner->config = winner->baseline_config = trials[0].config;
    winner->occupancy_config = winner->axes = "";
    winner->trials = trials;
    winner->candidates = winner->trial_count = count;
}

const char *cache_path(void)
{
    return scratch_path("cache.db");
}

gridtune_status put_winner(const char *path, const gt_winner_record *winner)
{
    return gt_cache_write(path, &(gt_change){.winner = winner}, NULL);
}

void store(gt_winner_record winner)
{
    assert_ok(put_winner(cache_path(), &winner));
}

void store_fault(gt_fault_record fault)
{
    assert_ok(gt_cache_write(cache_path(), &(gt_change){.fault = &fault}, NULL));
}

const gt_contents *load_all(const char *path)
{
    static gt_contents contents;
    gt_contents_free(&contents);
    assert_ok(gt_cache_load(path, &(gt_cache_query){.with_trials = true}, &contents));
    return &contents;
}

static int keep_first_column(void *result, int count, char **columns, char **names)
{
    (void)count, (void)names;
    *(const char **)result = format_text("%s", columns[0] ? columns[0] : "");
    return 0;
}

const char *run_sql(const char *path, const char *sql)
{
    sqlite3 *connection;
    const char *result = "";
    ck_assert_int_eq(sqlite3_open(path, &connection), SQLITE_OK);
    int code = sqlite3_exec(connection, sql, keep_first_column, &result, NULL);
    ck_assert_msg(code == SQLITE_OK, "%s: %s", sql, sqlite3_errmsg(connection));
    sqlite3_close(connection);
    return result;
}

file_bytes remember_file(const char *path)
{
    file_bytes file = {.path = path};
    file.bytes = read_file(path, &file.size);
    return file;
}

void assert_unchanged(file_bytes before)
{
    file_bytes now = remember_file(before.path);
    ck_assert_msg(now.size == before.size && memcmp(now.bytes, before.bytes, now.size) == 0,
                  "%s has changed", before.path);
}

void copy_file(const char *from, const char *to)
{
    file_bytes source = remember_file(from);
    FILE *file = fopen(to, "wb");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(source.bytes, 1, source.size, file), source.size);
    ck_assert_int_eq(fclose(file), 0);
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

json_t *json_output(program_run run)
{
    static json_t *value;
    json_decref(value);
    assert_exit(run, 0);
    json_error_t error;
    value = json_loads(run.out, JSON_REJECT_DUPLICATES, &error);
    ck_assert_msg(value != NULL, "line %d: %s", error.line, error.text);
    return value;
}
