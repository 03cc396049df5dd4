/* Collective tuning on a real MPI, over the stand-in. Every rank runs every test, in one process,
 * so Check's forking runner cannot be used: a rank that fails aborts the job. */
#include "base/clock.h"
#include "stand_in/scene.h"
#include "verify/workspace.h"

#include <gridtune_mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int rank, ranks;
static char folder[256] = "/tmp/gridtune-ranks-XXXXXX";
static char cache[300];

#define require(holds)                                                                             \
    do {                                                                                           \
        if (!(holds)) {                                                                            \
            fprintf(stderr, "%s:%d: rank %d of %d: %s (%s)\n", __FILE__, __LINE__, rank, ranks,    \
                    #holds, gridtune_last_error());                                                \
            MPI_Abort(MPI_COMM_WORLD, 1);                                                          \
        }                                                                                          \
    } while (0)

static long over_ranks(long value, MPI_Op operation)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_LONG, operation, MPI_COMM_WORLD);
    return value;
}

/* Each rank has a GPU and a cache of its own, so that it shows who writes. */
static scene *rank_scene(void)
{
    scene *s = scene_new();
    s->desc.flags = GRIDTUNE_GRID_STRIDE;
    s->options.effort = GRIDTUNE_EFFORT_EXHAUSTIVE;
    s->options.cache = cache;
    s->call.extent[0] = 1000000 + 1000 * (uint64_t)rank;
    return s;
}

static gridtune_status tune(scene *s)
{
    scene_try_start(s);
    fake.launches = 0;
    return gridtune_mpi_tune(s->kernel, &s->call, &s->tune_options, MPI_COMM_WORLD);
}

static bool serves(scene *s, gridtune_origin origin, unsigned block)
{
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    return gridtune_lookup(s->kernel, &s->call, &plan) == GRIDTUNE_OK && plan.origin == origin &&
           plan.block.x == block && plan.config->grid_multiple == 0;
}

static bool has_cache(void)
{
    return access(cache, F_OK) == 0;
}

static bool is_last_of_several(void)
{
    return rank == ranks - 1 && rank > 0;
}

static void ranks_share_the_candidates_and_one_writes(void)
{
    scene *s = rank_scene();
    require(tune(s) == GRIDTUNE_OK && s->result.outcome == GRIDTUNE_OUTCOME_TUNED);
    require(serves(s, GRIDTUNE_ORIGIN_EXACT, BEST_BLOCK) && scene_is_untouched(s));
    long share = (long)s->result.candidates / ranks;
    require(fake.launches >= share - 1 && fake.launches < share + 80);
    require(has_cache() == (rank == 0));

    /* The leader's cache decides, though the others have none. */
    s->options.mode = GRIDTUNE_MODE_CACHED;
    for (int again = 0; again < 2; again++, s->options.mode = GRIDTUNE_MODE_TUNE) {
        require(tune(s) == GRIDTUNE_OK && s->result.outcome == GRIDTUNE_OUTCOME_CACHED);
        require(fake.launches == 0 && serves(s, GRIDTUNE_ORIGIN_EXACT, BEST_BLOCK));
    }
}

static void a_faster_gpu_does_not_pick_the_winner(void)
{
    scene *s = rank_scene();
    fake.slowdown = rank % 2 ? 0.5 : 1;
    require(tune(s) == GRIDTUNE_OK && serves(s, GRIDTUNE_ORIGIN_EXACT, BEST_BLOCK));
    require(fabs(s->result.time_ms - 0.2) < 1e-6);
}

static double other_ms(const gridtune_plan *plan)
{
    return plan->block.x == 512 && !plan->config->grid_multiple ? 0.1 : bowl_ms(plan);
}

static void unlike_ranks_form_their_own_groups(void)
{
    scene *s = rank_scene();
    if (rank % 4 == 1)
        fake.name = "Another GPU";
    if (rank % 4 == 2)
        s->call.extent[0] *= 16;
    bool unlike = rank % 4 == 1 || rank % 4 == 2;
    s->function.time_ms = unlike ? other_ms : bowl_ms;
    require(tune(s) == GRIDTUNE_OK && serves(s, GRIDTUNE_ORIGIN_EXACT, unlike ? 512 : BEST_BLOCK));
    require(has_cache() == (rank < 3));
}

