/* Recorded sweeps, as Kernel Tuner's cache files or T4 results: reading, replaying and writing
 * them. Failures come back as a status, with the message in gridtune_last_error(). */
#ifndef GT_CLI_SHARED_RECORDING_H
#define GT_CLI_SHARED_RECORDING_H

#include "base/names.h"
#include "search/search.h"

#include <jansson.h>

/* ---- Reading --------------------------------------------------------------------------------- */

#define CLI_RECORDING_MAX_MIB 1024

typedef struct cli_recorded_candidate {
    const char *key;
    const json_t *entry;
    double *times;     /* ms, ascending */
    size_t time_count; /* 0 if it failed */
    double true_time;  /* the median */
} cli_recorded_candidate;

typedef struct cli_recording {
    json_t *document; /* owns every string here */
    const char *device_name;
    const char *kernel_name;
    const char *objective; /* what its own tuner sought; a replay always seeks the least time */

    gt_search_axis axes[GT_SEARCH_MAX_AXES];
    size_t axis_count;
    uint16_t *coordinates;
    cli_recorded_candidate *candidates;
    uint32_t candidate_count;

    uint32_t best;    /* by true time; there always is one */
    double pass_time; /* ms for one launch of each candidate */
} cli_recording;

/* After a failure there is nothing to free. */
gridtune_status cli_recording_read(const char *path, cli_recording *recording);

/* The same from memory. It changes `text`, which has CLI_RECORDING_SLACK spare bytes at its end. */
#define CLI_RECORDING_SLACK 2
gridtune_status cli_recording_parse(char *text, size_t size, cli_recording *recording);

void cli_recording_free(cli_recording *recording);

/* ---- Replaying ------------------------------------------------------------------------------- */

typedef struct cli_replay_options {
    gridtune_effort effort;
    uint64_t seed;

    /* As in gt_search_problem; all may be zeros. */
    const uint32_t *seeds;
    size_t seed_count;
    gt_search_builds builds;

    /* NULL, or called with each batch once it has run. A failed launch has a time of NAN. */
    void (*observe)(void *user, gt_search_batch batch, const double *times);
    void *user;
} cli_replay_options;

typedef struct cli_replay_result {
    gt_verdict verdict;
    double regret;   /* the winner's true time / the best true time */
    double cost;     /* in passes */
    double spent_ms; /* the sum of the samples */
    size_t samples;
    size_t batches;
    size_t visited; /* distinct candidates */
} cli_replay_result;

/* Runs the search, which sees the axes and the samples that it asks for, and nothing else. */
gridtune_status cli_recording_replay(const cli_recording *recording,
                                     const cli_replay_options *options, cli_replay_result *result);

/* ---- Writing --------------------------------------------------------------------------------- */

typedef struct cli_recorder cli_recorder;

gridtune_status cli_recorder_create(const char *device_name, const char *kernel_name,
                                    const uint64_t extent[3], cli_recorder **recorder);

/* `config` is "name=value,...", with the same names in the same order for every candidate. With no
 * samples the candidate is recorded as failed. */
gridtune_status cli_recorder_add(cli_recorder *recorder, const char *config, const double *times_ms,
                                 size_t count);

typedef enum cli_record_format { CLI_RECORD_KERNEL_TUNER, CLI_RECORD_T4 } cli_record_format;
extern const gt_names cli_record_format_names;

/* A failed write leaves an earlier file at `path` as it was. */
gridtune_status cli_recorder_save(const cli_recorder *recorder, cli_record_format format,
                                  const char *path);

void cli_recorder_destroy(cli_recorder *recorder); /* NULL is harmless */

#endif
