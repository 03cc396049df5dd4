/* Exchanges over a gridtune_team. It offers one, the maximum over the group. A rank that has
 * no value for a word passes GT_NO_VALUE, so the same exchange broadcasts and gathers. Every
 * rank of the group makes each of these calls. */
#ifndef GT_ENGINE_RANKS_EXCHANGE_H
#define GT_ENGINE_RANKS_EXCHANGE_H

#include <gridtune.h>

#define GT_NO_VALUE INT64_MIN

/* The ranks that sent a word. */
typedef struct gt_senders {
    int lowest;        /* -1 if none did */
    size_t below, all; /* below this rank, and in all */
} gt_senders;

/* On this rank alone. */
gridtune_status gt_team_check(const gridtune_team *team);

gridtune_status gt_team_exchange(const gridtune_team *team, int64_t *words, size_t count);
gridtune_status gt_team_broadcast(const gridtune_team *team, int sender, void *bytes, size_t size);

/* Each rank sends a word, or GT_NO_VALUE, and learns which ranks sent the one that it wants. */
gridtune_status gt_team_find_senders(const gridtune_team *team, int64_t sent, int64_t wanted,
                                     gt_senders *senders);

/* All ranks call this, whatever their group, so it is also where they wait for each other. */
gridtune_status gt_team_regroup(const gridtune_team *team, int colour);

#endif
