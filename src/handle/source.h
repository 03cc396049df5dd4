/* The builds of a kernel from source. Each is compiled or read from the cache when it is first
 * needed, and stays loaded for as long as the handle, so that other sizes compile it no more. */
#ifndef GT_HANDLE_SOURCE_H
#define GT_HANDLE_SOURCE_H

#include "compile/nvrtc_workers.h"
#include "compile/source.h"
#include "handle/kernel.h"
#include "space/source.h"

typedef struct gt_loaded_build {
    struct gt_loaded_build *next;
    gt_compiled compiled;
    gt_gpu_library *library;
    const char *failure; /* NULL if it is ready */
} gt_loaded_build;

typedef struct gt_source_builds {
    gt_source_space source;
    gt_source_code code;
    const char *fingerprint;
    bool is_hashed_whole; /* or else an edit may leave that as it is */
    unsigned jobs;

    /* For the rest, and for the space's variants until their builds are loaded. It is recursive: a
     * tune holds it throughout, and its callbacks may pin a configuration. */
    pthread_mutex_t lock;
    unsigned lock_depth;
    gt_nvrtc_workers workers; /* there are none between tunes */
    gt_heap heap;
    _Atomic(const gt_loaded_build *) *loaded; /* for each build, NULL while it is pending */
    gt_loaded_build *newest;
    bool are_variants_filled;
    _Atomic uint64_t compiles;
    double compile_ms; /* of the latest that ran alone, or 0 */
} gt_source_builds;

/* Sets kernel->builds and declares the space. Destroying the kernel frees them in any case. */
gridtune_status gt_source_declare(gridtune_kernel *kernel, const gridtune_kernel_desc *desc,
                                  const gridtune_source *source);
void gt_source_free(gt_source_builds *builds); /* NULL is harmless */

/* Once the device is known: finds the compiler and the fingerprint. `kernel->rows` are the stored
 * winners of its name. */
gridtune_status gt_source_identify(gridtune_kernel *kernel);

/* Takes over code from the cache. If it cannot be loaded, the build stays pending. */
gridtune_status gt_source_adopt(const gridtune_kernel *kernel, uint32_t build,
                                gt_compiled compiled);

/* Compiles the build if it is pending. Fails with the compiler's log if it does not compile. */
gridtune_status gt_source_require(const gridtune_kernel *kernel, uint32_t build);

static inline bool gt_build_is_ready(const gt_source_builds *builds, uint32_t build)
{
    const gt_loaded_build *loaded = builds->loaded[build];
    return loaded && !loaded->failure;
}

/* For whatever lists the space: takes the lock and fills in every variant. These two do nothing for
 * a kernel that is not from source. */
void gt_source_lock(const gridtune_kernel *kernel);
void gt_source_unlock(const gridtune_kernel *kernel);

/* For one tune, under the lock. Every build starts as a copy of `common`. NULL if memory is short.
 */
gt_provider *gt_source_provider(gt_heap *heap, const gridtune_kernel *kernel,
                                const gt_build *common);

#endif
