/* What a variant may be asked for, and which launches it can stand for. */
#include "ptx/derive.h"

#include "ptx/instructions.h"
#include "ptx/kernel.h"

enum { WARP_SIZE = 32 };

/* A position plus a whole covering grid must fit in 32 bits. */
#define MAX_NARROW_EXTENT ((UINT64_C(1) << 31) - 1024)

gt_derive_request gt_derive_request_for(const uint32_t grid[3], const uint32_t block[3])
{
    gt_derive_request request = {.block = {block[0], block[1], block[2]},
                                 .dimensions = 1,
                                 .wide = (uint64_t)grid[0] * block[0] > MAX_NARROW_EXTENT};
    for (int d = 1; d < 3; d++) {
        if (grid[d] > 1 || block[d] > 1)
            request.dimensions = d + 1;
    }
    return request;
}

static bool same_sides(const uint32_t a[3], const uint32_t b[3])
{
    return a[0] == b[0] && a[1] == b[1] && a[2] == b[2];
}

bool gt_derive_serves(const gt_derive_request *request, const uint32_t grid[3],
                      const uint32_t block[3])
{
    if (!same_sides(request->block, block) ||
        (request->grid[0] && !same_sides(request->grid, grid)))
        return false;
    gt_derive_request needed = gt_derive_request_for(grid, block);
    return !request->reshape ||
           (needed.dimensions <= request->dimensions && needed.wide <= request->wide);
}

/* The box of threads that each warp of a block holds, if it is the same for all. */
static bool warp_box(const uint32_t block[3], uint32_t box[3])
{
    uint32_t lanes = WARP_SIZE;
    for (int d = 0; d < 3; d++) {
        box[d] = block[d] < lanes ? block[d] : lanes;
        if (!box[d] || block[d] % box[d] || lanes % box[d])
            return false;
        lanes /= box[d];
    }
    return lanes == 1;
}

bool gt_derive_allows_block(const gt_derivable *derivable, const uint32_t original[3],
                            const uint32_t real[3])
{
    uint32_t before[3], after[3];
    if (derivable->reshape == GT_RESHAPE_ANY || same_sides(original, real))
        return derivable->allowed;
    return derivable->reshape == GT_RESHAPE_WARPS && warp_box(original, before) &&
           warp_box(real, after) && same_sides(before, after);
}

/* PTX does not tell pointers from integers. But memory that a GPU can reach lies above 4 GiB, and
 * no processor has more than 57 bits of address. */
static bool may_be_address(uint64_t value)
{
    return value >> 32 && !(value >> 57);
}

static bool is_among(const gt_scalar *scalars, size_t count, const gt_scalar *scalar)
{
    for (size_t i = 0; i < count; i++) {
        if (scalars[i].parameter == scalar->parameter && scalars[i].offset == scalar->offset &&
            scalars[i].size == scalar->size)
            return true;
    }
    return false;
}

size_t gt_derive_scalars(const gt_derivable *derivable, void *const *args,
                         gt_scalar scalars[GT_MAX_SCALARS])
{
    size_t count = 0;
    const gt_ptx_body *body = derivable->allowed ? derivable->kernel->bodies : NULL;
    for (size_t s = 0; body && s < body->statement_count; s++) {
        gt_parameter_load load;
        if (!gt_loads_parameter(body->function, &body->statements[s], &load))
            continue;
        for (size_t i = 0; i < load.count && count < GT_MAX_SCALARS; i++) {
            gt_scalar scalar = {(uint32_t)load.parameter, (uint32_t)(load.offset + i * load.size),
                                (uint32_t)load.size, 0};
            memcpy(&scalar.value, (const char *)args[scalar.parameter] + scalar.offset, load.size);
            if (!may_be_address(scalar.value) && !is_among(scalars, count, &scalar))
                scalars[count++] = scalar;
        }
    }
    return count;
}
