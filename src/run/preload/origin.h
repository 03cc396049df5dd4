/* Where a module came from, which says what can be done about its lack of PTX. */
#ifndef GT_RUN_PRELOAD_ORIGIN_H
#define GT_RUN_PRELOAD_ORIGIN_H

#include "base/error.h"
#include "run/preload/modules.h"

/* Takes the outcome of looking for the module's PTX. A failure gets another reason if no flag for
 * nvcc would help, and is none where a JIT compiler's cubin is only to be served. A vendor's PTX
 * for another architecture all but never gives the code that runs, so that fails without
 * --unproved. */
gridtune_status gt_origin_judge(const gt_module *module, gridtune_status found,
                                bool is_for_other_arch);

#endif
