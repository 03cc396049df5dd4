/* What a cubin says about its kernels and variables. Any bytes are safe to read. */
#ifndef GT_BINARY_CUBIN_H
#define GT_BINARY_CUBIN_H

#include "binary/elf_file.h"
#include "binary/image.h"

gridtune_status gt_cubin_open(gt_span bytes, gt_elf *cubin);

/* The architecture of the PTX that it was built from, or 0 if it does not say. */
int gt_cubin_source_arch(const gt_elf *cubin);

/* The one whose instructions it has. */
int gt_cubin_target_arch(const gt_elf *cubin);

/* Like gt_image_unpack, but replaces PTX by a cubin that was built from it, if the image has one.
 * That has the same kernels and variables, and is read far faster. */
gridtune_status gt_unpack_preferring_cubin(gt_heap *heap, gt_span image, gt_image_entry *entry,
                                           gt_span *contents);

bool gt_cubin_is_kernel(const gt_elf_symbol *symbol);
bool gt_cubin_is_managed(const gt_elf_symbol *symbol);

/* One of ptxas's own functions, such as the slow path of a division. */
bool gt_cubin_is_routine(const gt_elf_symbol *symbol);

/* A record of a kernel's .nv.info section. Small values are kept in the record's head. */
typedef struct gt_cubin_attribute {
    unsigned kind;
    gt_span whole, value;
} gt_cubin_attribute;

enum {
    GT_ATTRIBUTE_MOST_THREADS = 0x05,
    GT_ATTRIBUTE_PARAMETER_BANK = 0x0a,
    GT_ATTRIBUTE_EXTERNALS = 0x0f,
    GT_ATTRIBUTE_REQUIRED_THREADS = 0x10,
    GT_ATTRIBUTE_PARAMETER = 0x17,
    GT_ATTRIBUTE_REGISTERS = 0x2f,
    GT_ATTRIBUTE_CLUSTER = 0x3d,
    GT_ATTRIBUTE_LARGEST_CLUSTER = 0x3f,
    GT_ATTRIBUTE_LARGE_PARAMETER = 0x45
};

typedef struct gt_cubin_parameter {
    size_t ordinal, offset, size;
} gt_cubin_parameter;

/* False if the record is of another kind. One that is cut short has the largest ordinal. */
bool gt_cubin_read_parameter(const gt_cubin_attribute *attribute, gt_cubin_parameter *parameter);

/* Of a thread of this kernel, or 0 if the cubin does not say. */
unsigned gt_cubin_registers(const gt_elf *cubin, const char *symbol);

/* Takes the first record off `records`. */
bool gt_cubin_next_attribute(gt_span *records, gt_cubin_attribute *attribute);

#endif
