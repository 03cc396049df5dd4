/* The hash that names a piece of compiled code and ties it to its winner. */
#ifndef GT_STORE_CODE_HASH_H
#define GT_STORE_CODE_HASH_H

#include "store/cache.h"

#define GT_HASH_DIGITS 32

typedef struct gt_code_hash {
    char text[GT_HASH_DIGITS + 1];
} gt_code_hash;

/* Covers the bytes, and all that they were compiled for: the winner's device, fingerprint, space
 * and configuration, and the code's contract. A row that was edited, or given another's code, thus
 * has none. It detects accidents, not forgery. Hashes are stored, so this rule cannot change. */
gt_code_hash gt_hash_code(const gt_winner_record *winner, const gt_stored_code *code);

/* Whether the code has bytes, and its hash is the right one for them and this winner. */
bool gt_code_belongs(const gt_winner_record *winner, const gt_stored_code *code);

static inline bool gt_names_code(const gt_winner_record *winner, gt_code_kind kind)
{
    return winner->code[kind].hash && *winner->code[kind].hash;
}

/* Whether the winner has a variant, named or at hand. Otherwise the original won. */
static inline bool gt_has_code(const gt_winner_record *winner)
{
    return gt_names_code(winner, GT_SPECIALISED) || gt_names_code(winner, GT_GENERAL) ||
           winner->code[GT_SPECIALISED].bytes || winner->code[GT_GENERAL].bytes;
}

#endif
