#include "ranks/schedule.h"

#include "ranks/exchange.h"

/* Never GT_SILENT. */
static int64_t word_of(uint64_t hash)
{
    return (int64_t)(hash >> 1);
}

static bool only_reads(const gridtune_kernel *kernel)
{
    return kernel->tuner->settings.mode == GRIDTUNE_MODE_CACHED;
}

/* All that ranks must agree on to take each other's winner. */
static int64_t crew_word(const gridtune_kernel *kernel, const gridtune_call *call)
{
    if (!kernel)
        return GT_SILENT;
    const gt_identity *identity = &kernel->identity;
    const char *parts[] = {identity->device, identity->kernel, identity->fingerprint,
                           identity->space, identity->tag};
    gt_key key = gt_key_of(call->extent, call->keys);
    uint64_t hash =
        gt_gpu_hash(&key, sizeof key, (uint64_t)kernel->space.flags << 1 | only_reads(kernel));
    for (size_t i = 0; i < GT_COUNT(parts); i++)
        hash = gt_gpu_hash(parts[i], strlen(parts[i]), hash);
    return word_of(hash);
}

/* A rank that will run no trial lays no claim. */
static int64_t claim_on_gpu(const gridtune_kernel *kernel, int shift)
{
    if (!kernel || only_reads(kernel))
        return GT_SILENT;
    const gt_gpu_device *gpu = &kernel->device->gpu;
    return word_of(gt_gpu_hash(gpu->uuid, sizeof gpu->uuid, (uint64_t)shift));
}

/* A leader's shift is its place among the leaders on its GPU. It calls its crew to that shift. */
static gridtune_status draw_shift(const gridtune_team *team, int64_t crew, int64_t gpu,
                                  gt_schedule *schedule)
{
    bool leads = schedule->leader == team->rank;
    gt_roll leaders;
    GT_TRY(gt_team_roll_call(team, leads ? gpu : GT_SILENT, gpu, &leaders));
    int64_t shifts = leads ? (int64_t)leaders.below + 1 : 0;
    GT_TRY(gt_team_exchange(team, &shifts, 1));
    schedule->shifts = (int)shifts;
    for (int shift = 0; shift < schedule->shifts; shift++) {
        bool calls = leads && leaders.below == (size_t)shift;
        gt_roll callers;
        GT_TRY(gt_team_roll_call(team, calls ? crew : GT_SILENT, crew, &callers));
        if (callers.all)
            schedule->shift = shift;
    }
    return GRIDTUNE_OK;
}

static gridtune_status draw_owner(const gridtune_team *team, int64_t claim, gt_schedule *schedule)
{
    gt_roll leaders, claimants;
    GT_TRY(gt_team_roll_call(team, schedule->leader == team->rank ? claim : GT_SILENT, claim,
                             &leaders));
    GT_TRY(gt_team_roll_call(team, claim, claim, &claimants));
    schedule->owns_gpu = team->rank == (leaders.all ? leaders.lowest : claimants.lowest);
    return GRIDTUNE_OK;
}

gridtune_status gt_schedule_draw(const gridtune_team *team, const gridtune_kernel *kernel,
                                 const gridtune_call *call, gt_schedule *schedule)
{
    int64_t crew = crew_word(kernel, call);
    gt_roll members;
    GT_TRY(gt_team_roll_call(team, crew, crew, &members));
    *schedule = (gt_schedule){.leader = members.lowest, .shift = -1};
    GT_TRY(draw_shift(team, crew, claim_on_gpu(kernel, 0), schedule));
    return draw_owner(team, claim_on_gpu(kernel, schedule->shift), schedule);
}
