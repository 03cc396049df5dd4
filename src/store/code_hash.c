#include "store/code_hash.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

gt_code_hash gt_hash_code(const gt_winner_record *winner, const gt_stored_code *code)
{
    const char *texts[] = {winner->identity.device, winner->identity.fingerprint,
                           winner->identity.space, winner->config,
                           code->contract ? code->contract : ""};
    uint64_t seed = 0;
    for (size_t i = 0; i < GT_COUNT(texts); i++)
        seed = XXH64(texts[i], strlen(texts[i]), seed);
    XXH128_hash_t hash = XXH3_128bits_withSeed(code->bytes, code->size, seed);
    gt_code_hash digits;
    snprintf(digits.text, sizeof digits.text, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return digits;
}

bool gt_code_belongs(const gt_winner_record *winner, const gt_stored_code *code)
{
    return code->bytes && code->hash && strcmp(code->hash, gt_hash_code(winner, code).text) == 0;
}
