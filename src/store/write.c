/* Storing, merging and removing records. Text is bound without a copy, so binding cannot fail. */
#include "store/read.h"

#include "space/bucket.h"
#include "store/code_hash.h"
#include "store/standing.h"

#include <stdlib.h>

#define OF_IDENTITY " WHERE device = ? AND kernel = ? AND fingerprint = ? AND space = ? AND tag = ?"

#define OF_KEY                                                                                     \
    OF_IDENTITY " AND bucket_x = ? AND bucket_y = ? AND bucket_z = ?"                              \
                " AND key_0 = ? AND key_1 = ? AND key_2 = ? AND key_3 = ? AND kind = ?"

/* Each of these returns the next parameter's number. */
static int bind_record(sqlite3_stmt *statement, int parameter, const gt_layout *layout,
                       const void *record)
{
    for (const gt_field *field = layout->fields; field < layout->fields + layout->count; field++) {
        for (unsigned element = 0; element < field->count; element++) {
            gt_value value = gt_field_get(field, record, element);
            if (gt_field_is_text(field))
                sqlite3_bind_text(statement, parameter++, value.text, -1, SQLITE_STATIC);
            else if (field->type == GT_FIELD_REAL)
                sqlite3_bind_double(statement, parameter++, value.real);
            else
                sqlite3_bind_int64(statement, parameter++, value.integer);
        }
    }
    return parameter;
}

static int bind_identity(sqlite3_stmt *statement, const gt_identity *identity)
{
    /* The first five fields of a fault, as of a winner. */
    return bind_record(statement, 1, &(gt_layout){gt_fault_layout.fields, 5}, identity);
}

static int bind_buckets(sqlite3_stmt *statement, int parameter, const gt_winner_record *winner)
{
    for (int i = 0; i < 3; i++)
        sqlite3_bind_int64(statement, parameter++, gt_bucket(winner->extent[i]));
    return parameter;
}

static void bind_kind(sqlite3_stmt *statement, int parameter, const gt_winner_record *winner)
{
    sqlite3_bind_text(statement, parameter, gt_name_of(&gt_kind_names, winner->kind), -1,
                      SQLITE_STATIC);
}

static gridtune_status run_with_id(gt_database *database, const char *sql, int64_t id)
{
    sqlite3_stmt *statement;
    GT_TRY(gt_prepare(database, sql, &statement));
    sqlite3_bind_int64(statement, 1, id);
    return gt_step(database, statement, NULL);
}

static gridtune_status delete_trials(gt_database *database, int64_t id)
{
    return run_with_id(database, "DELETE FROM trials WHERE winner = ?", id);
}

static gridtune_status delete_winner(gt_database *database, int64_t id)
{
    GT_TRY(delete_trials(database, id));
    return run_with_id(database, "DELETE FROM winners WHERE id = ?", id);
}

static gridtune_status delete_unnamed_code(gt_database *database)
{
    return gt_execute(database, "DELETE FROM code WHERE hash NOT IN (SELECT specialised FROM "
                                "winners UNION SELECT general FROM winners)");
}

typedef struct stored_winner {
    bool exists, is_possible;
    int64_t id;
    /* These last until the next search. */
    sqlite3_stmt *row;
    gt_winner_record record; /* without trials and code */
} stored_winner;

static gridtune_status find_winner(gt_database *database, const gt_winner_record *key,
                                   stored_winner *stored)
{
    sqlite3_stmt *row;
    GT_TRY(gt_prepare(database, GT_SELECT_WINNERS OF_KEY, &row));
    int parameter = bind_buckets(row, bind_identity(row, &key->identity), key);
    for (int i = 0; i < GRIDTUNE_MAX_KEYS; i++)
        sqlite3_bind_int64(row, parameter++, key->keys[i]);
    bind_kind(row, parameter, key);
    *stored = (stored_winner){.row = row};
    GT_TRY(gt_step(database, row, &stored->exists));
    if (!stored->exists)
        return GRIDTUNE_OK;
    stored->id = sqlite3_column_int64(row, GT_ID_AT);
    gridtune_status status = gt_row_to_winner(row, &stored->record);
    stored->is_possible = status == GRIDTUNE_OK;
    return status == GRIDTUNE_ERROR_INVALID ? GRIDTUNE_OK : status;
}

