/* For the suites of the cache and of the subcommands that read it. */
#ifndef GT_TESTS_STORED_H
#define GT_TESTS_STORED_H

#include "store/record.h"
#include "support/testing.h"

#include <jansson.h>

#define SAMPLE_DEVICE "Test GPU A100, sm_80, 108 SMs, 40 GiB"

/* Has five trials over two axes, of which one was wrong and one could not launch. */
gt_winner_record sample_winner(const char *kernel, uint64_t size);
gt_fault_record sample_fault(const char *kernel);

/* Gives the winner `count` trials with distinct configurations. */
void give_trials(gt_winner_record *winner, size_t count);

const char *cache_path(void); /* what GRIDTUNE_CACHE names */
gridtune_status put_winner(const char *path, const gt_winner_record *winner);
void store(gt_winner_record winner);
void store_fault(gt_fault_record fault);

/* Everything, trials too. It lasts until the next call. */
const gt_contents *load_all(const char *path);

/* Runs SQL as a person with the sqlite3 shell would. Gives the last row's first column, or "". */
const char *run_sql(const char *path, const char *sql);

typedef struct file_bytes {
    const char *path, *bytes;
    size_t size;
} file_bytes;

file_bytes remember_file(const char *path);
void assert_unchanged(file_bytes before);
void copy_file(const char *from, const char *to);
bool file_exists(const char *path);

/* The output of a run that must have succeeded. It lasts until the next call. */
json_t *json_output(program_run run);

#endif
