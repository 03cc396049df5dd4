/* The table is made by the first run, so that other caches need not have it. */
#include "store/runs.h"

#include "store/transaction.h"

static gridtune_status put(gt_database *database, void *user)
{
    const char *const *texts = user;
    sqlite3_stmt *statement;
    GT_TRY(gt_execute(database, "CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY,\n"
                                "  program TEXT NOT NULL, device TEXT NOT NULL,"
                                " summary TEXT NOT NULL, UNIQUE (program, device))"));
    GT_TRY(gt_prepare(database, "REPLACE INTO runs (program, device, summary) VALUES (?, ?, ?)",
                      &statement));
    for (int i = 0; i < 3; i++)
        sqlite3_bind_text(statement, 1 + i, texts[i], -1, SQLITE_STATIC);
    GT_TRY(gt_step(database, statement, NULL));
    GT_TRY(gt_prepare(
        database, "DELETE FROM runs WHERE id NOT IN (SELECT id FROM runs ORDER BY id DESC LIMIT ?)",
        &statement));
    sqlite3_bind_int(statement, 1, GT_KEPT_RUNS);
    return gt_step(database, statement, NULL);
}

gridtune_status gt_cache_put_run(const char *path, const char *program, const char *device,
                                 const char *summary)
{
    return gt_transact(path, GT_CREATE, NULL, put, (const char *[]){program, device, summary});
}

typedef struct run_visitor {
    void (*visit)(void *user, const char *summary);
    void *user;
} run_visitor;

static gridtune_status visit_all(gt_database *database, void *user)
{
    const run_visitor *visitor = user;
    sqlite3_stmt *rows = NULL;
    bool exists;
    GT_TRY(gt_has_table(database, "runs", &exists));
    if (!exists)
        return GRIDTUNE_OK;
    gridtune_status status =
        gt_prepare(database, "SELECT summary FROM runs ORDER BY id DESC", &rows);
    while (gt_next_row(database, rows, &status)) {
        const char *summary = (const char *)sqlite3_column_text(rows, 0);
        visitor->visit(visitor->user, summary ? summary : "");
    }
    return status;
}

gridtune_status gt_cache_read_runs(const char *path, void (*visit)(void *user, const char *summary),
                                   void *user)
{
    return gt_transact(path, GT_READ, NULL, visit_all, &(run_visitor){visit, user});
}

static gridtune_status drop(gt_database *database, void *user)
{
    (void)user;
    gt_reset_statements(database);
    return gt_execute(database, "DROP TABLE IF EXISTS runs");
}

gridtune_status gt_cache_remove_runs(const char *path)
{
    return gt_transact(path, GT_CHANGE, NULL, drop, NULL);
}
