#include "engine/ranks/schedule.h"

#include "base/hash.h"
#include "engine/ranks/exchange.h"

/* Never GT_NO_VALUE. */
static int64_t word_of(uint64_t hash)
{
    return (int64_t)(hash >> 1);
}

static bool only_reads(const gridtune_kernel *kernel)
{
    return kernel->tuner->settings.mode == GRIDTUNE_MODE_CACHED;
}

/* All that ranks must agree on to take each other's winner. */
static int64_t group_word(const gridtune_kernel *kernel, const gridtune_call *call)
{
    if (!kernel)
        return GT_NO_VALUE;
    const gt_identity *identity = &kernel->identity;
    const char *parts[] = {identity->device, identity->kernel, identity->fingerprint,
                           identity->space, identity->tag};
    gt_key key = gt_key_of(call->extent, call->keys);
    uint64_t hash =
        gt_hash(&key, sizeof key, (uint64_t)kernel->space.flags << 1 | only_reads(kernel));
    for (size_t i = 0; i < GT_COUNT(parts); i++)
        hash = gt_hash(parts[i], strlen(parts[i]), hash);
    return word_of(hash);
}

/* Names the GPU in that round, unless this rank will run no trial on it. */
static int64_t gpu_word(const gridtune_kernel *kernel, int round)
{
    if (!kernel || only_reads(kernel))
        return GT_NO_VALUE;
    const gt_gpu_device *gpu = &kernel->device->gpu;
    return word_of(gt_hash(gpu->uuid, sizeof gpu->uuid, (uint64_t)round));
}

/* Groups whose leaders share a GPU tune in rank order. Each leader tells its group the round. */
static gridtune_status choose_round(const gridtune_team *team, int64_t group, int64_t gpu,
                                    gt_schedule *schedule)
{
    bool leads = schedule->leader == team->rank;
    gt_senders leaders;
    GT_TRY(gt_team_find_senders(team, leads ? gpu : GT_NO_VALUE, gpu, &leaders));
    int64_t rounds = leads ? (int64_t)leaders.below + 1 : 0;
    GT_TRY(gt_team_exchange(team, &rounds, 1));
    schedule->rounds = (int)rounds;
    for (int round = 0; round < schedule->rounds; round++) {
        bool leads_now = leads && leaders.below == (size_t)round;
        gt_senders leading;
        GT_TRY(gt_team_find_senders(team, leads_now ? group : GT_NO_VALUE, group, &leading));
        if (leading.all)
            schedule->round = round;
    }
    return GRIDTUNE_OK;
}

static gridtune_status choose_owner(const gridtune_team *team, int64_t claim, gt_schedule *schedule)
{
    gt_senders leaders, claimants;
    GT_TRY(gt_team_find_senders(team, schedule->leader == team->rank ? claim : GT_NO_VALUE, claim,
                                &leaders));
    GT_TRY(gt_team_find_senders(team, claim, claim, &claimants));
    schedule->owns_gpu = team->rank == (leaders.all ? leaders.lowest : claimants.lowest);
    return GRIDTUNE_OK;
}

gridtune_status gt_schedule_make(const gridtune_team *team, const gridtune_kernel *kernel,
                                 const gridtune_call *call, gt_schedule *schedule)
{
    int64_t group = group_word(kernel, call);
    gt_senders members;
    GT_TRY(gt_team_find_senders(team, group, group, &members));
    *schedule = (gt_schedule){.leader = members.lowest, .round = -1};
    GT_TRY(choose_round(team, group, gpu_word(kernel, 0), schedule));
    return choose_owner(team, gpu_word(kernel, schedule->round), schedule);
}
