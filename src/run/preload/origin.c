#include "run/preload/origin.h"

#include "binary/jit_image.h"
#include "handle/tuner.h"
#include "run/preload/process.h"

#include <dlfcn.h>

/* The file's name, if a vendor's library holds the address. */
static const char *vendor_at(const void *address)
{
    static const char *const prefixes[] = {
        "libcublas",      "libcudnn",     "libcudss",      "libcufft",    "libcurand",
        "libcusolver",    "libcusparse",  "libcustatevec", "libcutensor", "libnccl",
        "libnpp",         "libnvcomp",    "libnvinfer",    "libnvjpeg",   "libnvshmem",
        "libonnxruntime", "libtorch_cuda"};
    Dl_info library;
    const char *name = dladdr(address, &library) ? basename(library.dli_fname) : "";
    for (size_t i = 0; i < GT_COUNT(prefixes); i++)
        if (gt_span_starts(gt_span_of(name), prefixes[i]))
            return name;
    return NULL;
}

/* A library may unpack its code before it loads it, or leave the loading to a shared runtime. */
static const char *vendor_of(const gt_module *module)
{
    const char *name = module->owns_image ? NULL : vendor_at(module->image.data);
    return name ? name : vendor_at(module->loaded_by);
}

gridtune_status gt_origin_judge(const gt_module *module, gridtune_status found,
                                bool is_for_other_arch)
{
    bool is_lacking =
        found != GRIDTUNE_OK || (is_for_other_arch && !gt_process.tuner->settings.unproved);
    /* dladdr is slow, and only a summary shows the reason. */
    const char *vendor = is_lacking && gt_process.profile->has_rows ? vendor_of(module) : NULL;
    if (vendor)
        return gt_fail(GRIDTUNE_ERROR_ILLEGAL,
                       "is in a vendor's library, %s, which has no PTX for it", vendor);
    gt_elf cubin;
    if (found == GRIDTUNE_OK || !gt_bare_cubin_open(module->image, &cubin))
        return found;
    if (gt_process.profile->mode == GT_RUN_CACHED)
        return GRIDTUNE_OK;
    return gt_fail(found, "has no PTX: it was loaded as a cubin, from a compiler that is not "
                          "followed or an outdated cache; -lineinfo keeps the PTX in a cubin");
}
