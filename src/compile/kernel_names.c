/* From symbols to the names in the source, and from what a user types to a kernel. */
#include "compile/ptx.h"

#include "base/text.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ ABI's name; <cxxabi.h> is not C. */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Under -rdc, a static kernel's symbol is "__nv_static_N_", N bytes of file name, "_", the rest. */
static const char *without_static_prefix(const char *symbol)
{
    static const char prefix[] = "__nv_static_";
    if (!starts_with(symbol, prefix))
        return symbol;
    char *rest;
    size_t length = strtoul(symbol + strlen(prefix), &rest, 10);
    return length < strlen(rest) && length + 2 < strlen(rest) ? rest + length + 2 : symbol;
}

/* Removes the scopes that the source has no name for. */
static void drop_unnamed_scopes(char *name)
{
    char *kept = name;
    for (const char *at = name; *at;) {
        bool unnamed = starts_with(at, "(anonymous namespace)::") || starts_with(at, "_INTERNAL_");
        const char *end = unnamed ? strstr(at, "::") : NULL;
        if (end)
            at = end + 2;
        else
            *kept++ = *at++;
    }
    *kept = '\0';
}

/* The length of `text` without the bracketed group that ends it, if one does. */
static size_t length_before_group(const char *text, char open, char close)
{
    size_t length = strlen(text), depth = 0;
    if (!length || text[length - 1] != close)
        return length;
    for (size_t at = length; at-- > 0;) {
        depth += text[at] == close;
        if (text[at] == open && --depth == 0)
            return at;
    }
    return length;
}

char *gt_without_template_arguments(gt_heap *heap, const char *name)
{
    return gt_must_copy(heap, name, length_before_group(name, '<', '>'));
}

const char *gt_demangle(gt_heap *heap, const char *symbol)
{
    symbol = without_static_prefix(symbol);
    /* Unchecked, an extern "C" kernel named f would come back as "float". */
    char *demangled = starts_with(symbol, "_Z") ? __cxa_demangle(symbol, NULL, NULL, NULL) : NULL;
    const char *text = demangled ? demangled : symbol;
    /* A kernel returns void, but a template may spell that as enable_if<...>::type. */
    const char *spelt = strstr(text, ">::type ");
    if (starts_with(text, "void "))
        text += strlen("void ");
    else if (spelt && starts_with(text, "std::enable_if<"))
        text = spelt + strlen(">::type ");
    char *signature = gt_must_copy(heap, text, strlen(text));
    free(demangled);
    drop_unnamed_scopes(signature);
    return signature;
}

static void name_entry(gt_heap *heap, gt_ptx_entry *entry)
{
    const char *signature = entry->signature = gt_demangle(heap, entry->symbol);
    entry->label = entry->name =
        gt_must_copy(heap, signature, length_before_group(signature, '(', ')'));
}

static int by_signature(const void *a, const void *b)
{
    return strverscmp(((const gt_ptx_entry *)a)->signature, ((const gt_ptx_entry *)b)->signature);
}

void gt_ptx_name_entries(gt_heap *heap, gt_ptx *ptx)
{
    for (size_t i = 0; i < ptx->count; i++)
        name_entry(heap, &ptx->entries[i]);
    if (ptx->count)
        qsort(ptx->entries, ptx->count, sizeof *ptx->entries, by_signature);
    for (size_t i = 1; i < ptx->count; i++) {
        gt_ptx_entry *first = &ptx->entries[i - 1], *second = &ptx->entries[i];
        if (strcmp(first->name, second->name) == 0) {
            first->label = first->signature;
            second->label = second->signature;
        }
    }
}

/* Without spaces, and without the suffixes of literals: "f<4u, 2>" is "f<4,2>". */
static char *comparable(gt_heap *heap, const char *name)
{
    char *result = gt_must_copy(heap, name, strlen(name)), *kept = result;
    drop_unnamed_scopes(result);
    bool in_word = false, in_number = false;
    for (name = result; *name; name++) {
        bool word = isalnum((unsigned char)*name) || *name == '_';
        in_number = word && (in_word ? in_number : isdigit((unsigned char)*name));
        in_word = word;
        if (*name != ' ' && !(in_number && strchr("uUlL", *name)))
            *kept++ = *name;
    }
    *kept = '\0';
    return result;
}

typedef enum closeness { NO_MATCH, PARTIAL, WHOLE } closeness;

static bool ends_in_scope(const char *name, const char *wanted)
{
    size_t length = strlen(name), tail = strlen(wanted);
    return length >= tail && strcmp(name + length - tail, wanted) == 0 &&
           (length == tail || name[length - tail - 1] == ':');
}

static closeness closeness_of(gt_heap *heap, const gt_ptx_entry *entry, const char *typed)
{
    if (!typed || strcmp(entry->symbol, typed) == 0)
        return WHOLE;
    const char *wanted = comparable(heap, starts_with(typed, "::") ? typed + 2 : typed);
    const char *name = comparable(heap, entry->name);
    const char *signature = comparable(heap, entry->signature);
    if (!strcmp(name, wanted) || !strcmp(signature, wanted))
        return WHOLE;
    bool partial = ends_in_scope(name, wanted) || ends_in_scope(signature, wanted) ||
                   ends_in_scope(gt_without_template_arguments(heap, name), wanted);
    return partial && *wanted ? PARTIAL : NO_MATCH;
}

static gridtune_status refuse(const gt_ptx *ptx, const char *name, size_t matches)
{
    if (!ptx->count)
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "the file has no kernel; a template counts once the file instantiates it");
    char kernels[GT_MESSAGE_SIZE - 256];
    gt_text list = gt_text_in(kernels, sizeof kernels);
    size_t shown = 0;
    while (shown < ptx->count && list.length + 320 < sizeof kernels)
        gt_text_add(&list, "\n  %.280s", ptx->entries[shown++].label);
    if (shown < ptx->count)
        gt_text_add(&list, "\n  and %zu more", ptx->count - shown);
    if (!name)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "choose with --kernel; the file has:%s", kernels);
    return gt_fail(GRIDTUNE_ERROR_INVALID, "the kernel name '%.128s' is %s; the file has:%s", name,
                   matches ? "ambiguous" : "unknown", kernels);
}

gridtune_status gt_ptx_find(gt_heap *heap, const gt_ptx *ptx, const char *name,
                            const gt_ptx_entry **entry)
{
    closeness best = PARTIAL;
    size_t matches = 0;
    for (size_t i = 0; i < ptx->count; i++) {
        closeness match = closeness_of(heap, &ptx->entries[i], name);
        if (match < best)
            continue;
        matches = match > best ? 1 : matches + 1;
        best = match;
        *entry = &ptx->entries[i];
    }
    return matches == 1 ? GRIDTUNE_OK : refuse(ptx, name, matches);
}
