/* The ranks that tune one key on one model of GPU together.
 *
 * The lowest of them leads: its cache decides, and it alone runs the search, verifies, races the
 * finalists and writes. The others wait for its orders. Every exchange is one that all of them
 * make, whatever has failed on any, so none is ever left waiting. */
#ifndef GT_RANKS_PROTOCOL_H
#define GT_RANKS_PROTOCOL_H

#include "engine/problem.h"
#include "ranks/schedule.h"

typedef struct gt_crew gt_crew;

/* This rank's part in a crew, if it is fit to have one. It makes no exchange. */
gridtune_status gt_crew_new(const gridtune_team *team, gridtune_kernel *kernel,
                            const gridtune_call *call, gt_crew **crew);
void gt_crew_free(gt_crew *crew);

/* At the start of its shift, when the team's group is the crew. */
void gt_crew_assign(gt_crew *crew, const gt_schedule *schedule);

/* ---- On the leader ---- */

/* Has the others get ready for trials, and learns which of them can. */
gridtune_status gt_crew_muster(gt_crew *crew, gt_session *session, gt_contest *contest);

/* Whether a mustered crew has a second GPU. `crew` may be NULL. */
bool gt_crew_can_help(const gt_crew *crew);

/* Shares out the first of `entrants`, and sets `count` to how many. The times are as this GPU would
 * have them, and last until the next call. */
gridtune_status gt_crew_sample(gt_crew *crew, gt_session *session, gt_contest *contest,
                               const uint32_t *entrants, size_t *count, const double **times_ms);

/* Sends the others its status and `answer`, which is plain bytes. */
gridtune_status gt_crew_dismiss(gt_crew *crew, gridtune_status status, void *answer, size_t size);

/* ---- On the others ---- */

/* Follows orders until it is dismissed. OK means that the leader's answer has come; `own` is how
 * this rank's trials went. */
gridtune_status gt_crew_work(gt_crew *crew, gridtune_status *own, void *answer, size_t size);

#endif
