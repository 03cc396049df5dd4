/* Exchanges over a gridtune_team. It offers one, the maximum over the group. A rank that has
 * nothing to say about a word passes GT_SILENT, so the same exchange broadcasts and gathers. Every
 * rank of the group makes each of these calls. */
#ifndef GT_RANKS_EXCHANGE_H
#define GT_RANKS_EXCHANGE_H

#include <gridtune.h>

#define GT_SILENT INT64_MIN

/* The ranks that said a word. */
typedef struct gt_roll {
    int lowest;        /* -1 if none did */
    size_t below, all; /* below this rank, and in all */
} gt_roll;

/* On this rank alone. */
gridtune_status gt_team_check(const gridtune_team *team);

gridtune_status gt_team_exchange(const gridtune_team *team, int64_t *words, size_t count);
gridtune_status gt_team_broadcast(const gridtune_team *team, int sender, void *bytes, size_t size);

/* Each rank says a word, or GT_SILENT, and learns who said the one that it listens for. */
gridtune_status gt_team_roll_call(const gridtune_team *team, int64_t said, int64_t listened_for,
                                  gt_roll *roll);

/* All ranks call this, whatever their group, so it is also where they wait for each other. */
gridtune_status gt_team_regroup(const gridtune_team *team, int colour);

#endif
