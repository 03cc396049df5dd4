/* Many processes that start at once and each store three winners in one cache. It needs no GPU.
 * Usage: crowd NEW_CACHE [PROCESSES] */
#include "base/clock.h"
#include "handle/stored.h"
#include "handle/tuner.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEYS = 3, TRIALS = 40 };

/* What a program does around its tunes: open, and for each key read and write; then close. */
static gridtune_status store_winners(const char *path, int process)
{
    static const char *const ignored[] = {"GRIDTUNE_CACHE", "GRIDTUNE_MODE", NULL};
    gridtune_options options = GRIDTUNE_OPTIONS_INIT;
    options.cache = path;
    options.log_level = GRIDTUNE_LOG_ERROR;
    gt_trial_record trials[TRIALS];
    for (int i = 0; i < TRIALS; i++)
        trials[i] = (gt_trial_record){.config = "block_size_x=64", .reason = ""};
    gt_winner_record winner = {.identity = {"a GPU", "kernel", "version:1", "a space", ""},
                               .generation = 1,
                               .extent = {4096, 1, 1},
                               .keys = {process},
                               .config = "block_size_x=64",
                               .trials = trials,
                               .trial_count = TRIALS};
    gridtune *tuner;
    GT_TRY(gt_tuner_open(&options, ignored, &tuner));
    gridtune_status status = GRIDTUNE_OK;
    for (; status == GRIDTUNE_OK && winner.keys[1] < KEYS; winner.keys[1]++) {
        gt_cache_query query = {.kernel = "kernel", .keys = winner.keys};
        status = gt_store_visit(&tuner->store, winner.keys[1] ? GT_WAIT_ONCE : GT_WAIT_IN_LINE,
                                query, &(gt_cache_visitor){0});
        if (status == GRIDTUNE_OK)
            status = gt_store_write(&tuner->store, (gt_change){.winner = &winner});
    }
    gridtune_close(tuner);
    return status;
}

int main(int argc, char **argv)
{
    long processes = argc > 2 ? strtol(argv[2], NULL, 10) : 1000;
    int start[2];
    if (argc < 2 || processes < 1 || access(argv[1], F_OK) == 0 || pipe(start) != 0)
        return fputs("Usage: crowd NEW_CACHE [PROCESSES]\n", stderr), 2;
    for (int i = 0; i < processes; i++) {
        pid_t child = fork();
        if (child < 0)
            return perror("fork"), 1;
        if (child > 0)
            continue;
        close(start[1]);
        _exit(read(start[0], &(char){0}, 1) != 0 || store_winners(argv[1], i) != GRIDTUNE_OK);
    }
    double started_ms = gt_now_ms();
    close(start[1]);
    while (wait(NULL) > 0)
        continue;
    double elapsed_ms = gt_now_ms() - started_ms;
    gt_contents stored = {0};
    if (gt_cache_load(argv[1], NULL, &stored) != GRIDTUNE_OK)
        fprintf(stderr, "%s\n", gridtune_last_error());
    printf("%ld processes stored %zu of %ld winners in %.2f s\n", processes, stored.winner_count,
           KEYS * processes, elapsed_ms / 1000);
    bool is_whole = stored.winner_count == (size_t)(KEYS * processes);
    gt_contents_free(&stored);
    return !is_whole;
}
