/* The runs that take the baseline's output as the reference, and that check candidates against it.
 * Each costs one wait. */
#include "trial/session_parts.h"

#include "verify/outputs.h"

/* For memory of an unknown type, what these and the first run agree on must match exactly. */
enum { REPEATS_FOR_FOUND_MEMORY = 3 };

static gridtune_status queue_run(gt_session *session, gt_trial *trial, gt_inspection inspection)
{
    GT_TRY(gt_snapshots_prepare_check(&session->snapshots, inspection.poison));
    GT_TRY(gt_session_launch(session, trial, 1));
    if (trial->outcome != GT_TRIAL_MEASURED)
        return GRIDTUNE_OK;
    return gt_outputs_inspect(session->snapshots.outputs, inspection);
}

typedef struct inspected_run {
    gt_session *session;
    gt_trial *trial;
    gt_inspection inspection;
} inspected_run;

static gridtune_status run_and_wait(void *user)
{
    const inspected_run *run = user;
    gt_session_begin_range(run->session, "verification", run->trial);
    gridtune_status queued = queue_run(run->session, run->trial, run->inspection);
    gridtune_status waited = gt_session_wait(run->session, run->trial);
    gt_gpu_range_end();
    /* A fault makes every call after it fail, so it is reported before any other error. */
    return waited == GRIDTUNE_OK ? queued : waited;
}

static gridtune_status run(gt_session *session, gt_trial *trial, gt_inspection inspection)
{
    return gt_session_watch(session, trial, run_and_wait,
                            &(inspected_run){session, trial, inspection});
}

static gridtune_status verify_under(gt_session *session, gt_trial *trial, unsigned char poison)
{
    if (trial->outcome == GT_TRIAL_MEASURED)
        GT_TRY(run(session, trial, (gt_inspection){GT_SCAN_COMPARE, poison}));
    if (trial->outcome != GT_TRIAL_MEASURED)
        return GRIDTUNE_OK;
    gt_difference difference;
    GT_TRY(gt_outputs_judge(session->snapshots.outputs, &difference));
    trial->compared = true;
    trial->writes = difference.writes;
    if (difference.text[0])
        gt_session_reject(session, trial, GT_TRIAL_WRONG, difference.text);
    return GRIDTUNE_OK;
}

static bool finds_buffers(const gt_session *session)
{
    return session->options.space->flags & GRIDTUNE_FIND_BUFFERS;
}

/* Twice, as one poison may be the right value of an element, and a race may be right by luck. */
gridtune_status gt_session_verify(gt_session *session, gt_trial *trial)
{
    if (session->snapshots.count == 0 && session->snapshots.undeclared.owned.count == 0)
        return GRIDTUNE_OK;
    GT_TRY(verify_under(session, trial, GT_POISON));
    session->cuts_grids = true;
    gridtune_status status = verify_under(session, trial, GT_HIGH_POISON);
    session->cuts_grids = false;
    return status;
}

/* With no inspection, it is only watched. */
static gridtune_status run_baseline(gt_session *session, const gt_inspection *inspection)
{
    gt_trial baseline = gt_trial_of(session->options.space, &session->options.space->baseline);
    gridtune_status status =
        inspection ? run(session, &baseline, *inspection) : gt_session_run(session, &baseline);
    if (status == GRIDTUNE_ERROR_DEVICE_FAULT)
        return gt_fail(status, "the baseline %s", gridtune_last_error());
    if (status == GRIDTUNE_OK && baseline.outcome != GT_TRIAL_MEASURED)
        return gt_fail(baseline.outcome == GT_TRIAL_ILLEGAL ? GRIDTUNE_ERROR_ILLEGAL
                                                            : GRIDTUNE_ERROR_CUDA,
                       "the baseline cannot launch: %s", baseline.reason ? baseline.reason : "");
    return status;
}

static gridtune_status repeat_baseline(gt_session *session, unsigned char poison,
                                       gt_difference *difference)
{
    GT_TRY(run_baseline(session, &(gt_inspection){GT_SCAN_REPEAT, poison}));
    return gt_outputs_judge(session->snapshots.outputs, difference);
}

static bool has_out(const gt_session *session)
{
    for (size_t i = 0; i < session->snapshots.count; i++)
        if (session->snapshots.buffers[i].buffer.role == GRIDTUNE_OUT)
            return true;
    return false;
}

/* The baseline has given two answers. Run under the first poison again, it shows whether they
 * depend on the poison. */
static gridtune_status diagnose(gt_session *session, const gt_difference *under_other_poison)
{
    gt_difference again;
    GT_TRY(repeat_baseline(session, GT_POISON, &again));
    if (!again.text[0] && has_out(session))
        return gt_fail(GRIDTUNE_ERROR_UNDECLARED,
                       "the output depends on what an OUT buffer held before the launch: %s; "
                       "declare it INOUT or ZEROED",
                       under_other_poison->text);
    return gt_fail(GRIDTUNE_ERROR_UNDECLARED,
                   "the baseline disagrees with itself: %s; declare every buffer that it writes, "
                   "as INOUT if it reads it too, or if the order of its sums or outputs varies, %s",
                   again.text[0] ? again.text : under_other_poison->text,
                   session->options.space->flags & GRIDTUNE_BITWISE
                       ? "remove GRIDTUNE_BITWISE"
                       : "give the buffer a tolerance or a compare callback");
}

static gridtune_status confirm_reference(gt_session *session)
{
    bool has_found = gt_undeclared_has_output(&session->snapshots.undeclared);
    int repeats = has_found ? REPEATS_FOR_FOUND_MEMORY : has_out(session) ? 2 : 1;
    for (int i = 0; i < repeats; i++) {
        gt_difference difference;
        GT_TRY(repeat_baseline(session, i == 0 ? GT_FAINT_POISON : GT_HIGH_POISON, &difference));
        if (difference.text[0])
            return diagnose(session, &difference);
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_session_take_reference(gt_session *session, bool *verifiable)
{
    *verifiable = !(session->options.space->flags & GRIDTUNE_UNCHECKED);
    if (*verifiable && session->snapshots.count == 0 && !finds_buffers(session))
        return gt_fail(GRIDTUNE_ERROR_UNDECLARED,
                       "every declared buffer is empty or SCRATCH, so nothing can be verified; "
                       "declare what the kernel writes, or set GRIDTUNE_UNCHECKED");
    const gt_space *space = session->options.space;
    GT_TRY(gt_outputs_reserve(&session->snapshots));
    GT_TRY(gt_snapshots_admit(&session->snapshots, space, &space->baseline));
    if (gt_session_is_wary(session))
        GT_TRY(run_baseline(session, NULL));
    GT_TRY(gt_outputs_open(&session->snapshots, &session->snapshots.outputs));
    GT_TRY(run_baseline(session, &(gt_inspection){GT_SCAN_SURVEY, GT_POISON}));
    GT_TRY(gt_outputs_keep(session->snapshots.outputs));
    GT_TRY(confirm_reference(session));
    if (*verifiable && !gt_outputs_are_informative(session->snapshots.outputs))
        return gt_fail(GRIDTUNE_ERROR_UNINFORMATIVE,
                       "the baseline leaves its buffers unchanged, all zero or all NaN, so a wrong "
                       "candidate would pass; the baseline stays. Tune once the inputs hold real "
                       "data, or set GRIDTUNE_UNCHECKED");
    return GRIDTUNE_OK;
}
