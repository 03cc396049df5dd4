/* The stored code of a kernel from source. Each of its winners has the
 * code of two builds: the baseline's as the general variant and, if that is another, its own as the
 * specialised one. So a start that finds a winner compiles nothing. */
#ifndef GT_HANDLE_STORED_BUILDS_H
#define GT_HANDLE_STORED_BUILDS_H

#include "store/rows.h"

/* Once the device is known: reads the kernel's rows, finds its fingerprint, and loads or compiles
 * its baseline. */
gridtune_status gt_kernel_open_builds(gridtune_kernel *kernel, const char *name);

/* Loads the code that a winner's row has for its build. That is not ready if the code is missing or
 * damaged, or is no longer what the source compiles to. */
gridtune_status gt_kernel_load_build(const gridtune_kernel *kernel, const gt_row *row,
                                     uint32_t build, bool *is_ready);

gridtune_status gt_kernel_put_with_builds(const gridtune_kernel *kernel,
                                          const gt_winner_record *winner, bool always);

#endif
