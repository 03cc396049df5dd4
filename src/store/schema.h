/* The tables. Release 1.0 shares caches with this one: it never sees the tables that were added
 * since, and does not keep them up when it changes its own. */
#ifndef GT_STORE_SCHEMA_H
#define GT_STORE_SCHEMA_H

#define GT_APPLICATION_ID 1196709198 /* "GTUN" */

/* In the order of the layouts in record.h. */
#define GT_IDENTITY_COLUMNS "device, kernel, fingerprint, space, tag"
#define GT_KEY_COLUMNS "key_0, key_1, key_2, key_3"
#define GT_BUCKET_COLUMNS "bucket_x, bucket_y, bucket_z"
#define GT_WINNER_COLUMNS                                                                          \
    GT_IDENTITY_COLUMNS ", extent_x, extent_y, extent_z, " GT_KEY_COLUMNS                          \
                        ", config, state, verified, effort, time_ms, spread, baseline_ms, "        \
                        "tune_ms, tuned_at, baseline_config, occupancy_config, axes, candidates"
#define GT_NOTE_COLUMNS "narrowed, declared_bytes, source"
#define GT_DERIVED_COLUMNS GT_NOTE_COLUMNS ", conditions, specialised, general"
#define GT_TRIAL_COLUMNS                                                                           \
    "config, outcome, reason, time_ms, spread, samples, registers, local_bytes, occupancy"
#define GT_FAULT_COLUMNS GT_IDENTITY_COLUMNS ", config, reason, faulted_at"

/* 1.0 may give a deleted winner's id to another, so a note applies only while all these match. */
#define GT_NOTE_LINK "id, fingerprint, config, tuned_at, tune_ms"

/* The rows that gt_row_to_winner and gt_row_to_fault take. `compared` has a 0 or a 1 for each
 * position among the winner's trials. */
enum { GT_ID_AT, GT_COMPARED_AT, GT_BUCKETS_AT, GT_WINNER_AT = GT_BUCKETS_AT + 3 };
#define GT_SELECT_WINNERS                                                                          \
    "SELECT id, compared, " GT_BUCKET_COLUMNS ", " GT_WINNER_COLUMNS                               \
    ", ifnull(narrowed, 0), ifnull(declared_bytes, 0), ifnull(source, '')"                         \
    " FROM winners LEFT JOIN winner_notes USING (" GT_NOTE_LINK ")"
#define GT_SELECT_WINNERS_WITHOUT_NOTES                                                            \
    "SELECT id, NULL, " GT_BUCKET_COLUMNS ", " GT_WINNER_COLUMNS ", 0, 0, '' FROM winners"
#define GT_SELECT_DERIVED                                                                          \
    "SELECT id, compared, " GT_BUCKET_COLUMNS ", " GT_WINNER_COLUMNS ", " GT_DERIVED_COLUMNS       \
    " FROM derived_winners"
#define GT_SELECT_FAULTS "SELECT id, " GT_FAULT_COLUMNS " FROM faults"

/* What 1.0 creates. */
extern const char gt_first_schema[];

/* What was added since, and the names of its tables, of which the last is NULL. */
extern const char gt_added_schema[];
extern const char *const gt_added_tables[];

#endif
