#include "store/schema.h"

#include "store/cache.h"

#define QUOTED(token) #token
#define AS_TEXT(macro) QUOTED(macro)

/* clang-format off */
#define IDENTITY                                                                                   \
    "  id INTEGER PRIMARY KEY,\n"                                                                  \
    "  device TEXT NOT NULL, kernel TEXT NOT NULL, fingerprint TEXT NOT NULL,\n"                   \
    "  space TEXT NOT NULL, tag TEXT NOT NULL,\n"

const char gt_schema[] =
    "CREATE TABLE winners (\n" IDENTITY
    "  bucket_x INTEGER NOT NULL, bucket_y INTEGER NOT NULL, bucket_z INTEGER NOT NULL,\n"
    "  extent_x INTEGER NOT NULL, extent_y INTEGER NOT NULL, extent_z INTEGER NOT NULL,\n"
    "  key_0 INTEGER NOT NULL, key_1 INTEGER NOT NULL,\n"
    "  key_2 INTEGER NOT NULL, key_3 INTEGER NOT NULL, kind TEXT NOT NULL,\n"
    "  config TEXT NOT NULL, state TEXT NOT NULL, verified INTEGER NOT NULL,\n"
    "  effort TEXT NOT NULL, time_ms REAL NOT NULL, spread REAL NOT NULL,\n"
    "  baseline_ms REAL NOT NULL, tune_ms REAL NOT NULL, tuned_at INTEGER NOT NULL,\n"
    "  baseline_config TEXT NOT NULL, occupancy_config TEXT NOT NULL,\n"
    "  axes TEXT NOT NULL, candidates INTEGER NOT NULL, narrowed INTEGER NOT NULL,\n"
    "  declared_bytes INTEGER NOT NULL, source TEXT NOT NULL, generation INTEGER NOT NULL,\n"
    "  cold_ms REAL NOT NULL DEFAULT 0, cold_baseline_ms REAL NOT NULL DEFAULT 0,\n"
    "  specialised_contract TEXT NOT NULL, specialised TEXT NOT NULL,\n"
    "  general_contract TEXT NOT NULL, general TEXT NOT NULL,\n"
    "  varying TEXT NOT NULL, launches INTEGER NOT NULL, confirmed_gain REAL NOT NULL,\n"
    "  memory_ms REAL NOT NULL DEFAULT 0, takes_any_block INTEGER NOT NULL DEFAULT 0,\n"
    "  stamp TEXT NOT NULL DEFAULT '',\n"
    "  UNIQUE (" GT_IDENTITY_COLUMNS ",\n    " GT_BUCKET_COLUMNS ", " GT_KEY_COLUMNS ", kind));"
    "CREATE INDEX winners_by_kernel ON winners (kernel, " GT_KEY_COLUMNS ");"

    /* Trials lie apart, so that reading winners costs the same however many trials they have. */
    "CREATE TABLE trials (\n"
    "  winner INTEGER NOT NULL REFERENCES winners ON DELETE CASCADE, position INTEGER NOT NULL,\n"
    "  config TEXT NOT NULL, outcome TEXT NOT NULL, reason TEXT NOT NULL,\n"
    "  time_ms REAL NOT NULL, spread REAL NOT NULL, samples INTEGER NOT NULL,\n"
    "  registers INTEGER NOT NULL, local_bytes INTEGER NOT NULL, occupancy REAL NOT NULL,\n"
    "  compared INTEGER NOT NULL, PRIMARY KEY (winner, position)) WITHOUT ROWID;"
    "CREATE INDEX wrong_trials ON trials (winner, outcome, config) WHERE outcome = 'wrong';"

    "CREATE TABLE IF NOT EXISTS faults (\n" IDENTITY
    "  config TEXT NOT NULL, reason TEXT NOT NULL, faulted_at INTEGER NOT NULL,\n"
    "  UNIQUE (" GT_IDENTITY_COLUMNS ", config));"
    "CREATE TABLE IF NOT EXISTS code (hash TEXT NOT NULL PRIMARY KEY, bytes BLOB NOT NULL);"
    "PRAGMA application_id = " AS_TEXT(GT_APPLICATION_ID) ";"
    "PRAGMA user_version = " AS_TEXT(GT_CACHE_VERSION);
/* clang-format on */
