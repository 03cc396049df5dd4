#include "store/standing.h"

gt_standing gt_standing_of(const gt_winner_record *winner, gt_layer layer)
{
    return (gt_standing){gt_is_sound(winner), winner->verified, winner->state, layer,
                         winner->tuned_at,    winner->time_ms};
}

static int trust_in(gt_standing winner)
{
    if (winner.state == GT_NOISY)
        return 0;
    return 1 + 4 * winner.is_sound + 2 * winner.verified + (winner.state == GT_FINAL);
}

bool gt_prevails(gt_standing newcomer, gt_standing known)
{
    if (trust_in(newcomer) != trust_in(known))
        return trust_in(newcomer) > trust_in(known);
    if (newcomer.layer != known.layer)
        return newcomer.layer > known.layer;
    if (newcomer.tuned_at != known.tuned_at)
        return newcomer.tuned_at > known.tuned_at;
    return newcomer.time_ms <= known.time_ms;
}
