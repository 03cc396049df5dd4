#include "store/read.h"

#include "space/bucket.h"
#include "store/code_hash.h"

#include <stdlib.h>
#include <string.h>

/* A connection has no mutex, so its columns' values may be read directly, which is quicker. */
static gridtune_status read_value(sqlite3_value *column, const gt_field *field, gt_value *value)
{
    int expected = gt_field_is_text(field)        ? SQLITE_TEXT
                   : field->type == GT_FIELD_REAL ? SQLITE_FLOAT
                                                  : SQLITE_INTEGER;
    if (sqlite3_value_type(column) != expected)
        return GRIDTUNE_ERROR_INVALID;
    if (expected == SQLITE_FLOAT) {
        value->real = sqlite3_value_double(column);
    } else if (expected == SQLITE_INTEGER) {
        value->integer = sqlite3_value_int64(column);
    } else {
        value->text = (const char *)sqlite3_value_text(column);
        if (!value->text)
            return gt_no_memory();
        if (strlen(value->text) != (size_t)sqlite3_value_bytes(column))
            return GRIDTUNE_ERROR_INVALID;
    }
    return GRIDTUNE_OK;
}

static gridtune_status read_record(sqlite3_stmt *row, int column, const gt_layout *layout,
                                   void *record)
{
    for (const gt_field *field = layout->fields; field < layout->fields + layout->count; field++) {
        for (unsigned element = 0; element < field->count; element++) {
            gt_value value = {0};
            GT_TRY(read_value(sqlite3_column_value(row, column++), field, &value));
            GT_TRY(gt_field_set(field, record, element, value));
        }
    }
    return GRIDTUNE_OK;
}

static gridtune_status read_kind(sqlite3_stmt *row, gt_winner_record *winner)
{
    static const gt_field field = {.name = "kind",
                                   .offset = offsetof(gt_winner_record, kind),
                                   .type = GT_FIELD_WORD,
                                   .count = 1,
                                   .words = &gt_kind_names};
    *winner = (gt_winner_record){0};
    return read_record(row, GT_KIND_AT, &(gt_layout){&field, 1}, winner);
}

gridtune_status gt_row_to_winner(sqlite3_stmt *row, gt_winner_record *winner)
{
    GT_TRY(read_kind(row, winner));
    GT_TRY(read_record(row, GT_WINNER_AT, gt_layout_of(winner), winner));
    winner->stamp = (const char *)sqlite3_column_text(row, sqlite3_column_count(row) - 1);
    /* Otherwise a key could have two winners. */
    for (int i = 0; i < 3; i++)
        if (sqlite3_column_type(row, GT_BUCKETS_AT + i) != SQLITE_INTEGER ||
            sqlite3_column_int64(row, GT_BUCKETS_AT + i) != gt_bucket(winner->extent[i]))
            return GRIDTUNE_ERROR_INVALID;
    return gt_check_launchable(winner->config);
}

gridtune_status gt_row_to_fault(sqlite3_stmt *row, gt_fault_record *fault)
{
    return read_record(row, GT_ID_AT + 1, &gt_fault_layout, fault);
}

static gridtune_status add_trial(sqlite3_stmt *row, gt_winner_record *winner,
                                 gt_attachments *attached)
{
    gt_trial_record trial;
    gridtune_status status = read_record(row, 0, &gt_trial_layout, &trial);
    if (status != GRIDTUNE_OK)
        return status == GRIDTUNE_ERROR_INVALID ? GRIDTUNE_OK : status;
    GT_TRY(gt_record_keep(&gt_trial_layout, &trial, &attached->heap));
    gt_trial_record *trials =
        gt_with_room(attached->trials, winner->trial_count, &attached->capacity, sizeof trial);
    if (!trials)
        return gt_no_memory();
    winner->trials = attached->trials = trials;
    trials[winner->trial_count++] = trial;
    return GRIDTUNE_OK;
}

/* `row` is their winner's. */
static gridtune_status select_trials(gt_database *database, sqlite3_stmt *row, const char *sql,
                                     sqlite3_stmt **trials)
{
    GT_TRY(gt_prepare(database, sql, trials));
    sqlite3_bind_int64(*trials, 1, sqlite3_column_int64(row, GT_ID_AT));
    return GRIDTUNE_OK;
}

gridtune_status gt_attach_trials(gt_database *database, sqlite3_stmt *row, gt_winner_record *winner,
                                 gt_attachments *attached)
{
    sqlite3_stmt *rows = NULL;
    gridtune_status status = select_trials(
        database, row,
        "SELECT " GT_TRIAL_COLUMNS " FROM trials WHERE winner = ?1 ORDER BY position", &rows);
    while (gt_next_row(database, rows, &status))
        status = add_trial(rows, winner, attached);
    return status;
}

