/* The private folder of one `gridtune run`: see run/profile.h. */
#ifndef GT_RUN_FOLDER_H
#define GT_RUN_FOLDER_H

#include "run/private_folder.h"
#include "run/profile.h"

/* Starts as zeros. */
typedef struct gt_run_folder {
    gt_private_folder own;
    char path[1024]; /* its name for the program and the dynamic loader */
    gt_profile *profile;
} gt_run_folder;

/* A program that has the folder first in LD_LIBRARY_PATH is then intercepted, once it asks for the
 * driver. In PYTHONPATH, it gets JIT compilers to hand in their PTX. The profile is zeros. Close
 * the folder whatever the status. */
gridtune_status gt_run_folder_open(gt_run_folder *folder);
void gt_run_folder_close(gt_run_folder *folder);

/* The bytes that captures may take without filling the disk for the program. */
uint64_t gt_run_folder_room(const gt_run_folder *folder);

#endif
