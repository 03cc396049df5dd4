/* The tables of the present format. migration.h has those of earlier ones. */
#ifndef GT_STORE_SCHEMA_H
#define GT_STORE_SCHEMA_H

#define GT_APPLICATION_ID 1196709198 /* "GTUN" */

/* In the order of the layouts in record.h. A winner's stamp comes last. */
#define GT_IDENTITY_COLUMNS "device, kernel, fingerprint, space, tag"
#define GT_KEY_COLUMNS "key_0, key_1, key_2, key_3"
#define GT_BUCKET_COLUMNS "bucket_x, bucket_y, bucket_z"
#define GT_WINNER_COLUMNS                                                                          \
    "kind, " GT_BUCKET_COLUMNS ", " GT_IDENTITY_COLUMNS                                            \
    ", extent_x, extent_y, extent_z, " GT_KEY_COLUMNS                                              \
    ", config, state, verified, effort, time_ms, spread, baseline_ms, tune_ms, tuned_at, "         \
    "baseline_config, occupancy_config, axes, candidates, narrowed, declared_bytes, source, "      \
    "generation, cold_ms, cold_baseline_ms, specialised_contract, specialised, "                   \
    "general_contract, general, varying, launches, confirmed_gain, memory_ms, takes_any_block, "   \
    "stamp"
#define GT_TRIAL_COLUMNS                                                                           \
    "config, outcome, reason, time_ms, spread, samples, registers, local_bytes, occupancy, "       \
    "compared"
#define GT_FAULT_COLUMNS GT_IDENTITY_COLUMNS ", config, reason, faulted_at"

/* The rows that gt_row_to_winner and gt_row_to_fault take. */
enum { GT_ID_AT, GT_KIND_AT, GT_BUCKETS_AT, GT_WINNER_AT = GT_BUCKETS_AT + 3 };
#define GT_SELECT_WINNERS "SELECT id, " GT_WINNER_COLUMNS " FROM winners"
#define GT_SELECT_FAULTS "SELECT id, " GT_FAULT_COLUMNS " FROM faults"

/* Creates the tables that the file lacks, and marks it as a cache of this format. */
extern const char gt_schema[];

#endif