/* The bytes last until the next search. Bad code is GRIDTUNE_ERROR_INVALID. */
static gridtune_status find_code(gt_database *database, const gt_winner_record *winner,
                                 gt_stored_code *code)
{
    sqlite3_stmt *row;
    bool exists;
    GT_TRY(gt_prepare(database,
                      "SELECT bytes FROM code WHERE hash = ?1 AND typeof(bytes) = 'blob'"
                      " AND length(bytes) BETWEEN 1 AND ?2",
                      &row));
    sqlite3_bind_text(row, 1, code->hash, -1, SQLITE_STATIC);
    sqlite3_bind_int(row, 2, GT_MAX_CODE_BYTES);
    GT_TRY(gt_step(database, row, &exists));
    if (!exists)
        return GRIDTUNE_ERROR_INVALID;
    if (!(code->bytes = sqlite3_column_blob(row, 0)))
        return gt_no_memory();
    code->size = (size_t)sqlite3_column_bytes(row, 0);
    return gt_code_belongs(winner, code) ? GRIDTUNE_OK : GRIDTUNE_ERROR_INVALID;
}

gridtune_status gt_attach_code(gt_database *database, gt_winner_record *winner,
                               gt_attachments *attached)
{
    for (int kind = 0; kind < GT_CODE_KINDS; kind++) {
        gt_stored_code *code = &winner->code[kind];
        if (!gt_names_code(winner, kind))
            continue;
        GT_TRY(find_code(database, winner, code));
        if (!(code->bytes = gt_heap_copy(&attached->heap, code->bytes, code->size, 1)))
            return gt_no_memory();
    }
    return GRIDTUNE_OK;
}

void gt_attachments_free(gt_attachments *attached)
{
    free(attached->trials);
    gt_heap_free(&attached->heap);
}

typedef struct code_request {
    const gt_winner_record *winner;
    gt_stored_code code;
    void *copy;
} code_request;

static gridtune_status copy_code(gt_database *database, void *user)
{
    code_request *request = user;
    gridtune_status status = find_code(database, request->winner, &request->code);
    if (status != GRIDTUNE_OK)
        return status == GRIDTUNE_ERROR_INVALID ? GRIDTUNE_OK : status;
    if (!(request->copy = malloc(request->code.size)))
        return gt_no_memory();
    memcpy(request->copy, request->code.bytes, request->code.size);
    return GRIDTUNE_OK;
}

gridtune_status gt_cache_read_code(const char *path, const gt_winner_record *winner,
                                   gt_code_kind kind, gt_cache_client *client, void **bytes,
                                   size_t *size)
{
    code_request request = {.winner = winner, .code = winner->code[kind]};
    gridtune_status status = gt_transact(path, GT_READ, client, copy_code, &request);
    *bytes = request.copy;
    *size = request.copy ? request.code.size : 0;
    return status;
}

typedef struct reading {
    const gt_cache_query *query;
    const gt_cache_visitor *visitor;
    bool lacks_wrong_trials;
} reading;

static gridtune_status leave_out(const reading *read, gridtune_status why)
{
    if (why != GRIDTUNE_ERROR_INVALID)
        return why;
    if (read->visitor->left_out)
        ++*read->visitor->left_out;
    return GRIDTUNE_OK;
}

static gridtune_status visit_wrong(gt_database *database, const reading *read, sqlite3_stmt *row,
                                   const gt_winner_record *winner)
{
    sqlite3_stmt *rows = NULL;
    gridtune_status status = select_trials(database, row,
                                           "SELECT config FROM trials WHERE winner = ?1"
                                           " AND outcome = 'wrong' AND typeof(config) = 'text'",
                                           &rows);
    while (gt_next_row(database, rows, &status)) {
        const char *config = (const char *)sqlite3_column_text(rows, 0);
        status =
            config ? read->visitor->wrong(read->visitor->user, winner, config) : gt_no_memory();
    }
    return status;
}

static gridtune_status read_winner(gt_database *database, const reading *read, sqlite3_stmt *row,
                                   gt_winner_record *winner, gt_attachments *attached)
{
    GT_TRY(gt_row_to_winner(row, winner));
    if (read->query->with_code)
        GT_TRY(gt_attach_code(database, winner, attached));
    if (read->query->with_trials)
        GT_TRY(gt_attach_trials(database, row, winner, attached));
    return GRIDTUNE_OK;
}