static void of_ranks_that_share_a_gpu_one_measures(void)
{
    scene *s = rank_scene();
    fake.uuid = (unsigned char)(rank / 4);
    require(tune(s) == GRIDTUNE_OK && serves(s, GRIDTUNE_ORIGIN_EXACT, BEST_BLOCK));
    require((fake.launches > 0) == (rank % 4 == 0));
}

/* When this rank used its GPU. The ranks are on one host, so their clocks agree. */
typedef struct gpu_use {
    double gpu, first_ms, last_ms, returned_ms;
} gpu_use;
static gpu_use own_use;

static double watched_ms(const gridtune_plan *plan)
{
    own_use.last_ms = gt_now_ms();
    if (own_use.first_ms == 0)
        own_use.first_ms = own_use.last_ms;
    /* Gives a rank that is not held back the chance to cut in. */
    usleep(100);
    return bowl_ms(plan);
}

static void require_gpus_were_used_in_turn(void)
{
    gpu_use *uses = calloc((size_t)ranks, sizeof *uses);
    require(uses);
    MPI_Allgather(&own_use, sizeof own_use, MPI_BYTE, uses, sizeof own_use, MPI_BYTE,
                  MPI_COMM_WORLD);
    for (int other = 0; other < ranks; other++) {
        if (other == rank || uses[other].gpu != own_use.gpu)
            continue;
        require(uses[other].last_ms <= own_use.first_ms || own_use.last_ms <= uses[other].first_ms);
        require(uses[other].last_ms <= own_use.returned_ms);
    }
    free(uses);
}

/* Group -1 sits out. Returns whether this rank measured. */
static bool tune_in_group(int group, int gpu)
{
    scene *s = rank_scene();
    s->function.time_ms = watched_ms;
    s->call.keys[0] = group;
    if (group < 0)
        s->call.extent[0] = 0;
    fake.uuid = (unsigned char)gpu;
    own_use = (gpu_use){.gpu = gpu};
    require(tune(s) == GRIDTUNE_OK);
    own_use.returned_ms = gt_now_ms();
    require(group < 0 || serves(s, GRIDTUNE_ORIGIN_EXACT, BEST_BLOCK));
    require_gpus_were_used_in_turn();
    return fake.launches > 0;
}

static void groups_whose_leaders_share_a_gpu_take_turns(void)
{
    require(tune_in_group(rank % 4, rank / 4));
}

static void followers_of_different_groups_do_not_share_a_gpu(void)
{
    require(tune_in_group(rank % 2, (rank + 1) / 2) == (rank == 0 || rank % 2 == 1));
}

static void a_gpu_goes_to_a_leader_before_a_lower_follower(void)
{
    bool has_leader_above = rank == 1 && ranks > 2;
    require(tune_in_group(rank == 2, rank == 2 ? 1 : rank) != has_leader_above);
}

static void a_rank_that_sits_out_stays_off_the_gpu_until_the_end(void)
{
    require(tune_in_group(rank % 2 ? -1 : 0, rank / 2) == (rank % 2 == 0));
}

static void a_followers_own_winner_gives_way_to_the_groups(void)
{
    scene *s = rank_scene();
    s->function.time_ms = other_ms;
    if (rank > 0)
        require(scene_try_start(s) == GRIDTUNE_OK && scene_tune(s) == GRIDTUNE_OK);
    s->function.time_ms = bowl_ms;
    require(tune(s) == GRIDTUNE_OK && serves(s, GRIDTUNE_ORIGIN_EXACT, BEST_BLOCK));
}

static void ranks_that_cannot_tune_sit_out(void)
{
    scene *s = rank_scene();
    gridtune_status expected = GRIDTUNE_OK;
    if (rank == 0)
        s->call.extent[0] = 0;
    if (rank == 2)
        s->desc.name = NULL, expected = GRIDTUNE_ERROR_INVALID;
    if (rank == 3)
        fake.pending = cudaErrorInvalidValue, expected = GRIDTUNE_ERROR_PENDING;
    if (rank == 4)
        s->options.mode = GRIDTUNE_MODE_OFF;
    require(tune(s) == expected);
    require(has_cache() == (rank == 1));
    require((rank != 1 && rank < 5) || serves(s, GRIDTUNE_ORIGIN_EXACT, BEST_BLOCK));
}

