/* Follows the Itanium C++ ABI, as far as the arguments of kernels commonly go. */
#include "binary/mangled.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { NOT_UNDERSTOOD = -1, UNKNOWN = GRIDTUNE_ARGUMENT_UNKNOWN, MAX_DEPTH = 64 };

typedef struct reader {
    const char *at;
    unsigned depth;
    gt_argument_kinds substitutions;      /* the earlier names and types that S_ refers to */
    gt_argument_kinds template_arguments; /* the kernel's, which T_ refers to */
    gt_argument_kinds latest;             /* of the function whose list ended last */
} reader;

static bool take(reader *r, const char *text)
{
    bool found = strncmp(r->at, text, strlen(text)) == 0;
    r->at += found ? strlen(text) : 0;
    return found;
}

/* Returns the kind, if there was room for it. */
static int add(gt_argument_kinds *list, int kind)
{
    if (kind == NOT_UNDERSTOOD || list->count == GT_MAX_KINDS)
        return NOT_UNDERSTOOD;
    list->of[list->count++] = (unsigned char)kind;
    return kind;
}

/* "_" is the first of the list, and "0_" the second. */
static int read_reference(reader *r, const gt_argument_kinds *list, int base)
{
    char *end = (char *)r->at;
    size_t index = isdigit((unsigned char)*end) || isupper((unsigned char)*end)
                       ? strtoul(r->at, &end, base) + 1
                       : 0;
    r->at = end;
    return take(r, "_") && index < list->count ? list->of[index] : NOT_UNDERSTOOD;
}

static int read_identifier(reader *r)
{
    if (take(r, "6__half"))
        return GRIDTUNE_ARGUMENT_FLOAT;
    if (take(r, "13__nv_bfloat16"))
        return GRIDTUNE_ARGUMENT_BFLOAT;
    if (!isdigit((unsigned char)*r->at))
        return NOT_UNDERSTOOD;
    char *end;
    size_t length = strtoul(r->at, &end, 10);
    if (length > strlen(end))
        return NOT_UNDERSTOOD;
    r->at = end + length;
    return UNKNOWN;
}

static int read_builtin(reader *r)
{
    static const char *const letters[] = {[UNKNOWN] = "vwc",
                                          [GRIDTUNE_ARGUMENT_POINTER] = "",
                                          [GRIDTUNE_ARGUMENT_SIGNED] = "asilxn",
                                          [GRIDTUNE_ARGUMENT_UNSIGNED] = "bhtjmyo",
                                          [GRIDTUNE_ARGUMENT_FLOAT] = "fd"};
    for (int kind = 0; *r->at && kind <= GRIDTUNE_ARGUMENT_FLOAT; kind++) {
        if (strchr(letters[kind], *r->at)) {
            r->at++;
            return kind;
        }
    }
    return NOT_UNDERSTOOD;
}

/* NOLINTBEGIN(misc-no-recursion): to MAX_DEPTH. */
static int read_type(reader *r);

/* Types, or a template's arguments, up to an E or the end. */
static int read_list(reader *r, gt_argument_kinds *result)
{
    gt_argument_kinds list = {.count = 0};
    while (*r->at && !take(r, "E")) {
        bool is_literal = take(r, "L");
        if (add(&list, read_type(r)) == NOT_UNDERSTOOD)
            return NOT_UNDERSTOOD;
        r->at += is_literal ? strspn(r->at, "n0123456789abcdef") : 0;
        if (is_literal && !take(r, "E"))
            return NOT_UNDERSTOOD;
    }
    *result = list;
    return UNKNOWN;
}

/* Each leading part of a name can be referred to later. So can the whole, if it names a type. */
static int read_name(reader *r, gt_argument_kinds *template_arguments, bool is_type)
{
    bool is_nested = take(r, "N");
    take(r, "St");
    for (;;) {
        take(r, "L");
        bool is_reference = take(r, "S");
        int kind = is_reference   ? read_reference(r, &r->substitutions, 36)
                   : take(r, "I") ? read_list(r, template_arguments)
                                  : read_identifier(r);
        bool is_last = is_nested ? take(r, "E") : *r->at != 'I';
        if (!is_reference && (is_type || !is_last))
            kind = add(&r->substitutions, kind);
        if (is_last || kind == NOT_UNDERSTOOD)
            return kind;
    }
}

static int read_compound(reader *r)
{
    size_t qualifiers = strspn(r->at, "rVK");
    r->at += qualifiers;
    if (qualifiers)
        return read_type(r);
    if (take(r, "P") || take(r, "R"))
        return read_type(r) == NOT_UNDERSTOOD ? NOT_UNDERSTOOD : GRIDTUNE_ARGUMENT_POINTER;
    if (take(r, "T"))
        return read_reference(r, &r->template_arguments, 10);
    if (take(r, "F"))
        return read_type(r) == NOT_UNDERSTOOD ? NOT_UNDERSTOOD : read_list(r, &r->latest);
    if (!take(r, "A"))
        return NOT_UNDERSTOOD;
    r->at += strspn(r->at, "0123456789");
    return take(r, "_") && read_type(r) != NOT_UNDERSTOOD ? UNKNOWN : NOT_UNDERSTOOD;
}

static int read_type(reader *r)
{
    if (r->depth == MAX_DEPTH)
        return NOT_UNDERSTOOD;
    r->depth++;
    gt_argument_kinds unused;
    int kind = read_builtin(r);
    if (kind == NOT_UNDERSTOOD)
        kind = *r->at == 'N' || *r->at == 'S' || isdigit((unsigned char)*r->at)
                   ? read_name(r, &unused, true)
                   : add(&r->substitutions, read_compound(r));
    r->depth--;
    return kind;
}
/* NOLINTEND(misc-no-recursion) */

gt_argument_kinds gt_argument_kinds_of(const char *symbol)
{
    static const gt_argument_kinds none;
    reader r = {.at = symbol};
    if (!take(&r, "_Z") || read_name(&r, &r.template_arguments, false) == NOT_UNDERSTOOD)
        return none;
    if (strstr(symbol, GT_SIGNATURE_TEMPLATE "IPF"))
        return r.latest;
    /* Only a template's symbol has the result, and no argument is void. */
    take(&r, "v");
    return read_list(&r, &r.latest) == NOT_UNDERSTOOD || *r.at ? none : r.latest;
}
