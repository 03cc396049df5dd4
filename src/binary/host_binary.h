/* The executable or library of this process in which an address lies, and its sections. Failures
 * are GRIDTUNE_ERROR_CACHE. */
#ifndef GT_BINARY_HOST_BINARY_H
#define GT_BINARY_HOST_BINARY_H

#include "base/error.h"
#include "binary/elf_file.h"

#include <link.h>

typedef struct gt_host_binary {
    const void *address;
    struct dl_phdr_info info;
} gt_host_binary;

/* The one that defines the function or variable. */
gridtune_status gt_host_locate(const void *host, gt_host_binary *found);

/* Only the file has the tables of sections and symbols. On success the caller unmaps it. */
gridtune_status gt_host_open(const gt_host_binary *found, gt_elf *elf);
gridtune_status gt_host_unreadable(const gt_host_binary *found);

/* Where a section is loaded. Empty if it is not. */
gt_span gt_host_section(const gt_host_binary *found, const gt_elf *elf, const char *name);

/* From the first to the last of the fatbins that the binary registers with the CUDA runtime. */
gt_span gt_host_wrapped_code(const gt_host_binary *found, const gt_elf *elf);

/* The relocatable objects of the image's binary, if the image lies in one and was linked. */
gt_span gt_host_objects(gt_span image);

#endif
