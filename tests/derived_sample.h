/* A derived winner, for the suites of the cache. */
#ifndef GT_TESTS_DERIVED_SAMPLE_H
#define GT_TESTS_DERIVED_SAMPLE_H

#include "store/code_hash.h"
#include "store/standing.h"
#include "support/stored.h"

static const char specialised_code[] = "\177ELF\0with constants",
                  general_code[] = "\177ELF\0without";

static inline void name_code(gt_winner_record *winner)
{
    for (gt_stored_code *code = winner->code; code < winner->code + GT_CODE_KINDS; code++)
        code->hash = format_text("%s", gt_hash_code(winner, code).text);
}

static inline gt_winner_record sample_derived(const char *kernel, uint64_t size)
{
    gt_winner_record winner = sample_winner(kernel, size);
    winner.identity.space = "derived block=256x1x1 shared=0";
    winner.family = "_Z5saxpyifPf";
    winner.kind = GT_DERIVED;
    winner.generation = gt_generations_of(GT_DERIVED).present;
    winner.code[GT_SPECIALISED] =
        (gt_stored_code){"", "argument0=4096", specialised_code, sizeof specialised_code};
    winner.code[GT_GENERAL] =
        (gt_stored_code){"", "argument0=4096", general_code, sizeof general_code};
    name_code(&winner);
    return winner;
}

#endif
