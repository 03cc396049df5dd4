/* Records held in memory, so that no lock is held while they are printed or merged. */
#include "store/record.h"

#include <stdlib.h>

static gridtune_status keep_trials(gt_contents *contents, gt_winner_record *winner)
{
    gt_trial_record *trials = gt_heap_array(&contents->heap, winner->trial_count, sizeof *trials);
    if (!trials)
        return gt_no_memory();
    for (size_t i = 0; i < winner->trial_count; i++) {
        trials[i] = winner->trials[i];
        GT_TRY(gt_record_keep(&gt_trial_layout, &trials[i], &contents->heap));
    }
    winner->trials = trials;
    return GRIDTUNE_OK;
}

static gridtune_status keep_code(gt_contents *contents, gt_stored_code *code)
{
    if (code->bytes && !(code->bytes = gt_heap_copy(&contents->heap, code->bytes, code->size, 1)))
        return gt_no_memory();
    return GRIDTUNE_OK;
}

gridtune_status gt_contents_add_winner(gt_contents *contents, const gt_winner_record *winner)
{
    gt_winner_record copy = *winner;
    GT_TRY(gt_record_keep(&gt_winner_layout, &copy, &contents->heap));
    if (!(copy.stamp = gt_heap_string(&contents->heap, copy.stamp ? copy.stamp : "")))
        return gt_no_memory();
    for (int kind = 0; kind < GT_CODE_KINDS; kind++)
        GT_TRY(keep_code(contents, &copy.code[kind]));
    GT_TRY(keep_trials(contents, &copy));
    gt_winner_record *winners = gt_with_room(contents->winners, contents->winner_count,
                                             &contents->winner_capacity, sizeof copy);
    if (!winners)
        return gt_no_memory();
    contents->winners = winners;
    winners[contents->winner_count++] = copy;
    return GRIDTUNE_OK;
}

gridtune_status gt_contents_add_fault(gt_contents *contents, const gt_fault_record *fault)
{
    gt_fault_record copy = *fault;
    GT_TRY(gt_record_keep(&gt_fault_layout, &copy, &contents->heap));
    gt_fault_record *faults = gt_with_room(contents->faults, contents->fault_count,
                                           &contents->fault_capacity, sizeof copy);
    if (!faults)
        return gt_no_memory();
    contents->faults = faults;
    faults[contents->fault_count++] = copy;
    return GRIDTUNE_OK;
}

static gridtune_status add_winner(void *contents, const gt_winner_record *winner)
{
    return gt_contents_add_winner(contents, winner);
}

static gridtune_status add_fault(void *contents, const gt_fault_record *fault)
{
    return gt_contents_add_fault(contents, fault);
}

gt_cache_visitor gt_contents_visitor(gt_contents *contents)
{
    return (gt_cache_visitor){.fault = add_fault,
                              .winner = add_winner,
                              .user = contents,
                              .left_out = &contents->left_out};
}

gridtune_status gt_cache_load(const char *path, const gt_cache_query *query, gt_contents *contents)
{
    gt_cache_visitor visitor = gt_contents_visitor(contents);
    return gt_cache_read(path, query, &visitor);
}

void gt_contents_free(gt_contents *contents)
{
    free(contents->winners);
    free(contents->faults);
    gt_heap_free(&contents->heap);
    *contents = (gt_contents){0};
}