static gridtune_status visit_winner(gt_database *database, const reading *read, sqlite3_stmt *row)
{
    const gt_cache_visitor *visitor = read->visitor;
    gt_winner_record winner;
    unsigned kinds = read->query->kinds;
    if (kinds && read_kind(row, &winner) == GRIDTUNE_OK && !(kinds >> winner.kind & 1))
        return GRIDTUNE_OK;
    gt_attachments attached = {0};
    gridtune_status status = read_winner(database, read, row, &winner, &attached);
    if (status != GRIDTUNE_OK) {
        status = leave_out(read, status);
    } else {
        if (visitor->wrong && !read->lacks_wrong_trials)
            status = visit_wrong(database, read, row, &winner);
        if (status == GRIDTUNE_OK)
            status = visitor->winner(visitor->user, &winner);
    }
    gt_attachments_free(&attached);
    return status;
}

static gridtune_status visit_fault(gt_database *database, const reading *read, sqlite3_stmt *row)
{
    (void)database;
    gt_fault_record fault;
    gridtune_status status = gt_row_to_fault(row, &fault);
    return status == GRIDTUNE_OK ? read->visitor->fault(read->visitor->user, &fault)
                                 : leave_out(read, status);
}

typedef gridtune_status row_visitor(gt_database *database, const reading *read, sqlite3_stmt *row);

static gridtune_status visit_rows_of(gt_database *database, const reading *read, const char *device,
                                     const char *sql, row_visitor *visit)
{
    sqlite3_stmt *rows;
    GT_TRY(gt_prepare(database, sql, &rows));
    sqlite3_bind_text(rows, 1, device, -1, SQLITE_STATIC);
    sqlite3_bind_text(rows, 2, read->query->kernel, -1, SQLITE_STATIC);
    for (int i = 0; read->query->keys && i < GRIDTUNE_MAX_KEYS; i++)
        sqlite3_bind_int64(rows, 3 + i, read->query->keys[i]);
    gridtune_status status = GRIDTUNE_OK;
    while (gt_next_row(database, rows, &status))
        status = visit(database, read, rows);
    return status;
}

/* For `device IN (?, ?)` SQLite would build a table, which costs more than a second search. */
static gridtune_status visit_rows(gt_database *database, const reading *read, const char *sql,
                                  row_visitor *visit)
{
    const char *device = read->query->device, *alias = read->query->device_alias;
    GT_TRY(visit_rows_of(database, read, device, sql, visit));
    return device && alias ? visit_rows_of(database, read, alias, sql, visit) : GRIDTUNE_OK;
}

/* The index serves only a plain comparison, so each case has its own statement. */
#define MATCHING(select, query)                                                                    \
    (!(query)->device  ? select " WHERE ?2 IS NULL OR kernel = ?2 ORDER BY id"                     \
     : (query)->kernel ? select " WHERE device = ?1 AND kernel = ?2"                               \
                       : select " WHERE device = ?1")
#define MATCHING_KEYS(select, query)                                                               \
    ((query)->keys ? select " WHERE kernel = ?2 AND (" GT_KEY_COLUMNS ") = (?3, ?4, ?5, ?6)"       \
                   : MATCHING(select, query))

/* Most caches have none, which an index tells at once. That saves a search for each winner. */
static gridtune_status look_for_wrong_trials(gt_database *database, reading *read)
{
    sqlite3_stmt *rows;
    bool has_row;
    GT_TRY(gt_prepare(database, "SELECT 1 FROM trials WHERE outcome = 'wrong'", &rows));
    GT_TRY(gt_step(database, rows, &has_row));
    read->lacks_wrong_trials = !has_row;
    return GRIDTUNE_OK;
}

static gridtune_status visit_all(gt_database *database, void *user)
{
    reading *read = user;
    if (read->visitor->winner && read->visitor->wrong && !database->prefix)
        GT_TRY(look_for_wrong_trials(database, read));
    if (read->visitor->fault)
        GT_TRY(visit_rows(database, read, MATCHING(GT_SELECT_FAULTS, read->query), visit_fault));
    if (read->visitor->winner)
        GT_TRY(visit_rows(database, read, MATCHING_KEYS(GT_SELECT_WINNERS, read->query),
                          visit_winner));
    return GRIDTUNE_OK;
}

gridtune_status gt_cache_read(const char *path, const gt_cache_query *query,
                              const gt_cache_visitor *visitor)
{
    static const gt_cache_query everything = {0};
    reading read = {.query = query ? query : &everything, .visitor = visitor};
    return gt_transact(path, GT_READ, read.query->client, visit_all, &read);
}