/* A winner that has lost its code must not keep a sound one out. */
static gridtune_status check_stored_code(gt_database *database, stored_winner *stored)
{
    gt_winner_record winner = stored->record;
    gt_attachments attached = {0};
    gridtune_status status =
        stored->is_possible ? gt_attach_code(database, &winner, &attached) : GRIDTUNE_OK;
    gt_attachments_free(&attached);
    stored->is_possible &= status == GRIDTUNE_OK;
    return status == GRIDTUNE_ERROR_INVALID ? GRIDTUNE_OK : status;
}

static gridtune_status insert_trials(gt_database *database, int64_t winner_id,
                                     const gt_winner_record *winner)
{
    /* A winner that was deleted by hand leaves its trials behind, and its id is used again. */
    GT_TRY(delete_trials(database, winner_id));
    for (size_t i = 0; i < winner->trial_count; i++) {
        if (gt_record_check(&gt_trial_layout, &winner->trials[i]) != GRIDTUNE_OK)
            continue;
        sqlite3_stmt *insert;
        GT_TRY(gt_prepare(database,
                          "INSERT INTO trials (winner, position, " GT_TRIAL_COLUMNS
                          ") VALUES (?,?, ?,?,?,?,?, ?,?,?,?,?)",
                          &insert));
        sqlite3_bind_int64(insert, 1, winner_id);
        sqlite3_bind_int64(insert, 2, (int64_t)i);
        bind_record(insert, 3, &gt_trial_layout, &winner->trials[i]);
        GT_TRY(gt_step(database, insert, NULL));
    }
    return GRIDTUNE_OK;
}

static gridtune_status insert_code(gt_database *database, const gt_winner_record *winner)
{
    for (const gt_stored_code *code = winner->code; code < winner->code + GT_CODE_KINDS; code++) {
        if (!code->bytes)
            continue;
        sqlite3_stmt *insert;
        GT_TRY(gt_prepare(database, "REPLACE INTO code (hash, bytes) VALUES (?, ?)", &insert));
        sqlite3_bind_text(insert, 1, code->hash, -1, SQLITE_STATIC);
        sqlite3_bind_blob(insert, 2, code->bytes, (int)code->size, SQLITE_STATIC);
        GT_TRY(gt_step(database, insert, NULL));
    }
    return GRIDTUNE_OK;
}

static gridtune_status replace_winner(gt_database *database, const stored_winner *stored,
                                      const gt_winner_record *winner)
{
    if (stored->exists)
        GT_TRY(delete_winner(database, stored->id));
    sqlite3_stmt *insert;
    GT_TRY(gt_prepare(database,
                      "INSERT INTO winners (" GT_WINNER_COLUMNS ") VALUES (?, ?,?,?, ?,?,?,?,?,"
                      " ?,?,?, ?,?,?,?, ?,?,?,?,?, ?,?,?,?,?, ?,?,?,?,?, ?,?, ?,?,"
                      " ?,?,?,?, ?,?,?, ?,?, ?)",
                      &insert));
    bind_kind(insert, 1, winner);
    int last = bind_record(insert, bind_buckets(insert, 2, winner), &gt_winner_layout, winner);
    sqlite3_bind_text(insert, last, winner->stamp ? winner->stamp : "", -1, SQLITE_STATIC);
    GT_TRY(gt_step(database, insert, NULL));
    GT_TRY(insert_trials(database, sqlite3_last_insert_rowid(database->connection), winner));
    return insert_code(database, winner);
}

static gridtune_status refuse_record(const char *path, const char *kind)
{
    return gt_fail(GRIDTUNE_ERROR_CACHE, "cannot write an impossible %s to the cache '%s': %s",
                   kind, path, gridtune_last_error());
}

static gridtune_status check_winner(const char *path, const gt_winner_record *winner)
{
    return gt_winner_check(winner) == GRIDTUNE_OK ? GRIDTUNE_OK : refuse_record(path, "winner");
}

static gridtune_status check_fault(const char *path, const gt_fault_record *fault)
{
    return gt_record_check(&gt_fault_layout, fault) == GRIDTUNE_OK ? GRIDTUNE_OK
                                                                   : refuse_record(path, "fault");
}

static bool keeps_its_place(const stored_winner *stored, const gt_winner_record *newcomer,
                            gt_layer layer)
{
    return stored->is_possible &&
           !gt_prevails(gt_standing_of(newcomer, layer), gt_standing_of(&stored->record, GT_OWN));
}

