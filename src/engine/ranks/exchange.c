#include "engine/ranks/exchange.h"

#include "base/input.h"

#include <string.h>

/* Exchanges go in parts that fit the stack: a rank that is short of memory must still make them. */
enum { PART_WORDS = 2048 };

gridtune_status gt_team_check(const gridtune_team *team)
{
    GT_TRY(gt_check_sized(team, "GRIDTUNE_TEAM_INIT"));
    if (!team->regroup || !team->maximum || team->rank < 0 || team->rank >= team->size)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "a team needs both callbacks, a rank and a size");
    return GRIDTUNE_OK;
}

gridtune_status gt_team_exchange(const gridtune_team *team, int64_t *words, size_t count)
{
    if (team->maximum(team->user, words, count) != 0)
        return gt_fail(GRIDTUNE_ERROR_TEAM, "an exchange between the ranks failed");
    return GRIDTUNE_OK;
}

gridtune_status gt_team_broadcast(const gridtune_team *team, int sender, void *bytes, size_t size)
{
    int64_t words[PART_WORDS];
    for (size_t done = 0; done < size; done += sizeof words) {
        size_t part = size - done < sizeof words ? size - done : sizeof words;
        size_t count = (part + sizeof *words - 1) / sizeof *words;
        for (size_t i = 0; i < count; i++)
            words[i] = GT_NO_VALUE;
        if (team->rank == sender)
            memcpy(words, (char *)bytes + done, part);
        GT_TRY(gt_team_exchange(team, words, count));
        memcpy((char *)bytes + done, words, part);
    }
    return GRIDTUNE_OK;
}

static void count_in(gt_senders *senders, int sender, int own_rank)
{
    if (senders->all++ == 0)
        senders->lowest = sender;
    senders->below += sender < own_rank;
}

gridtune_status gt_team_find_senders(const gridtune_team *team, int64_t sent, int64_t wanted,
                                     gt_senders *senders)
{
    *senders = (gt_senders){.lowest = -1};
    int64_t words[PART_WORDS];
    for (int first = 0; first < team->size; first += PART_WORDS) {
        int count = team->size - first < PART_WORDS ? team->size - first : PART_WORDS;
        for (int i = 0; i < count; i++)
            words[i] = first + i == team->rank ? sent : GT_NO_VALUE;
        GT_TRY(gt_team_exchange(team, words, (size_t)count));
        for (int i = 0; i < count; i++)
            if (words[i] != GT_NO_VALUE && words[i] == wanted)
                count_in(senders, first + i, team->rank);
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_team_regroup(const gridtune_team *team, int colour)
{
    if (team->regroup(team->user, colour) != 0)
        return gt_fail(GRIDTUNE_ERROR_TEAM, "the ranks could not be split into groups");
    return GRIDTUNE_OK;
}
