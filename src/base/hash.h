/* The library's one hash function. Caches hold its results, so it must never change. */
#ifndef GT_BASE_HASH_H
#define GT_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

uint64_t gt_hash(const void *bytes, size_t size, uint64_t seed);

#endif
