#include "ptx/token.h"

/* Not <ctype.h>, which follows the program's locale. */
static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

static const char *end_of_line(const char *at, const char *end)
{
    const char *newline = memchr(at, '\n', (size_t)(end - at));
    return newline ? newline : end;
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end) {
        if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            at++;
        } else if (*at != '/' || end - at < 2 || (at[1] != '/' && at[1] != '*')) {
            break;
        } else if (at[1] == '/') {
            at = end_of_line(at, end);
        } else {
            const char *close = memmem(at + 2, (size_t)(end - at - 2), "*/", 2);
            at = close ? close + 2 : end;
        }
    }
    return at;
}

static const char *end_of_token(const char *at, const char *end)
{
    char first = *at++;
    if (first == '"') {
        while (at < end && *at != '"' && *at != '\n')
            at++;
        return at + (at < end);
    }
    if (first != '.' && first != '%' && !is_letter(first) && !is_digit(first))
        return at;
    while (at < end) {
        if (is_letter(*at) || is_digit(*at) || (*at == '.' && first != '.'))
            at++;
        else if (*at == ':' && end - at > 1 && at[1] == ':')
            at += 2;
        else
            break;
    }
    return at;
}

static void move_to(gt_lexer *lexer, const char *at)
{
    at = skip_blanks(at, lexer->end);
    lexer->token = (gt_span){at, at < lexer->end ? (size_t)(end_of_token(at, lexer->end) - at) : 0};
}

gt_lexer gt_lexer_of(gt_span text)
{
    const char *start = text.data ? text.data : "";
    gt_lexer lexer = {.end = start + text.size};
    move_to(&lexer, start);
    return lexer;
}

gt_span gt_lexer_take(gt_lexer *lexer)
{
    gt_span token = lexer->token;
    move_to(lexer, token.data + token.size);
    return token;
}

bool gt_lexer_accept(gt_lexer *lexer, const char *text)
{
    return gt_span_is(lexer->token, text) && gt_lexer_take(lexer).size;
}

void gt_lexer_skip_line(gt_lexer *lexer)
{
    move_to(lexer, end_of_line(lexer->token.data, lexer->end));
}

/* Token by token, so that the body keeps the braces by which its end was found. */
void gt_lexer_skip_location(gt_lexer *lexer)
{
    gt_span last = gt_lexer_take(lexer);
    while (lexer->token.size && !strchr("{}", *lexer->token.data) &&
           !memchr(last.data, '\n', (size_t)(lexer->token.data - last.data)))
        last = gt_lexer_take(lexer);
}

bool gt_lexer_skip_group(gt_lexer *lexer, char open, char close, gt_span *inside)
{
    gt_span first = gt_lexer_take(lexer);
    if (!gt_token_is(first, open))
        return false;
    for (size_t depth = 1; lexer->token.size;) {
        gt_span token = gt_lexer_take(lexer);
        depth += gt_token_is(token, open);
        if (gt_token_is(token, close) && --depth == 0) {
            *inside = (gt_span){first.data + 1, (size_t)(token.data - first.data - 1)};
            return true;
        }
    }
    return false;
}

bool gt_token_is_name(gt_span token)
{
    return token.size && (is_letter(token.data[0]) || (token.data[0] == '%' && token.size > 1));
}

bool gt_token_number(gt_span token, uint64_t *number)
{
    static const char digits[] = "0123456789abcdef";
    bool hexadecimal = token.size > 2 && gt_span_starts(token, "0x");
    size_t base = hexadecimal ? 16 : 10;
    if (!token.size || (!hexadecimal && token.size > 1 && token.data[0] == '0'))
        return false;
    *number = 0;
    for (size_t i = hexadecimal ? 2 : 0; i < token.size; i++) {
        char c = token.data[i];
        const char *digit = memchr(digits, c >= 'A' && c <= 'F' ? c - 'A' + 'a' : c, base);
        if (!digit)
            return false;
        *number = *number * base + (uint64_t)(digit - digits);
        if (*number >> 48)
            return false;
    }
    return true;
}

unsigned gt_type_bits(gt_span type)
{
    uint64_t bits;
    if (gt_span_is(type, "f16x2"))
        return 32;
    if (type.size < 2 || !strchr("usfb", type.data[0]) ||
        !gt_token_number((gt_span){type.data + 1, type.size - 1}, &bits))
        return 0;
    return bits >= 8 && bits <= 128 && !(bits & (bits - 1)) ? (unsigned)bits : 0;
}