static gridtune_status put_winner(gt_database *database, const gt_winner_record *winner,
                                  bool always)
{
    stored_winner stored;
    GT_TRY(find_winner(database, winner, &stored));
    GT_TRY(check_stored_code(database, &stored));
    if (!always && keeps_its_place(&stored, winner, GT_FRESH))
        return GRIDTUNE_OK;
    GT_TRY(replace_winner(database, &stored, winner));
    return stored.exists && winner->kind != GT_DECLARED ? delete_unnamed_code(database)
                                                        : GRIDTUNE_OK;
}

/* A fault that is known already is kept as it is. */
static gridtune_status add_fault(gt_database *database, const gt_fault_record *fault, size_t *added)
{
    sqlite3_stmt *statement;
    bool exists;
    GT_TRY(gt_prepare(database, GT_SELECT_FAULTS OF_IDENTITY " AND config = ?", &statement));
    sqlite3_bind_text(statement, bind_identity(statement, &fault->identity), fault->config, -1,
                      SQLITE_STATIC);
    GT_TRY(gt_step(database, statement, &exists));
    if (exists && gt_row_to_fault(statement, &(gt_fault_record){0}) == GRIDTUNE_OK)
        return GRIDTUNE_OK;

    GT_TRY(gt_prepare(database,
                      "REPLACE INTO faults (" GT_FAULT_COLUMNS ") VALUES (?,?,?,?,?, ?,?,?)",
                      &statement));
    bind_record(statement, 1, &gt_fault_layout, fault);
    ++*added;
    return gt_step(database, statement, NULL);
}

static gridtune_status write_all(gt_database *database, void *changes)
{
    for (const gt_change *change = changes; change; change = change->next)
        GT_TRY(change->winner ? put_winner(database, change->winner, change->always)
                              : add_fault(database, change->fault, &(size_t){0}));
    return GRIDTUNE_OK;
}

gridtune_status gt_cache_write(const char *path, const gt_change *changes, gt_cache_client *client)
{
    for (const gt_change *change = changes; change; change = change->next)
        GT_TRY(change->winner ? check_winner(path, change->winner)
                              : check_fault(path, change->fault));
    return gt_transact(path, GT_CREATE, client, write_all, (void *)changes);
}

/* An export without trials keeps only the wrong ones, and is no news either. */
static bool has_same_trials(const gt_winner_record *stored, const gt_winner_record *incoming)
{
    bool only_wrong = true;
    for (size_t i = 0; i < incoming->trial_count; i++)
        only_wrong &= incoming->trials[i].outcome == GT_TRIAL_WRONG;
    size_t matched = 0;
    for (size_t i = 0; i < stored->trial_count; i++) {
        if (only_wrong && stored->trials[i].outcome != GT_TRIAL_WRONG)
            continue;
        if (matched == incoming->trial_count ||
            !gt_records_equal(&gt_trial_layout, &stored->trials[i], &incoming->trials[matched++]))
            return false;
    }
    return matched == incoming->trial_count;
}

static gridtune_status is_stored(gt_database *database, const stored_winner *stored,
                                 const gt_winner_record *winner, bool *same)
{
    *same = stored->is_possible && gt_records_equal(gt_layout_of(winner), &stored->record, winner);
    if (!*same || !winner->trial_count)
        return GRIDTUNE_OK;
    gt_winner_record whole = stored->record;
    gt_attachments attached = {0};
    gridtune_status status = gt_attach_trials(database, stored->row, &whole, &attached);
    *same = has_same_trials(&whole, winner);
    gt_attachments_free(&attached);
    return status;
}

typedef struct merging {
    const gt_contents *incoming;
    bool replace;
    gt_merge_counts counts;
} merging;

static gridtune_status merge_winner(gt_database *database, merging *merge,
                                    const gt_winner_record *winner)
{
    stored_winner stored;
    bool same;
    GT_TRY(find_winner(database, winner, &stored));
    GT_TRY(check_stored_code(database, &stored));
    GT_TRY(is_stored(database, &stored, winner, &same));
    if (same) {
        merge->counts.unchanged++;
        return GRIDTUNE_OK;
    }
    if (!merge->replace && keeps_its_place(&stored, winner, GT_OWN)) {
        merge->counts.kept++;
        return GRIDTUNE_OK;
    }
    ++*(stored.exists ? &merge->counts.replaced : &merge->counts.added);
    return replace_winner(database, &stored, winner);
}

