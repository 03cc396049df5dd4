#include "trial/repeatable.h"

#include "binary/kept_ptx.h"
#include "binary/loaded.h"
#include "gpu/gpu.h"
#include "ptx/data_flow.h"

static bool ignores_its_data(const gridtune_function *function, int arch)
{
    const char *symbol;
    if (!function->host || gt_gpu_function_name(function->kernel, &symbol) != cudaSuccess)
        return false;
    gt_heap heap = {0};
    gt_code code;
    const gt_ptx_module *module;
    bool has_ptx = gt_loaded_describe(&heap, function->host, symbol, arch, &code) == GRIDTUNE_OK &&
                   gt_kept_ptx(code.image, arch, &module) == GRIDTUNE_OK;
    gt_heap_free(&heap);
    return has_ptx && gt_ptx_is_data_independent(module, symbol);
}

bool gt_is_repeatable(const gt_space *space)
{
    if (space->flags & GRIDTUNE_REPEATABLE)
        return true;
    /* A launcher may run other kernels too. */
    if (space->launcher)
        return false;
    for (size_t i = 0; i < space->variant_count; i++)
        if (!ignores_its_data(&space->variants[i].function, gt_arch_of(&space->device)))
            return false;
    return true;
}
