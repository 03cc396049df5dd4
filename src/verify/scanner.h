/* Runs scans on the device, and fetches the counts of many with one copy. */
#ifndef GT_VERIFY_SCANNER_H
#define GT_VERIFY_SCANNER_H

#include "verify/scan.h"
#include "verify/workspace.h"

/* Starts as zeros. Every call but gt_scanner_scan_now only queues. */
typedef struct gt_scanner {
    cudaStream_t stream;
    size_t slots;
    gt_counts *on_device;
    gt_counts *counts; /* by slot, once the stream has passed a fetch */
} gt_scanner;

gridtune_status gt_scanner_open(gt_scanner *scanner, size_t slots, gt_workspace *workspace,
                                gt_heap *heap, cudaStream_t stream);

/* Replaces the counts in a run of slots with zeros, as a scan needs them. */
gridtune_status gt_scanner_clear(gt_scanner *scanner, size_t first, size_t count);
gridtune_status gt_scanner_scan(gt_scanner *scanner, size_t slot, gt_scan scan);
gridtune_status gt_scanner_fetch(gt_scanner *scanner);

/* Clears the slot, scans, fetches and waits. */
gridtune_status gt_scanner_scan_now(gt_scanner *scanner, size_t slot, gt_scan scan);

/* Dense memory as the widest integers that fit it, up to `max_size` bytes each. */
gt_values_view gt_view_of_bytes(const char *data, size_t bytes, unsigned max_size);

#endif
