/* The state of this process's part in a `gridtune run`. Nothing of it is ever freed: the program
 * may launch until its very end. */
#ifndef GT_RUN_PRELOAD_PROCESS_H
#define GT_RUN_PRELOAD_PROCESS_H

#include "derive/serve.h"
#include "run/profile.h"

typedef struct gt_process_state {
    /* NULL while everything passes through: the run is over, or this is a fork of a process that
     * has used CUDA, in which CUDA no longer works. */
    gt_profile *profile;
    atomic_bool has_served;
    gridtune *tuner;
    gt_surroundings surroundings;
    char folder[PATH_MAX];
} gt_process_state;

extern gt_process_state gt_process __attribute__((visibility("hidden")));

/* Also sets the folder. NULL if the run is over. */
gt_profile *gt_process_map_profile(void);

/* How many launches of such a kernel go straight to the driver, before the first is looked at. */
#define GT_ALL_LAUNCHES UINT_MAX
unsigned gt_process_launches_to_pass(const char *symbol);

/* A row that has only its symbol, or NULL if there is no room. */
gt_profile_row *gt_process_add_row(const char *symbol);

#endif
