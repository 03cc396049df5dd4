#include "store/unused_values.h"

#include "base/error.h"
#include "base/span.h"
#include "store/code_hash.h"

#include <stdlib.h>

/* NULL when memory is short. */
static const char *without_values(gt_heap *heap, const char *contract, bool keeps_constants)
{
    char *kept = gt_heap_array(heap, strlen(contract) + 1, 1), *end = kept;
    for (size_t length; kept && *contract; contract += length + (contract[length] == ' ')) {
        gt_span word = {contract, length = strcspn(contract, " ")};
        if (!gt_span_starts(word, "varying:") &&
            (keeps_constants || !gt_span_starts(word, "constant:")))
            end = mempcpy(stpcpy(end, end == kept ? "" : " "), contract, length);
    }
    return kept;
}

/* Code that is missing or damaged keeps its hash, and so stays unusable. */
static gridtune_status set_contract(const char *path, gt_heap *heap, gt_winner_record *winner,
                                    gt_code_kind kind, const char *contract)
{
    gt_stored_code *stored = &winner->code[kind], code = *stored;
    void *read = NULL;
    if (!code.bytes && gt_names_code(winner, kind))
        GT_TRY(gt_cache_read_code(path, winner, kind, NULL, &read, &code.size));
    code.bytes = read ? read : code.bytes;
    code.contract = stored->contract = contract;
    if (code.bytes)
        stored->hash = gt_heap_string(heap, gt_hash_code(winner, &code).text);
    free(read);
    return stored->hash ? GRIDTUNE_OK : gt_no_memory();
}

gridtune_status gt_drop_unused_values(const char *path, gt_heap *heap, gt_winner_record *winner)
{
    /* A later contract has only guards, and its variant is wrong without any one of them. */
    if (winner->kind != GT_DERIVED || winner->generation > 1)
        return GRIDTUNE_OK;
    for (gt_code_kind kind = 0; kind < GT_CODE_KINDS; kind++) {
        const char *contract = winner->code[kind].contract;
        const char *kept = without_values(heap, contract, gt_names_code(winner, GT_SPECIALISED));
        if (!kept)
            return gt_no_memory();
        if (strcmp(kept, contract) != 0)
            GT_TRY(set_contract(path, heap, winner, kind, kept));
    }
    return GRIDTUNE_OK;
}
