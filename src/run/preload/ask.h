/* The program's side of run/requests.h. */
#ifndef GT_RUN_PRELOAD_ASK_H
#define GT_RUN_PRELOAD_ASK_H

#include "binary/image.h"
#include "handle/kernel.h"

/* For gt_surroundings. */
gridtune_status gt_ask_winners(gridtune *tuner, const gt_device *device, const char *symbol,
                               uint64_t fingerprint, gt_contents *found);

gt_decompressor gt_ask_unpacked;

#endif
