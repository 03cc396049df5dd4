#include "verify/scanner.h"

#include "verify/copies.h"

enum { MAX_BLOCKS = 528 };

gridtune_status gt_scanner_open(gt_scanner *scanner, size_t slots, gt_workspace *workspace,
                                gt_heap *heap, cudaStream_t stream)
{
    *scanner = (gt_scanner){.stream = stream, .slots = slots};
    if (slots == 0)
        return GRIDTUNE_OK;
    scanner->counts = gt_heap_array(heap, slots, sizeof(gt_counts));
    if (!scanner->counts)
        return gt_no_memory();
    void *data;
    GT_TRY(gt_workspace_allocate(workspace, slots * sizeof(gt_counts), &data));
    scanner->on_device = data;
    return GRIDTUNE_OK;
}

gridtune_status gt_scanner_clear(gt_scanner *scanner, size_t first, size_t count)
{
    if (count == 0)
        return GRIDTUNE_OK;
    gt_region slots = gt_dense_region(scanner->on_device + first, count * sizeof(gt_counts));
    return gt_cuda(gt_gpu_fill(&slots, 0, scanner->stream), "clear the counts of a scan");
}

gridtune_status gt_scanner_scan(gt_scanner *scanner, size_t slot, gt_scan scan)
{
    scan.counts = &scanner->on_device[slot];
    uint64_t chunks = scan.view.count * gt_type_size(scan.view.type) / GT_SCAN_CHUNK;
    uint64_t blocks = chunks / GT_SCAN_BLOCK + 1;
    return gt_cuda(gt_gpu_launch_helper("gridtune_scan",
                                        blocks < MAX_BLOCKS ? (unsigned)blocks : MAX_BLOCKS,
                                        GT_SCAN_BLOCK, (void *[]){&scan}, scanner->stream),
                   "scan memory");
}

gridtune_status gt_scanner_fetch(gt_scanner *scanner)
{
    if (scanner->slots == 0)
        return GRIDTUNE_OK;
    size_t bytes = scanner->slots * sizeof(gt_counts);
    return gt_copy_bytes(scanner->counts, scanner->on_device, bytes, scanner->stream,
                         "read the counts of a scan");
}

gridtune_status gt_scanner_scan_now(gt_scanner *scanner, size_t slot, gt_scan scan)
{
    GT_TRY(gt_scanner_clear(scanner, slot, 1));
    GT_TRY(gt_scanner_scan(scanner, slot, scan));
    GT_TRY(gt_scanner_fetch(scanner));
    return gt_cuda(gt_gpu_wait(scanner->stream), "wait for a scan");
}

gt_values_view gt_view_of_bytes(const char *data, size_t bytes, unsigned max_size)
{
    uintptr_t low_bits = (uintptr_t)data | bytes | max_size;
    gridtune_type type = low_bits % 8 == 0   ? GRIDTUNE_U64
                         : low_bits % 4 == 0 ? GRIDTUNE_U32
                                             : GRIDTUNE_U8;
    return (gt_values_view){.actual = data,
                            .type = type,
                            .count = bytes / gt_type_size(type),
                            .lanes = 1,
                            .stride = gt_type_size(type),
                            .row_bytes = bytes,
                            .pitch = bytes};
}
