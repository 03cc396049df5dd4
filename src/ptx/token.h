/* Splits PTX into tokens. */
#ifndef GT_PTX_TOKEN_H
#define GT_PTX_TOKEN_H

#include "base/span.h"

/* A token is a word with its dotted parts ("ld.global.f32", "%tid.x", "0f3F800000"), a directive
 * (".reg"), a string, or one other character. It is empty at the end of the text. */
typedef struct gt_lexer {
    gt_span token;
    const char *end;
} gt_lexer;

/* At the first token. */
gt_lexer gt_lexer_of(gt_span text);

/* Returns the current token, and moves to the next. */
gt_span gt_lexer_take(gt_lexer *lexer);

/* Moves on if the current token is `text`. */
bool gt_lexer_accept(gt_lexer *lexer, const char *text);

/* For the directives that end with their line. */
void gt_lexer_skip_line(gt_lexer *lexer);

/* The same for a .loc in a body, but it stops at a brace. */
void gt_lexer_skip_location(gt_lexer *lexer);

/* From an opening bracket to past the one that closes it. False if none does. */
bool gt_lexer_skip_group(gt_lexer *lexer, char open, char close, gt_span *inside);

static inline bool gt_token_is(gt_span token, char character)
{
    return token.size == 1 && token.data[0] == character;
}

static inline bool gt_token_is_open_string(gt_span token)
{
    return gt_span_starts(token, "\"") && (token.size == 1 || token.data[token.size - 1] != '"');
}

bool gt_token_is_name(gt_span token);

/* A decimal or hexadecimal number of at most 48 bits. */
bool gt_token_number(gt_span token, uint64_t *number);

/* The size in bits of a type such as "u32" or "f16x2", or 0 if this is none. */
unsigned gt_type_bits(gt_span type);

#endif
