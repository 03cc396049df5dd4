/* A derived variant in words. */
#ifndef GT_CLI_WORDS_H
#define GT_CLI_WORDS_H

#include "cli/shared/terminal.h"

/* "128 threads, 2 items each, sizes compiled in". Any text is safe to give. */
cli_word cli_variant_words(const char *config, bool starts_early);
cli_word cli_winner_words(const gt_winner_record *derived);

/* Whether it gains by beginning while the kernel before is ending. */
bool cli_starts_early(const gt_winner_record *derived);

/* "32x8" */
cli_word cli_block_words(const uint32_t block[3]);

#endif
