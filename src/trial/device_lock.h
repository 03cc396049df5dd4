/* One thread of the process at a time runs trials on a device, since two would spoil each other's
 * timings. */
#ifndef GT_TRIAL_DEVICE_LOCK_H
#define GT_TRIAL_DEVICE_LOCK_H

#include "base/error.h"

#include <stdbool.h>

/* Waits for the lock. Fails if this thread already holds one. */
gridtune_status gt_device_lock(int device);

/* Takes it only if it is free now. */
bool gt_device_trylock(int device);

void gt_device_unlock(int device);

#endif
