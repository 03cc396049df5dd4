/* Images of device code, and the cubins and PTX in them. Any bytes are safe to read. */
#ifndef GT_BINARY_IMAGE_H
#define GT_BINARY_IMAGE_H

#include "base/error.h"
#include "base/heap.h"
#include "base/span.h"

/* Where nvcc puts the fatbins that run, and the relocatable ones that they are linked from. */
#define GT_IMAGES_SECTION ".nv_fatbin"
#define GT_OBJECTS_SECTION "__nv_relfatbin"

/* One cubin or one PTX module. An image that is no fatbin is its own only entry. */
typedef struct gt_image_entry {
    bool ptx;
    bool is_unknown; /* it is neither, and cannot be unpacked */
    int arch;        /* 0 outside a fatbin */
    char suffix[2];  /* "", or as in sm_90a and sm_100f */
    gt_span options; /* for ptxas; only PTX has them */
    gt_span stored;
    uint64_t flags, unpacked_size;
    uint64_t offset, size; /* unless the size is 0, it is only this part of what is unpacked */
} gt_image_entry;

typedef gridtune_status gt_image_visitor(gt_span image, void *user);

/* Visits each image in an executable, library, object or archive, or in a file that is itself an
 * image. Stops at the first failure. */
gridtune_status gt_file_images(gt_span file, gt_image_visitor *visit, void *user);

/* The same for the relocatable objects that the images of such a file may be linked from. */
gridtune_status gt_file_objects(gt_span file, gt_image_visitor *visit, void *user);

/* The same for fatbins that lie one after another, as in a binary's .nv_fatbin section. */
gridtune_status gt_section_images(gt_span section, gt_image_visitor *visit, void *user);

/* The same for whole fatbins among other data. */
gridtune_status gt_scattered_images(gt_span data, gt_image_visitor *visit, void *user);

/* What a binary registers with the CUDA runtime. */
typedef struct gt_image_wrapper {
    uint32_t magic, version;
    const char *fatbin;
} gt_image_wrapper;

enum { GT_WRAPPER_OF_LINKED_CODE = 2 };

/* Takes the first off a section of them. */
bool gt_image_next_wrapper(gt_span *wrappers, gt_image_wrapper *wrapper);

/* The image behind a pointer that a program gave to cuModuleLoadData or cuLibraryLoadData, which
 * may be the wrapper that the CUDA runtime passes. The sizes in its headers are trusted. */
gt_span gt_image_at(const void *pointer);

bool gt_image_is_fatbin(gt_span image);

/* In a capture's file, a linked fatbin is followed by its objects. The driver ignores them. */
gt_span gt_image_objects(gt_span image);

/* PTX as the driver is to compile it: with its NUL, and in a fatbin if
 * there are options for ptxas, which the driver takes only from there. With no data when memory is
 * short. */
gt_span gt_image_of_ptx(gt_heap *heap, const char *ptx, const char *options);

/* A fatbin of the PTX and, unless it is empty, the cubin for `arch` that was built from it. With no
 * data when memory is short. */
gt_span gt_image_with_ptx(gt_heap *heap, gt_span cubin, int arch, const char *ptx,
                          const char *options);

typedef struct gt_image_cursor {
    size_t at, in_bundle;
} gt_image_cursor;

/* `cursor` starts as zeros. Returns false after the last entry, or at a damaged one. */
bool gt_image_next(gt_span image, gt_image_cursor *cursor, gt_image_entry *entry);

/* The entry that the driver would run on a device of `arch`, if there is one. */
bool gt_image_running(gt_span image, int arch, gt_image_entry *entry);

static inline bool gt_image_is_for(const gt_image_entry *entry, int arch, const char *suffix)
{
    return entry->arch == arch && entry->suffix[0] == suffix[0];
}

/* The PTX for that architecture, or else for the nearest. An older one comes before a newer. */
bool gt_image_nearest_ptx(gt_span image, int arch, const char *suffix, gt_image_entry *entry);

/* Whether it has intermediate code for -dlto, which gt_image_next passes over. */
bool gt_image_has_lto(gt_span image);

typedef gridtune_status gt_decompressor(gt_heap *heap, const gt_image_entry *entry,
                                        gt_span *contents);

/* For a library that must not load zstd or LZ4 into its process. Set it before any image is read.
 * It is given compressed entries, of which only `stored`, `flags` and `unpacked_size` count. */
void gt_image_use_decompressor(gt_decompressor *elsewhere);

/* The entry's contents, in the image or, if they were compressed, in `heap`. At most 1 GiB. */
gridtune_status gt_image_unpack(gt_heap *heap, const gt_image_entry *entry, gt_span *contents);

#endif
