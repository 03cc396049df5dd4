/* The device code in this process's executable and libraries, found by a kernel's host function.
 * Each binary is read once. Thread-safe. Code that cannot be found is GRIDTUNE_ERROR_CACHE. */
#ifndef GT_BINARY_LOADED_H
#define GT_BINARY_LOADED_H

#include "binary/code.h"

/* gt_code_describe and gt_code_fingerprint, on the image that holds the kernel. Where
 * several source files define different kernels of one name, the fingerprint covers them all and
 * the description fails. */
gridtune_status gt_loaded_describe(gt_heap *heap, const void *host, const char *symbol, int arch,
                                   gt_code *code);
gridtune_status gt_loaded_fingerprint(const void *host, const char *symbol, int arch,
                                      uint64_t *hash);

/* A hash of all the device code in the kernel's binary. */
gridtune_status gt_loaded_binary_hash(const void *host, uint64_t *hash);

/* The kernel's symbol, for drivers that cannot tell it. It is taken from the host function's, so a
 * stripped binary or an anonymous namespace may defeat it. */
gridtune_status gt_loaded_symbol(gt_heap *heap, const void *host, int arch, const char **symbol);

#endif