static gridtune_status merge_all(gt_database *database, void *user)
{
    merging *merge = user;
    for (size_t i = 0; i < merge->incoming->winner_count; i++)
        GT_TRY(merge_winner(database, merge, &merge->incoming->winners[i]));
    for (size_t i = 0; i < merge->incoming->fault_count; i++)
        GT_TRY(add_fault(database, &merge->incoming->faults[i], &merge->counts.faults_added));
    return merge->counts.replaced ? delete_unnamed_code(database) : GRIDTUNE_OK;
}

gridtune_status gt_cache_merge(const char *path, const gt_contents *incoming,
                               const gt_merge_options *options, gt_merge_counts *counts)
{
    for (size_t i = 0; i < incoming->winner_count; i++)
        GT_TRY(check_winner(path, &incoming->winners[i]));
    for (size_t i = 0; i < incoming->fault_count; i++)
        GT_TRY(check_fault(path, &incoming->faults[i]));
    merging merge = {incoming, options->replace, {0}};
    GT_TRY(gt_transact(path, options->dry_run ? GT_REHEARSE : GT_CREATE, NULL, merge_all, &merge));
    *counts = merge.counts;
    return GRIDTUNE_OK;
}

static gridtune_status remove_winner(gt_database *database, const gt_winner_record *winner)
{
    stored_winner stored;
    GT_TRY(find_winner(database, winner, &stored));
    if (stored.is_possible && gt_records_equal(gt_layout_of(winner), &stored.record, winner))
        return delete_winner(database, stored.id);
    return GRIDTUNE_OK;
}

static gridtune_status remove_fault(gt_database *database, const gt_fault_record *fault)
{
    sqlite3_stmt *statement;
    GT_TRY(gt_prepare(database,
                      "DELETE FROM faults" OF_IDENTITY " AND config = ? AND faulted_at = ?",
                      &statement));
    int parameter = bind_identity(statement, &fault->identity);
    sqlite3_bind_text(statement, parameter, fault->config, -1, SQLITE_STATIC);
    sqlite3_bind_int64(statement, parameter + 1, fault->faulted_at);
    return gt_step(database, statement, NULL);
}

static gridtune_status remove_if_impossible(gt_database *database, sqlite3_stmt *row)
{
    gt_winner_record winner;
    gt_attachments attached = {0};
    gridtune_status status = gt_row_to_winner(row, &winner);
    if (status == GRIDTUNE_OK)
        status = gt_attach_code(database, &winner, &attached);
    gt_attachments_free(&attached);
    if (status != GRIDTUNE_ERROR_INVALID)
        return status;
    return delete_winner(database, sqlite3_column_int64(row, GT_ID_AT));
}

static gridtune_status remove_impossible_winners(gt_database *database)
{
    sqlite3_stmt *rows = NULL;
    gridtune_status status = gt_prepare(database, GT_SELECT_WINNERS, &rows);
    while (gt_next_row(database, rows, &status))
        status = remove_if_impossible(database, rows);
    return status;
}

static gridtune_status remove_impossible_faults(gt_database *database)
{
    sqlite3_stmt *rows = NULL;
    gridtune_status status = gt_prepare(database, GT_SELECT_FAULTS, &rows);
    while (gt_next_row(database, rows, &status)) {
        status = gt_row_to_fault(rows, &(gt_fault_record){0});
        if (status == GRIDTUNE_ERROR_INVALID)
            status = run_with_id(database, "DELETE FROM faults WHERE id = ?",
                                 sqlite3_column_int64(rows, GT_ID_AT));
    }
    return status;
}

typedef struct removal {
    const gt_contents *records;
    bool impossible_too;
} removal;

static gridtune_status remove_all(gt_database *database, void *user)
{
    const removal *request = user;
    for (size_t i = 0; i < request->records->winner_count; i++)
        GT_TRY(remove_winner(database, &request->records->winners[i]));
    for (size_t i = 0; i < request->records->fault_count; i++)
        GT_TRY(remove_fault(database, &request->records->faults[i]));
    if (request->impossible_too) {
        GT_TRY(remove_impossible_winners(database));
        GT_TRY(remove_impossible_faults(database));
    }
    return delete_unnamed_code(database);
}

gridtune_status gt_cache_remove(const char *path, const gt_contents *records, bool impossible_too)
{
    return gt_transact(path, GT_CHANGE, NULL, remove_all, &(removal){records, impossible_too});
}
