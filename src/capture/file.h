/* A capture as a file of its own, which also says what was launched and holds the kernel's code. */
#ifndef GT_CAPTURE_FILE_H
#define GT_CAPTURE_FILE_H

#include "binary/code.h"
#include "capture/capture.h"
#include "capture/varying.h"
#include "gpu/launch.h"

#define GT_CAPTURE_EXTENSION ".capture"

/* A launch's shape, and what was seen to differ in the program's other launches. */
typedef struct gt_launch_facts {
    uint32_t grid[3], block[3];
    uint32_t shared_bytes;
    gt_varying varying;
} gt_launch_facts;

/* Starts a new file that only its owner can read; gt_capture_launch adds the rest. `objects` are
 * those of gt_code. Close the capture whatever the status. */
gridtune_status gt_capture_file_create(gt_capture *capture, const char *path,
                                       const gt_launch_facts *facts, const char *symbol,
                                       gt_span image, gt_span objects);

/* Adds what has been seen to vary since, and the checksum, without which the file does not open.
 * The first call reads all of it, and so is not for the program to make. */
gridtune_status gt_capture_file_update(const char *path, const gt_launch_facts *facts);

/* All of it lies in the capture's mapping. */
typedef struct gt_capture_file {
    gt_capture capture;
    const gt_launch_facts *facts;
    const char *stamp; /* see store/stamp.h */
    bool has_hashes;   /* those of releases have none */
    const char *symbol;
    gt_span image;
    const gt_part *arguments[GT_MAX_DERIVED_PARAMETERS];
    size_t argument_count;
} gt_capture_file;

/* Any file is safe to open. Close `capture` whatever the status. */
gridtune_status gt_capture_file_open(gt_capture_file *file, const char *path);

/* The checks of the above but for the checksum, on a capture that has been mapped. */
gridtune_status gt_capture_file_check(gt_capture_file *file);

/* The kernel's code for a device of `arch`, if its parameters fit the captured arguments. */
gridtune_status gt_capture_file_code(const gt_capture_file *file, gt_heap *heap, int arch,
                                     gt_code *code);

/* The captured launch. `args` is room for its arguments. */
gt_launch gt_capture_file_launch(const gt_capture_file *file,
                                 void *args[GT_MAX_DERIVED_PARAMETERS]);

#endif
