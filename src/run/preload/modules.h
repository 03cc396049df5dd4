/* The code that the program has loaded, and which handles stand for which of its functions. The
 * driver's handles are reused, so the newest meaning of each counts. Lookups take no lock. */
#ifndef GT_RUN_PRELOAD_MODULES_H
#define GT_RUN_PRELOAD_MODULES_H

#include "binary/catalogue.h"

#include <stdatomic.h>

/* A CUmodule or a CUlibrary. */
typedef struct gt_module {
    gt_span image;
    bool owns_image;
    bool has_jit_options;  /* which may change what the driver makes of its PTX */
    const void *loaded_by; /* an address in the code that loaded it, or NULL */
    atomic_bool is_unloaded;
    _Atomic uint64_t used_in; /* a bit for each context, by its id */

    /* Once it is known that no kernel of it can get variants on such a device: the reason. */
    const char *obstacle;
    int obstacle_arch;

    /* These are used under the lock for a kernel's first launch. */
    int checked_arch; /* for which it is known to have PTX, or 0 */
    gt_catalogue catalogue;
} gt_module;

typedef struct gt_function {
    gt_module *module;                        /* NULL if its loading was not seen */
    _Atomic(struct gt_seen_kernel *) kernels; /* one for each context */
    atomic_uint attribute_changes;
    atomic_bool prefers_shared;
    unsigned launches_to_pass; /* each of its handles counts down from this */
    char symbol[];
} gt_function;

/* Handles that belong to no context: a CUlibrary or a CUkernel. */
enum { GT_ANY_CONTEXT = 0 };

/* Each of these follows the driver's call, and only if that succeeded. A failure here leaves the
 * handle unknown. The image is copied unless it `is_kept` until the module is unloaded. */
gt_module *gt_module_add(const void *handle, uint64_t context, gt_span image, bool is_kept,
                         bool has_jit_options);
void gt_module_remove(const void *handle);
gt_function *gt_function_add(const void *handle, uint64_t context, const void *module,
                             const char *symbol);

/* The module of a library, or the function of a kernel, in one context. */
void gt_handle_alias(const void *handle, uint64_t context, const void *same_as);

/* The module that holds this function, or that this handle is, is in use in the current context. At
 * the first time, that makes its kernels' variants wanted: see derive/neighbours.h. */
void gt_module_note_use(const void *handle);

/* Counts a launch, and returns whether it goes straight to the driver. */
bool gt_handle_passes(const void *handle);

/* NULL if it is unknown. Sets `*context` to the context that the handle is valid in. */
gt_function *gt_function_find(const void *handle, uint64_t *context);

#endif
