#include "engine/ranks/tune.h"

#include "engine/ranks/exchange.h"
#include "engine/ranks/protocol.h"

#include <stdlib.h>

static gridtune_status lead(gt_request *request, gt_group *group, gt_answer *answer)
{
    request->runner = gt_group_runner(group);
    gridtune_status status = gt_tune(request, answer);
    gridtune_status sent = gt_group_send_answer(group, status, answer, sizeof *answer);
    return status == GRIDTUNE_OK ? sent : status;
}

/* Whatever went wrong on this rank, it serves what the group serves. */
static gridtune_status follow(const gt_request *request, gt_group *group, gt_answer *answer)
{
    gridtune_status own;
    GT_TRY(gt_group_follow(group, &own, answer, sizeof *answer));
    if (answer->outcome != GRIDTUNE_OUTCOME_SKIPPED) {
        answer->replacement = GT_REPLACE;
        GT_TRY(gt_serve_answer(request, answer));
    }
    return own;
}

/* The status is the team's; `own` is how this rank's tune went, if it has a group. */
static gridtune_status run_rounds(gt_request *request, gt_group *group, const gridtune_team *team,
                                  gridtune_status *own, gt_answer *answer)
{
    enum { IDLE = 0 };
    gt_schedule schedule;
    GT_TRY(gt_schedule_make(team, group ? request->kernel : NULL, group ? request->call : NULL,
                            &schedule));
    for (int round = 0; round < schedule.rounds; round++) {
        bool tunes = group && round == schedule.round;
        GT_TRY(gt_team_regroup(team, tunes ? schedule.leader + 1 : IDLE));
        if (!tunes)
            continue;
        gt_group_assign(group, &schedule);
        *own = (schedule.leader == team->rank) ? lead(request, group, answer)
                                               : follow(request, group, answer);
    }
    /* A rank that went back to its program now would disturb those still timing on its GPU. */
    return gt_team_regroup(team, IDLE);
}

gridtune_status gt_tune_together(gt_request *request, const gridtune_team *team,
                                 gridtune_status own, gt_answer *answer)
{
    GT_TRY(gt_team_check(team));
    gt_group *group = NULL;
    if (request)
        own = gt_group_new(team, request->kernel, request->call, &group);
    gridtune_status status = run_rounds(request, group, team, &own, answer);
    free(group);
    return status == GRIDTUNE_OK ? own : status;
}
