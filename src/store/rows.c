#include "store/rows.h"

#include "store/store.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

typedef struct loading {
    gt_cache_query query;
    gt_heap *heap;
    const gt_row **items;
    size_t count, capacity;
    gt_layer layer;
} loading;

/* Neighbouring rows mostly have the same text, and then share it. */
static bool keep_text(gt_heap *heap, const char **text, const char *previous)
{
    *text = previous && strcmp(previous, *text) == 0 ? previous : gt_heap_string(heap, *text);
    return *text != NULL;
}

static gridtune_status add_row(loading *state, gt_row row)
{
    static const gt_row none;
    const gt_row *last = state->count ? state->items[state->count - 1] : &none;
    gt_heap *heap = state->heap;
    gt_identity *identity = &row.identity;
    row.layer = state->layer;
    const gt_row **items =
        gt_with_room(state->items, state->count, &state->capacity, sizeof(void *));
    if (!items)
        return gt_no_memory();
    state->items = items;
    if (!keep_text(heap, &identity->device, last->identity.device) ||
        !keep_text(heap, &identity->kernel, last->identity.kernel) ||
        !keep_text(heap, &identity->fingerprint, last->identity.fingerprint) ||
        !keep_text(heap, &identity->space, last->identity.space) ||
        !keep_text(heap, &identity->tag, last->identity.tag) ||
        !keep_text(heap, &row.config, last->config) ||
        !(items[state->count] = gt_heap_copy(heap, &row, 1, sizeof row)))
        return gt_no_memory();
    state->count++;
    return GRIDTUNE_OK;
}

static gridtune_status add_fault(void *state, const gt_fault_record *fault)
{
    return add_row(state, (gt_row){.kind = GT_ROW_FAULT,
                                   .identity = fault->identity,
                                   .config = fault->config,
                                   .stored_at = fault->faulted_at});
}

static gt_row row_of(gt_row_kind kind, const gt_winner_record *winner, const char *config)
{
    return (gt_row){
        .kind = kind,
        .identity = winner->identity,
        .config = config,
        .stored_at = winner->tuned_at,
        .key = gt_key_of(winner->extent, winner->keys),
        .finding = {.state = winner->state,
                    .verified = winner->verified,
                    .effort = winner->effort ? winner->effort : GRIDTUNE_EFFORT_DEFAULT,
                    .time_ms = winner->time_ms,
                    .spread = winner->spread,
                    .baseline_ms = winner->baseline_ms,
                    .cold = winner->cold,
                    .candidates = winner->candidates,
                    .declared_bytes = winner->declared_bytes,
                    .extent = {winner->extent[0], winner->extent[1], winner->extent[2]}},
        .narrowed = winner->narrowed,
        .is_sound = gt_is_sound(winner)};
}

static gridtune_status add_winner(void *user, const gt_winner_record *winner)
{
    loading *state = user;
    gt_row row = row_of(GT_ROW_WINNER, winner, winner->config);
    for (int kind = 0; winner->kind != GT_DECLARED && kind < GT_CODE_KINDS; kind++)
        if (!(row.code[kind] = gt_heap_string(state->heap, winner->code[kind].hash)))
            return gt_no_memory();
    return add_row(state, row);
}

static gridtune_status add_wrong(void *state, const gt_winner_record *winner, const char *config)
{
    return add_row(state, row_of(GT_ROW_WRONG, winner, config));
}

static gridtune_status read_cache(const char *path, gt_layer layer, gt_cache_client *client,
                                  void *user)
{
    loading *state = user;
    state->layer = layer;
    state->query.client = client;
    return gt_cache_read(path, &state->query,
                         &(gt_cache_visitor){add_fault, add_winner, add_wrong, .user = state});
}

/* In one cache, a key can have a second winner under the model's alias. */
static int order_rows(const void *first, const void *second)
{
    const gt_row *a = *(const gt_row *const *)first, *b = *(const gt_row *const *)second;
    const char *name = a->identity.kernel, *other = b->identity.kernel;
    int order = name == other ? 0 : strcmp(name, other);
    order = order ? order : ORDER(a->kind != GT_ROW_FAULT, b->kind != GT_ROW_FAULT);
    order = order ? order : ORDER(a->layer, b->layer);
    order = order ? order : ORDER(a->stored_at, b->stored_at);
    return order ? order : ORDER(a->kind, b->kind);
}

gridtune_status gt_rows_read(gt_store *store, gt_patience patience, gt_cache_query query,
                             gt_heap *heap, gt_rows *rows)
{
    loading state = {.query = query, .heap = heap};
    gridtune_status status = gt_store_read(store, patience, read_cache, &state);
    *rows = (gt_rows){0};
    if (status == GRIDTUNE_OK && state.count) {
        qsort(state.items, state.count, sizeof(void *), order_rows);
        rows->items = gt_heap_copy(state.heap, state.items, state.count, sizeof(void *));
        rows->count = rows->items ? state.count : 0;
        status = rows->items ? GRIDTUNE_OK : gt_no_memory();
    }
    free(state.items);
    return status;
}

gt_rows gt_rows_of_kernel(gt_rows rows, const char *kernel)
{
    size_t first = 0, end = rows.count;
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        if (strcmp(rows.items[middle]->identity.kernel, kernel) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    while (end < rows.count && strcmp(rows.items[end]->identity.kernel, kernel) == 0)
        end++;
    return end > first ? (gt_rows){rows.items + first, end - first} : (gt_rows){0};
}
