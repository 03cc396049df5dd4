/* A scan skips chunks that match the reference, and must count as if it did not. */
#include "support/testing.h"

#include "verify/scan.h"

enum { BYTES = 5 * GT_SCAN_CHUNK + 8, THREADS = 3 };

static const gridtune_type types[] = {GRIDTUNE_U8, GRIDTUNE_BF16, GRIDTUNE_I32, GRIDTUNE_U64};

static _Alignas(GT_SCAN_CHUNK) char actual[BYTES + 8], reference[BYTES + 8];

static gt_counts compare(gridtune_type type, size_t offset, unsigned char poison)
{
    unsigned size = gt_type_size(type);
    gt_scan scan = {.kind = GT_SCAN_COMPARE,
                    .view = {.actual = actual + offset,
                             .reference = reference + offset,
                             .type = type,
                             .count = BYTES / size,
                             .lanes = 1,
                             .stride = size,
                             .row_bytes = BYTES,
                             .pitch = BYTES,
                             .poisoned = true,
                             .poison = poison}};
    gt_counts counts = {0};
    for (unsigned thread = 0; thread < THREADS; thread++)
        gt_scan_run(&scan, thread, THREADS, &counts);
    return counts;
}

static void set_element(size_t place, unsigned size, int own_byte, int reference_byte)
{
    memset(actual, 1, sizeof actual);
    memset(reference, 1, sizeof reference);
    memset(actual + place, own_byte, size);
    memset(reference + place, reference_byte, size);
}

/* Each type, in memory that is aligned for chunks and in memory that is not. */
LOOP_TEST(one_wrong_or_unwritten_element_is_counted_wherever_it_lies, 0,
          2 * sizeof types / sizeof *types)
{
    gridtune_type type = types[_i / 2];
    unsigned size = gt_type_size(type);
    size_t offset = _i % 2 ? 8 : 0;
    for (size_t index = 0; index < BYTES / size; index++) {
        set_element(offset + index * size, size, 2, 1);
        gt_counts counts = compare(type, offset, GT_POISON);
        ck_assert(counts.mismatches == 1 && counts.last == index && counts.untouched == 0);

        set_element(offset + index * size, size, GT_POISON, GT_POISON);
        counts = compare(type, offset, GT_POISON);
        ck_assert(counts.mismatches == 0 && counts.untouched == 1);

        set_element(offset + index * size, size, GT_HIGH_POISON, GT_POISON);
        counts = compare(type, offset, GT_HIGH_POISON);
        ck_assert(counts.mismatches == 0 && counts.untouched == 1);
    }
}
