#include "run/rivals.h"

#include "store/derived.h"

#include <string.h>

static bool is_for(const gt_winner_record *record, const gt_group *group)
{
    const gt_winner_record *winner = group->winner;
    return winner && strcmp(record->identity.kernel, winner->identity.kernel) == 0 &&
           strcmp(record->identity.device, winner->identity.device) == 0 &&
           strcmp(record->identity.fingerprint, winner->identity.fingerprint) == 0 &&
           strcmp(record->identity.space, winner->identity.space) == 0 &&
           memcmp(record->extent, winner->extent, sizeof record->extent) == 0;
}

/* NULL if this run had none. */
static gt_group *group_of(gt_groups *groups, const gt_winner_record *record)
{
    for (gt_group *group = groups->items; group < groups->items + groups->count; group++)
        if (is_for(record, group))
            return group;
    return NULL;
}

static gridtune_status end_race(gt_groups *groups, const gt_winner_record *parked)
{
    gt_group *group = group_of(groups, parked);
    if (group && gt_group_has_variant(group) &&
        group->winner->confirmed_gain > parked->confirmed_gain)
        return GRIDTUNE_OK;
    GT_TRY(gt_store_put_with_code(&groups->tuner->store, parked, true));
    return group ? gt_group_reread(groups, group) : GRIDTUNE_OK;
}

/* A run identifies the winner that it served by `tuned_at`, so the rival gets another. */
static gridtune_status begin_race(gt_rivals *rivals, gt_groups *groups, gt_winner_record rival)
{
    gt_group *group = group_of(groups, &rival);
    if (!group || (gt_group_has_variant(group) && group->winner->confirmed_gain == 0))
        return GRIDTUNE_OK;
    GT_TRY(gt_contents_add_winner(&rivals->parked, group->winner));
    rival.tuned_at = group->winner->tuned_at + 1;
    GT_TRY(gt_store_put_with_code(&groups->tuner->store, &rival, true));
    group->is_new = true;
    return gt_group_reread(groups, group);
}

gridtune_status gt_rivals_advance(gt_rivals *rivals, gt_groups *groups)
{
    for (size_t i = 0; i < rivals->parked.winner_count; i++)
        GT_TRY(end_race(groups, &rivals->parked.winners[i]));
    gt_contents_free(&rivals->parked);
    for (size_t i = 0; i < rivals->waiting.winner_count; i++)
        GT_TRY(begin_race(rivals, groups, rivals->waiting.winners[i]));
    gt_contents_free(&rivals->waiting);
    return GRIDTUNE_OK;
}

void gt_rivals_close(gt_rivals *rivals, gridtune *tuner)
{
    for (size_t i = 0; i < rivals->parked.winner_count; i++)
        gt_store_put_with_code(&tuner->store, &rivals->parked.winners[i], true);
    gt_contents_free(&rivals->parked);
    gt_contents_free(&rivals->waiting);
}
