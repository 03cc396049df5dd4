/* Where the PTX lies for the code that an image runs. Failures are GRIDTUNE_ERROR_INVALID, with a
 * reason such as "has no PTX". */
#ifndef GT_BINARY_SOURCES_H
#define GT_BINARY_SOURCES_H

#include "binary/link.h"

typedef struct gt_sources {
    enum {
        GT_OWN_PTX,       /* the image has it, and it can be used as it is */
        GT_PTX_TO_LINK,   /* the image's is relocatable, or for another architecture */
        GT_PTX_OF_OBJECTS /* the image has none, but may have been linked from objects that do */
    } kind;
    gt_span image;
    gt_image_entry running;
    gt_image_entry own; /* the image's PTX, if it has any */
    gt_elf cubin;       /* with no file if the driver compiles PTX */
    int source_arch;    /* of the PTX that the running code was built from */

    /* Read when the first kernel is linked. */
    gt_cubin_symbols symbols;
    gt_objects itself;
} gt_sources;

/* As gt_image_running, with a message. */
gridtune_status gt_code_running(gt_span image, int arch, gt_image_entry *running);

/* The reason for a linked image that has nothing to run, while its objects have PTX. */
gridtune_status gt_advise_machine_code(int arch);

/* `cubin` is the one that runs, if the caller has unpacked it, or NULL. */
gridtune_status gt_sources_open(gt_heap *heap, gt_span image, int arch, const gt_elf *cubin,
                                gt_sources *sources);

/* For the last two kinds. Only the last uses `objects`. The result lives in `heap`. */
gridtune_status gt_sources_link(gt_heap *heap, gt_sources *sources, gt_objects *objects,
                                gt_span symbol, gt_linked *linked);

/* The objects of an image that is in a capture's file or in a binary of this process, or none. */
gt_span gt_objects_of(gt_span image);

/* Only the entry of GT_OWN_PTX. */
gridtune_status gt_own_ptx(gt_span image, int arch, gt_image_entry *entry);

/* Whether such an image's kernels may have PTX, without reading any. `other_arch` is 0 if some of
 * it is what the code was built from. */
gridtune_status gt_check_for_ptx(gt_span image, int arch, int *other_arch);

#endif
