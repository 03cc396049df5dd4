/* What loading and launching both know about a kernel. */
#ifndef GT_TESTS_DRIVER_KERNELS_H
#define GT_TESTS_DRIVER_KERNELS_H

#include "stand_in/driver/model.h"

/* A CUkernel is the address of its fake_kernel. The CUfunction and the CUmodule that the driver
 * gives for it are that address plus 1. */
static inline const fake_kernel *kernel_of(const void *handle)
{
    return (const void *)((const char *)handle - ((uintptr_t)handle & 1));
}

__attribute__((visibility("hidden"))) int attribute_of(const fake_kernel *kernel,
                                                       CUfunction_attribute which);

#endif