/* At a different point of the tune each time. */
static void a_follower_that_fails_still_gets_the_winner(void)
{
    scene *s = rank_scene();
    long failures = 0;
    for (long call = 12; call < 200; call += 23) {
        unlink(cache);
        fake.failing_call = 0;
        scene_try_start(s);
        fake.calls = 0;
        fake.failing_call = is_last_of_several() ? call : 0;
        gridtune_status status =
            gridtune_mpi_tune(s->kernel, &s->call, &s->tune_options, MPI_COMM_WORLD);
        failures += status != GRIDTUNE_OK;
        require(status == GRIDTUNE_OK || is_last_of_several());
        require(serves(s, GRIDTUNE_ORIGIN_EXACT, BEST_BLOCK) && scene_is_untouched(s));
    }
    require((over_ranks(failures, MPI_SUM) > 0) == (ranks > 1));
}

static void a_leader_that_fails_tells_the_others_why(void)
{
    scene *s = rank_scene();
    fake_reset_device(); /* or the memory that earlier tunes have kept would do */
    if (rank == 0)
        fake.device_room = fake.pinned_room = 100;
    require(tune(s) == (rank == 0 ? GRIDTUNE_ERROR_NO_ROOM : GRIDTUNE_ERROR_TEAM));
    require(strstr(gridtune_last_error(), "has room") && serves(s, GRIDTUNE_ORIGIN_BASELINE, 256));
}

static void wrong_at_the_best(const gridtune_plan *plan)
{
    run_doubling(plan);
    ARG(plan, 2, float *)[0] += (float)(plan->block.x == BEST_BLOCK);
}

static cudaError_t faults_on_the_last(const gridtune_plan *plan)
{
    return is_last_of_several() && plan->block.x > 512 ? cudaErrorIllegalAddress : cudaSuccess;
}

static void wrong_and_faulting_candidates_are_kept_out(void)
{
    scene *s = rank_scene();
    s->function.run = wrong_at_the_best;
    s->function.outcome = faults_on_the_last;
    require(tune(s) == (is_last_of_several() ? GRIDTUNE_ERROR_DEVICE_FAULT : GRIDTUNE_OK));
    require(serves(s, GRIDTUNE_ORIGIN_EXACT, 128));
}

int main(int argc, char **argv)
{
    static void (*const tests[])(void) = {
        ranks_share_the_candidates_and_one_writes,
        a_faster_gpu_does_not_pick_the_winner,
        unlike_ranks_form_their_own_groups,
        of_ranks_that_share_a_gpu_one_measures,
        groups_whose_leaders_share_a_gpu_take_turns,
        followers_of_different_groups_do_not_share_a_gpu,
        a_gpu_goes_to_a_leader_before_a_lower_follower,
        a_rank_that_sits_out_stays_off_the_gpu_until_the_end,
        a_followers_own_winner_gives_way_to_the_groups,
        ranks_that_cannot_tune_sit_out,
        a_follower_that_fails_still_gets_the_winner,
        a_leader_that_fails_tells_the_others_why,
        wrong_and_faulting_candidates_are_kept_out,
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    forget_settings();
    require(mkdtemp(folder));
    snprintf(cache, sizeof cache, "%s/cache.db", folder);

    const fake_gpu fresh = fake;
    for (size_t i = 0; i < GT_COUNT(tests); i++) {
        fake = fresh;
        fake.uuid = (unsigned char)rank;
        tests[i]();
        require(fake.live_allocations <= GT_WORKSPACE_KEPT_BLOCKS && fake.live_events == 0);
        unlink(cache);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    rmdir(folder);
    if (rank == 0)
        printf("with %d ranks\n%zu passed, 0 failed\n", ranks, GT_COUNT(tests));
    MPI_Finalize();
    return 0;
}
