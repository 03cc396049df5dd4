#include "support/variants.h"

#include "sources/derived.h"

#include <stdlib.h>

void set_scalar_arguments(void *args[DERIVED_PARAMETERS])
{
    static derived_fields fields = {-3, 0.25F, 1.7, -7, {11, -12, 13, 14}};
    static int n = 333;
    static short small = -1234;
    static long long large = -5000000000;
    static float scale = 1.3F;
    void *const scalars[] = {&fields, &n, &small, &large, &scale};
    memcpy(args + 2, scalars, sizeof scalars);
}

static bool is_allowed(const gt_derivable *derivable, const gt_derive_request *request)
{
    char *ptx;
    gridtune_status status = gt_derive_write(derivable, request, &ptx);
    free(ptx);
    return status != GRIDTUNE_ERROR_ILLEGAL;
}

size_t list_requests(const gt_derivable *derivable, int arch, const uint32_t grid[3],
                     const uint32_t block[3], const gt_scalar *scalars, size_t scalar_count,
                     gt_derive_request requests[MAX_REQUESTS])
{
    static const struct {
        bool reshape, loop, wide, constants, overlaps;
        uint32_t real_x, coarsen[2];
    } kinds[] = {{.constants = true},
                 {.reshape = true},
                 {.reshape = true, .loop = true},
                 {.reshape = true, .loop = true, .wide = true, .constants = true, .real_x = 40},
                 {.reshape = true, .constants = true, .real_x = 32},
                 {.reshape = true, .wide = true, .real_x = 64},
                 {.reshape = true, .constants = true, .real_x = 16},
                 {.reshape = false},
                 {.reshape = true, .overlaps = true, .coarsen = {4}},
                 {.reshape = true, .wide = true, .constants = true, .real_x = 32, .coarsen = {3}},
                 {.reshape = true, .constants = true, .real_x = 8, .coarsen = {1, 2}},
                 {.overlaps = true, .coarsen = {2}},
                 {.constants = true, .coarsen = {3}},
                 {.constants = true, .coarsen = {1, 3}}};
    size_t count = 0;
    for (size_t i = 0; derivable->allowed && i < GT_COUNT(kinds); i++) {
        gt_derive_request request = gt_derive_request_for(grid, block);
        request.reshape = kinds[i].reshape;
        request.loop = kinds[i].loop;
        request.wide |= kinds[i].wide;
        request.overlaps = kinds[i].overlaps && arch >= 90;
        memcpy(request.coarsen, kinds[i].coarsen, sizeof kinds[i].coarsen);
        request.shared_bytes = DERIVED_SHARED_BYTES;
        for (int d = 0; kinds[i].real_x && d < 3; d++)
            request.real_block[d] = d == 0 ? kinds[i].real_x : d < request.dimensions ? 2 : 1;
        if (kinds[i].constants) {
            memcpy(request.grid, grid, sizeof request.grid);
            request.constants = scalars;
            request.constant_count = scalar_count;
            request.min_blocks = 2;
        }
        if ((request.coarsen[1] <= 1 || request.dimensions > 1) && is_allowed(derivable, &request))
            requests[count++] = request;
    }
    return count;
}
