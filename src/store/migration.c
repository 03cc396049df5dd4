/* Format 1 has `winners` and `trials` for declared kernels. Caches from after release 1.0 also have
 * `winner_notes`, with the fields that 1.0 lacked, and `derived_winners` and `derived_trials` for
 * the winners that have code. */
#include "store/migration.h"

/* clang-format off */
#define COMMON_COLUMNS                                                                             \
    GT_BUCKET_COLUMNS ", " GT_IDENTITY_COLUMNS ", extent_x, extent_y, extent_z, " GT_KEY_COLUMNS   \
    ", config, state, verified, effort, time_ms, spread, baseline_ms, tune_ms, tuned_at,"          \
    " baseline_config, occupancy_config, axes, candidates"
#define TRIAL_FIELDS                                                                               \
    "position, t.config, outcome, reason, t.time_ms, t.spread, samples, registers, local_bytes,"   \
    " occupancy, ifnull(substr(compared, position + 1, 1) = '1', 0)"

/* 1.0 may have given a deleted winner's id to another, so a note applies only if all these match. */
#define NOTES " LEFT JOIN winner_notes USING (id, fingerprint, config, tuned_at, tune_ms)"

/* Added to the ids of derived winners, to keep them apart from the others. */
#define APART "4294967296"

/* The generation is as in gt_upgrade_winner. */
#define WINNERS                                                                                    \
    "winners (id, " GT_WINNER_COLUMNS ") AS ("                                                     \
    "SELECT id, 'declared', " COMMON_COLUMNS ", ifnull(narrowed, 0), ifnull(declared_bytes, 0),"   \
    " ifnull(source, ''), ifnull(source != '' OR declared_bytes > 0, 0) OR tune_ms = 0,"           \
    " 0.0, 0.0, '', '', '', '', '', 0, 0.0, 0.0, 0, '' FROM main.winners" NOTES " UNION ALL "      \
    "SELECT id + " APART ", CASE WHEN fingerprint GLOB '" GT_SOURCE_FINGERPRINT "*'"               \
    " THEN 'source' ELSE 'derived' END, " COMMON_COLUMNS ", narrowed, declared_bytes, source, 1,"  \
    " 0.0, 0.0, conditions, specialised, conditions, general, '', 0, 0.0, 0.0, 0, ''"              \
    " FROM derived_winners)"

#define TRIALS(of_declared, of_derived)                                                            \
    "trials (winner, position, " GT_TRIAL_COLUMNS ") AS ("                                         \
    "SELECT winner, " TRIAL_FIELDS " FROM main.winners" NOTES                                      \
    " JOIN main.trials t ON winner = id" of_declared " UNION ALL "                                 \
    "SELECT winner + " APART ", " TRIAL_FIELDS " FROM derived_winners"                             \
    " JOIN derived_trials t ON winner = id" of_derived ")"

/* Every query of a reader's for trials has their winner as its first parameter. No index would find
 * it after the addition. */
#define FOR_READERS WINNERS ", " TRIALS(" WHERE id = ?1", " WHERE id = ?1 - " APART) " "
#define FOR_WRITERS WINNERS ", " TRIALS("", "") " "

/* Empty stand-ins for the tables that a cache of 1.0 lacks. */
#define LACKING                                                                                    \
    "winner_notes AS (SELECT id, fingerprint, config, tuned_at, tune_ms, 0 AS narrowed,"           \
    " 0 AS declared_bytes, '' AS source, '' AS compared FROM main.winners WHERE 0), "              \
    "derived_winners AS (SELECT *, 0 AS narrowed, 0 AS declared_bytes, '' AS source,"              \
    " '' AS compared, '' AS conditions, '' AS specialised, '' AS general"                          \
    " FROM main.winners WHERE 0), "                                                                \
    "derived_trials AS (SELECT * FROM main.trials WHERE 0), "                                      \
    "code AS (SELECT '' AS hash, '' AS bytes WHERE 0), "

/* Copying twice spares a renaming, which would also rewrite the views that a user has added. */
#define SET_ASIDE(table, lacking)                                                                  \
    "CREATE TABLE moved_" table " AS WITH " lacking FOR_WRITERS "SELECT * FROM " table
static const char drop_old[] =
    "DROP TABLE trials; DROP TABLE winners; DROP TABLE IF EXISTS winner_notes;"
    "DROP TABLE IF EXISTS derived_trials; DROP TABLE IF EXISTS derived_winners";
static const char put_back[] =
    "INSERT INTO winners (id, " GT_WINNER_COLUMNS ") SELECT * FROM moved_winners;"
    "INSERT INTO trials (winner, position, " GT_TRIAL_COLUMNS ") SELECT * FROM moved_trials;"
    "DROP TABLE moved_winners; DROP TABLE moved_trials";
/* clang-format on */

gridtune_status gt_open_format_1(gt_database *database)
{
    bool has_all;
    GT_TRY(gt_has_table(database, "derived_winners", &has_all));
    if (database->access == GT_READ) {
        database->prefix = has_all ? "WITH " FOR_READERS : "WITH " LACKING FOR_READERS;
        return GRIDTUNE_OK;
    }
    GT_TRY(
        gt_execute(database, has_all ? SET_ASIDE("winners", "") : SET_ASIDE("winners", LACKING)));
    GT_TRY(gt_execute(database, has_all ? SET_ASIDE("trials", "") : SET_ASIDE("trials", LACKING)));
    GT_TRY(gt_execute(database, drop_old));
    GT_TRY(gt_execute(database, gt_schema));
    return gt_execute(database, put_back);
}

/* Release 1.0 stored neither a family nor the size of the buffers. Nor does a person who writes a
 * winner by hand, but that comes from no search. */
void gt_upgrade_winner(gt_winner_record *winner)
{
    winner->generation = winner->kind != GT_DECLARED || (winner->family && *winner->family) ||
                         winner->declared_bytes || winner->tune_ms == 0;
    winner->code[GT_GENERAL].contract = winner->code[GT_SPECIALISED].contract;
}
