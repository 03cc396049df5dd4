/* Writes one PTX module for a kernel whose PTX is not simply that of its image: relocatable code
 * (-rdc), which lies in the objects that were linked, and PTX for another architecture. Any bytes
 * are safe to read. */
#ifndef GT_BINARY_LINK_H
#define GT_BINARY_LINK_H

#include "binary/image.h"
#include "binary/symbols.h"

/* The images that a cubin may have been made from. Set the first two fields, and zero the rest. */
typedef struct gt_objects {
    gt_heap *heap;
    int arch; /* of the cubin */
    struct gt_object *first, *last;
    bool has_lto; /* some image is for -dlto */
} gt_objects;

/* A gt_image_visitor. It passes over an image that has no cubin to compare. */
gridtune_status gt_objects_add(gt_span image, void *objects);
gridtune_status gt_objects_add_unpacked(gt_objects *objects, gt_span image,
                                        const gt_image_entry *entry, const gt_elf *cubin);

/* Where a kernel's PTX came from. All zero if it is a whole program that the code was built from.
 */
typedef struct gt_origin {
    bool is_relocatable; /* ptxas compiled each function alone */
    int other_arch;      /* if not 0, the code was not built from this PTX, which was for that */
    uint64_t digest;     /* then, what gt_linked_digest gives if it is the same code all the same */
} gt_origin;

typedef struct gt_linked {
    const char *ptx, *options;
    gt_origin origin;
    const gt_span *objects; /* those that gave something */
    size_t object_count;
} gt_linked;

/* The kernel and all that it calls, each from the object whose machine code is in `running`. Every
 * variable is defined, without its value. `ptx` is NULL if no object has the kernel. With
 * GRIDTUNE_ERROR_INVALID the message is a reason, such as "has no PTX". */
gridtune_status gt_link(gt_heap *heap, gt_objects *objects, const gt_cubin_symbols *running,
                        gt_span symbol, gt_linked *linked);

/* For the cubin that ptxas has made of such a module. */
uint64_t gt_linked_digest(const gt_cubin_symbols *built);

/* The advice for a cubin that was built from PTX for `arch`. Returns GRIDTUNE_ERROR_INVALID. */
gridtune_status gt_advise_ptx(const char *trouble, int arch, const char *suffix);

/* Without the option that asks for relocatable code. NULL when memory is short. */
const char *gt_whole_program_options(gt_heap *heap, gt_span options, bool *is_relocatable);

#endif
