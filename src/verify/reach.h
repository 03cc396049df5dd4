/* Finds the memory that a launch can reach: the allocations that its arguments point into, the
 * module's variables, and whatever pointers in those lead to.
 *
 * Nothing says which bytes are pointers, so every word that points into an allocation counts as
 * one. A pointer that the kernel must first decode or move into its allocation is not found. */
#ifndef GT_VERIFY_REACH_H
#define GT_VERIFY_REACH_H

#include "base/heap.h"
#include "binary/code.h"
#include "gpu/gpu.h"

/* Memory is searched from each pointer on, in reads of this size, until one holds no pointer. */
#define GT_REACH_READ_BYTES 16384
#define GT_REACH_MAX_READS 16384
#define GT_REACH_MAX_REGIONS 16384

/* Of the pointers in memory that lead into one allocation, so many are followed. */
#define GT_REACH_MAX_POINTERS_INTO_REGION 64

#define GT_UNLISTED_VARIABLES "the module's variables, which cannot be listed"

/* What led to a pointer. */
typedef struct gt_reach_origin {
    const char *name; /* "argument 2", "byte 8 of argument 0", "variable counter" */
    int argument;     /* from 0, or -1 */
    bool is_indirect; /* the pointer was read from memory that the named one leads to */
} gt_reach_origin;

/* An allocation or a variable. */
typedef struct gt_reached {
    char *base;
    size_t bytes;
    gt_allocation_kind kind;           /* a FOREIGN one is never read */
    const char *variable;              /* its symbol, or NULL for an allocation */
    bool is_constant;                  /* a __constant__ variable */
    gt_reach_origin origin;            /* of the first pointer into it */
    struct gt_reach_pointer *pointers; /* into it, by rising address; at least one */
    size_t pointer_count;
    bool has_argument, is_reached_indirectly; /* of all pointers, even those not listed */
    unsigned arguments_at_base;

    /* For a tune in this process: see footprint.h, sandbox.h and undeclared.h. */
    bool holds_declared;
    bool is_written, is_left_alone; /* as the PTX shows; neither, if it does not */
    bool is_listed;
    char *copy;
    size_t margin_before, margin_after;
} gt_reached;

typedef struct gt_reach_pointer {
    char *address;
    gt_reach_origin origin;
    struct gt_reach_pointer *next; /* into the same region */
    struct gt_reach_pointer *next_to_read;
} gt_reach_pointer;

/* Starts as {0}. Add the variables, then the arguments, and then follow the pointers. */
typedef struct gt_reach {
    gt_reached *regions; /* by rising address */
    size_t count, capacity;
    char unchecked[512];                /* what may have been missed, in words; empty if nothing */
    bool is_cut_short;                  /* by the limit on reads or on regions */
    const gt_gpu_parameter *parameters; /* the kernel's, if its code could be read */
    size_t parameter_count;
    gt_reach_pointer *first_to_read, *last_to_read;
    gt_heap heap;
} gt_reach;

gridtune_status gt_reach_add_variable(gt_reach *reach, const char *symbol, void *data, size_t bytes,
                                      bool is_constant);

/* `args` is as for cudaLaunchKernel. Struct arguments are searched too. */
gridtune_status gt_reach_add_arguments(gt_reach *reach, void *const *args,
                                       const gt_gpu_parameter *parameters, size_t count);

/* A pointer, or device memory that overlaps no other region, known by other means. The name is
 * copied. */
gridtune_status gt_reach_add_pointer(gt_reach *reach, void *pointer, const char *name);
gridtune_status gt_reach_add_region(gt_reach *reach, void *base, size_t bytes, const char *name);

/* Adds the module's variables, and sets `parameters`. */
gridtune_status gt_reach_add_code(gt_reach *reach, cudaKernel_t kernel, const gt_code *code);

/* NULL if none holds the address. It lasts until a region is added. */
gt_reached *gt_reach_region_of(const gt_reach *reach, const void *address);

/* Reads memory in the stream's order, and waits for each read. */
gridtune_status gt_reach_follow(gt_reach *reach, size_t max_reads, cudaStream_t stream);

/* Adds a phrase to `unchecked`, unless it is there. */
void gt_reach_note(gt_reach *reach, const char *format, ...) GT_PRINTF(2, 3);

void gt_reach_free(gt_reach *reach);

#endif
