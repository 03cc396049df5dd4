/* Tuning across MPI ranks. This header is all of it: the library does not link MPI.
 *
 * Ranks with the same GPU model and key form a group, share out the candidates, and end with the
 * same winner. The lowest rank of a group leads it: its cache decides whether the group tunes, its
 * effort, budget and callbacks apply, it verifies and races the finalists, and it alone writes the
 * cache. Of the ranks that share a GPU, one measures at a time, whatever their groups. A rank with
 * an empty extent, a pin or an error of its own sits out. All return when the last group is done.
 *
 * Ranks run different candidates different numbers of times, so a launcher must not communicate. */
#ifndef GRIDTUNE_MPI_H
#define GRIDTUNE_MPI_H

#include <gridtune.h>
#include <mpi.h>

typedef struct gridtune_mpi_group {
    MPI_Comm all;
    MPI_Comm communicator;
} gridtune_mpi_group;

static inline void gridtune_mpi_leave(gridtune_mpi_group *group)
{
    if (group->communicator != group->all)
        MPI_Comm_free(&group->communicator);
}

static inline int gridtune_mpi_regroup(void *user, int colour)
{
    gridtune_mpi_group *group = (gridtune_mpi_group *)user;
    MPI_Comm joined;
    if (MPI_Comm_split(group->all, colour, 0, &joined) != MPI_SUCCESS)
        return 1;
    gridtune_mpi_leave(group);
    group->communicator = joined;
    return 0;
}

static inline int gridtune_mpi_maximum(void *user, int64_t *values, size_t count)
{
    const gridtune_mpi_group *group = (const gridtune_mpi_group *)user;
    return MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_INT64_T, MPI_MAX,
                         group->communicator) != MPI_SUCCESS;
}

/* gridtune_tune, as a collective: every rank of the communicator calls it, even one whose kernel is
 * NULL because its registration failed. If a group's leader fails, its other ranks get
 * GRIDTUNE_ERROR_TEAM. `options` may be NULL. */
static inline gridtune_status gridtune_mpi_tune(gridtune_kernel *kernel, const gridtune_call *call,
                                                const gridtune_tune_options *options,
                                                MPI_Comm communicator)
{
    gridtune_mpi_group group = {communicator, communicator};
    gridtune_team team = GRIDTUNE_TEAM_INIT;
    MPI_Comm_rank(communicator, &team.rank);
    MPI_Comm_size(communicator, &team.size);
    team.user = &group;
    team.regroup = gridtune_mpi_regroup;
    team.maximum = gridtune_mpi_maximum;

    gridtune_tune_options with_team = GRIDTUNE_TUNE_OPTIONS_INIT;
    if (options)
        with_team = *options;
    with_team.struct_size = sizeof with_team;
    with_team.team = &team;
    gridtune_status status = gridtune_tune(kernel, call, &with_team);
    gridtune_mpi_leave(&group);
    return status;
}

#endif
