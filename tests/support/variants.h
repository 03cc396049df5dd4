/* Arguments and requests for the variants of the kernels in tests/sources/derived.cu. */
#ifndef GT_TESTS_VARIANTS_H
#define GT_TESTS_VARIANTS_H

#include "ptx/derive.h"

enum { DERIVED_PARAMETERS = 7, MAX_REQUESTS = 16 };

/* Fills in all but the first two arguments, which are `out` and `in`. */
void set_scalar_arguments(void *args[DERIVED_PARAMETERS]);

/* Every kind of variant that the kernel allows for this launch. Returns their number. */
size_t list_requests(const gt_derivable *derivable, int arch, const uint32_t grid[3],
                     const uint32_t block[3], const gt_scalar *scalars, size_t scalar_count,
                     gt_derive_request requests[MAX_REQUESTS]);

#endif
