/* Derives variants of a kernel from its PTX: kernels that run the same threads with the same
 * indices, arranged differently. docs/derived.md has the rules.
 *
 * Every variant takes the kernel's own arguments and then two more:
 *     uint32_t grid[3];       the original grid
 *     uint64_t addresses[];   of gt_derivable.variables, in their order; absent if there are none
 */
#ifndef GT_PTX_DERIVE_H
#define GT_PTX_DERIVE_H

#include "ptx/module.h"

typedef enum gt_reshape { GT_RESHAPE_NONE, GT_RESHAPE_WARPS, GT_RESHAPE_ANY } gt_reshape;

/* What may be done to one kernel. It is never changed, so threads may share it. */
typedef struct gt_derivable {
    bool allowed;                     /* registers and constants; if false, no variant at all */
    gt_reshape reshape;               /* which other blocks */
    bool loops;                       /* a real thread may run several original ones */
    bool coarsens;                    /* or several at once, if its branches allow: coarsen.h */
    char reason[GT_CODE_REASON_SIZE]; /* for the strongest limit ("uses shared memory"), or "" */

    bool can_overlap; /* its PTX may be compiled for sm_90, which can wait for the kernel before */
    bool atomics;     /* its results may depend on the order of threads */
    bool textures;    /* its arguments may hold handles of this process */
    size_t parameter_count;
    const gt_code_variable *variables; /* those that it uses */
    size_t variable_count;
    const struct gt_ptx_kernel *kernel;
} gt_derivable;

/* A kernel that allows nothing is no failure; one that the module lacks is. The result lives in
 * `heap` and refers to `module`. */
gridtune_status gt_derive_analyze(gt_heap *heap, const gt_ptx_module *module, const char *symbol,
                                  gt_derivable *derivable);

/* A scalar argument, or a field of a struct argument. */
typedef struct gt_scalar {
    uint32_t parameter, offset, size;
    uint64_t value; /* its bytes, zero-extended */
} gt_scalar;

enum { GT_MAX_SCALARS = 64 };

/* The scalars that the kernel reads, with their values in `args`, without those whose value could
 * be an address. Returns their number. */
size_t gt_derive_scalars(const gt_derivable *derivable, void *const *args,
                         gt_scalar scalars[GT_MAX_SCALARS]);

/* Sides are x, y, z. An optional field is left out by zeros. */
typedef struct gt_derive_request {
    uint32_t block[3]; /* the original block, which is always compiled in */
    uint32_t grid[3];  /* optional: the original grid, as a constant */

    bool overlaps; /* it begins by waiting for the kernel before it, and needs sm_90 */

    /* Without `reshape` the variant is launched with the original block and grid. With it, its
     * extent is the original grid times the original block, and it is launched with any block that
     * gt_derive_allows_block accepts and the smallest grid that covers the extent. */
    bool reshape;
    bool loop;      /* with reshape: the grid may also be smaller in x and y */
    bool wide;      /* with reshape: positions in x have 64 bits */
    int dimensions; /* with reshape: past these, the extent and the real block are 1 */

    /* Optional, without `loop`: a real block stands for this many along each side, of the reshaped
     * blocks or else of the original ones, and the grid shrinks to match. Only one side exceeds 1.
     */
    uint32_t coarsen[3];
    uint32_t shared_bytes; /* with that: the most dynamic shared memory of an original block */

    uint32_t real_block[3]; /* optional, with reshape: the only block that it is launched with */
    uint32_t max_threads;   /* optional, for a block that is not compiled in: .maxntid */
    uint32_t min_blocks;    /* optional, for a known or bounded block: .minnctapersm */
    const gt_scalar *constants;
    size_t constant_count;
} gt_derive_request;

static inline unsigned gt_derive_parts(const gt_derive_request *request)
{
    unsigned parts = 1;
    for (int d = 0; d < 3; d++)
        parts *= request->coarsen[d] ? request->coarsen[d] : 1;
    return parts;
}

/* The distance between the dynamic shared memory of one part and the next. */
static inline uint32_t gt_shared_stride(uint32_t shared_bytes)
{
    return (shared_bytes + 127) / 128 * 128;
}

/* A request for a launch with this grid and block: `block`, `dimensions` and `wide` are set. */
gt_derive_request gt_derive_request_for(const uint32_t grid[3], const uint32_t block[3]);

/* Whether the variant can stand for a launch with this original grid and block: check it at every
 * launch. Only the constants and `shared_bytes` are left for the caller to compare. */
bool gt_derive_serves(const gt_derive_request *request, const uint32_t grid[3],
                      const uint32_t block[3]);

/* Whether threads of the original block may run in blocks of `real`. */
bool gt_derive_allows_block(const gt_derivable *derivable, const uint32_t original[3],
                            const uint32_t real[3]);

/* A PTX module with the variant, under the kernel's own symbol, and its callees. The caller frees
 * it. A request for more than the kernel allows is GRIDTUNE_ERROR_ILLEGAL. */
gridtune_status gt_derive_write(const gt_derivable *derivable, const gt_derive_request *request,
                                char **ptx);

#endif
