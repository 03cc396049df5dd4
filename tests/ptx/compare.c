#include "ptx/compare.h"

#include "support/testing.h"

#include <stdlib.h>

enum { MAX_VARIABLES = 16 };

void run_original(original *kernel)
{
    ptx_memory *memories[2];
    for (int i = 0; i < 2; i++) {
        kernel->launch.backwards = i == 0;
        memories[i] = ptx_memory_create(kernel->program);
        kernel->outcome = ptx_run(kernel->program, &kernel->launch, memories[i]);
        ck_assert_msg(!kernel->outcome.fault, "%s: %s", kernel->about, kernel->outcome.fault);
    }
    const char *difference = ptx_memory_difference(memories[0], memories[1]);
    ck_assert_msg(!difference, "%s has a race: %s", kernel->about, difference);
    ptx_memory_free(memories[0]);
    kernel->memory = memories[1];
}

static ptx_outcome compare_launch(const original *kernel, const ptx_program *variant,
                                  const ptx_launch *launch)
{
    ptx_memory *memory = ptx_memory_create(kernel->program);
    ptx_memory_add(memory, variant);
    ptx_outcome outcome = ptx_run(variant, launch, memory);
    if (!outcome.fault)
        outcome.fault = ptx_memory_difference(kernel->memory, memory);
    ptx_memory_free(memory);
    return outcome;
}

/* With the smallest grid that covers the extent, or a third of that where the variant loops. */
static void set_shape(ptx_launch *launch, const gt_derive_request *request, unsigned turn)
{
    static const uint32_t blocks[][3] = {{32, 1, 1}, {128, 1, 1}, {16, 4, 2}, {7, 5, 3}};
    const uint32_t *block = !request->reshape        ? request->block
                            : request->real_block[0] ? request->real_block
                                                     : blocks[turn % GT_COUNT(blocks)];
    uint64_t skipped = (uint64_t)launch->first_block * launch->block[0];
    for (int d = 0; d < 3; d++) {
        uint64_t extent = (uint64_t)launch->grid[d] * launch->block[d];
        launch->block[d] = request->reshape && d >= request->dimensions ? 1 : block[d];
        uint64_t step = (uint64_t)launch->block[d] * (request->loop && d < 2 ? 3 : 1) *
                        (request->coarsen[d] ? request->coarsen[d] : 1);
        launch->grid[d] = (uint32_t)((extent + step - 1) / step);
        launch->first_block = d ? launch->first_block : (uint32_t)(skipped / step);
    }
}

ptx_outcome compare_variant(const original *kernel, const gt_derive_request *request)
{
    static unsigned turn;
    const gt_derivable *derivable = &kernel->derivable;
    char *ptx;
    assert_ok(gt_derive_write(derivable, request, &ptx));
    ptx_program *variant = ptx_load(ptx);
    uint64_t addresses[MAX_VARIABLES];
    for (size_t i = 0; i < derivable->variable_count; i++)
        addresses[i] = ptx_address_of(kernel->program, derivable->variables[i].name);
    void *args[DERIVED_PARAMETERS + 2];
    memcpy(args, kernel->launch.args, derivable->parameter_count * sizeof *args);
    args[derivable->parameter_count] = (void *)kernel->launch.grid;
    args[derivable->parameter_count + 1] = addresses;

    ptx_launch launch;
    for (int tries = 0; tries < 4; tries++) {
        launch = kernel->launch;
        set_shape(&launch, request, ++turn);
        if (gt_derive_allows_block(derivable, request->block, launch.block))
            break;
        launch = kernel->launch;
        gt_derive_request same = *request;
        memcpy(same.real_block, request->block, sizeof same.real_block);
        set_shape(&launch, &same, 0);
    }
    launch.args = args;
    launch.overlaps = request->overlaps;
    launch.backwards = turn / 4 % 2;
    launch.shared_bytes = gt_derive_parts(request) * gt_shared_stride(request->shared_bytes);
    ptx_outcome outcome = compare_launch(kernel, variant, &launch);
    ck_assert_msg(!outcome.fault, "%s: %s, in blocks of %ux%ux%u with %u parts", kernel->about,
                  outcome.fault, launch.block[0], launch.block[1], launch.block[2],
                  gt_derive_parts(request));
    ptx_unload(variant);
    free(ptx);
    return outcome;
}

size_t compare_all_variants(const original *kernel)
{
    gt_scalar scalars[GT_MAX_SCALARS];
    gt_derive_request requests[MAX_REQUESTS];
    const ptx_launch *launch = &kernel->launch;
    size_t count =
        list_requests(&kernel->derivable, 90, launch->grid, launch->block, scalars,
                      gt_derive_scalars(&kernel->derivable, launch->args, scalars), requests);
    for (size_t i = 0; i < count; i++)
        compare_variant(kernel, &requests[i]);
    return count;
}
