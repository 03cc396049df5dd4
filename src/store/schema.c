#include "store/schema.h"

#include "store/cache.h"

#define QUOTED(token) #token
#define AS_TEXT(macro) QUOTED(macro)

/* clang-format off */
#define IDENTITY                                                                                   \
    "  id INTEGER PRIMARY KEY,\n"                                                                  \
    "  device TEXT NOT NULL, kernel TEXT NOT NULL, fingerprint TEXT NOT NULL,\n"                   \
    "  space TEXT NOT NULL, tag TEXT NOT NULL,\n"

#define WINNERS(more_columns) " (\n" IDENTITY                                                      \
    "  bucket_x INTEGER NOT NULL, bucket_y INTEGER NOT NULL, bucket_z INTEGER NOT NULL,\n"         \
    "  extent_x INTEGER NOT NULL, extent_y INTEGER NOT NULL, extent_z INTEGER NOT NULL,\n"         \
    "  key_0 INTEGER NOT NULL, key_1 INTEGER NOT NULL,\n"                                          \
    "  key_2 INTEGER NOT NULL, key_3 INTEGER NOT NULL,\n"                                          \
    "  config TEXT NOT NULL, state TEXT NOT NULL, verified INTEGER NOT NULL,\n"                    \
    "  effort TEXT NOT NULL, time_ms REAL NOT NULL, spread REAL NOT NULL,\n"                       \
    "  baseline_ms REAL NOT NULL, tune_ms REAL NOT NULL, tuned_at INTEGER NOT NULL,\n"             \
    "  baseline_config TEXT NOT NULL, occupancy_config TEXT NOT NULL,\n"                           \
    "  axes TEXT NOT NULL, candidates INTEGER NOT NULL,\n" more_columns                            \
    "  UNIQUE (" GT_IDENTITY_COLUMNS ",\n    " GT_BUCKET_COLUMNS ", " GT_KEY_COLUMNS "));"

/* Trials lie apart, so that reading winners costs the same however many trials they have. */
#define TRIALS(winners) " (\n"                                                                     \
    "  winner INTEGER NOT NULL REFERENCES " winners " ON DELETE CASCADE,"                          \
    " position INTEGER NOT NULL,\n"                                                                \
    "  config TEXT NOT NULL, outcome TEXT NOT NULL, reason TEXT NOT NULL,\n"                       \
    "  time_ms REAL NOT NULL, spread REAL NOT NULL, samples INTEGER NOT NULL,\n"                   \
    "  registers INTEGER NOT NULL, local_bytes INTEGER NOT NULL, occupancy REAL NOT NULL,\n"       \
    "  PRIMARY KEY (winner, position)) WITHOUT ROWID;"

#define NOTES                                                                                      \
    "  narrowed INTEGER NOT NULL, declared_bytes INTEGER NOT NULL, source TEXT NOT NULL,\n"        \
    "  compared TEXT NOT NULL"

const char gt_first_schema[] =
    "CREATE TABLE winners" WINNERS("")
    "CREATE TABLE trials" TRIALS("winners")
    "CREATE TABLE faults (\n" IDENTITY
    "  config TEXT NOT NULL, reason TEXT NOT NULL, faulted_at INTEGER NOT NULL,\n"
    "  UNIQUE (" GT_IDENTITY_COLUMNS ", config));"
    "PRAGMA application_id = " AS_TEXT(GT_APPLICATION_ID) ";"
    "PRAGMA user_version = " AS_TEXT(GT_CACHE_VERSION);

/* SQLite keeps the indexes up for 1.0 too. */
const char gt_added_schema[] =
    "CREATE TABLE IF NOT EXISTS winner_notes (\n"
    "  id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL, config TEXT NOT NULL,\n"
    "  tuned_at INTEGER NOT NULL, tune_ms REAL NOT NULL,\n" NOTES ");"
    "CREATE TABLE IF NOT EXISTS derived_winners" WINNERS(NOTES ",\n"
    "  conditions TEXT NOT NULL, specialised TEXT NOT NULL, general TEXT NOT NULL,\n")
    "CREATE TABLE IF NOT EXISTS derived_trials" TRIALS("derived_winners")
    "CREATE TABLE IF NOT EXISTS code (hash TEXT NOT NULL PRIMARY KEY, bytes BLOB NOT NULL);"
    "CREATE INDEX IF NOT EXISTS winners_by_kernel ON winners (kernel, " GT_KEY_COLUMNS ");"
    "CREATE INDEX IF NOT EXISTS wrong_trials ON trials (winner, outcome, config)"
    " WHERE outcome = 'wrong'";
/* clang-format on */

const char *const gt_added_tables[] = {"winner_notes", "derived_winners", "derived_trials", "code",
                                       NULL};
