/* Trials on one device take turns across the process, as they would spoil each other's timings. */
#ifndef GT_TRIAL_DEVICE_LOCK_H
#define GT_TRIAL_DEVICE_LOCK_H

#include "kernel/kernel.h"

/* Waits for the turn. Fails if this thread has it already. */
gridtune_status gt_device_lock(int device);
/* Takes it only if it is free now. */
bool gt_device_trylock(int device);

void gt_device_unlock(int device);

#endif
