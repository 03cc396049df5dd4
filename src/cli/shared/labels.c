#include "cli/shared/labels.h"

#include "base/hash.h"
#include "base/span.h"
#include "base/text.h"
#include "compile/memory.h"
#include "compile/ptx.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEPTH = 24, LONG_NAME = 32, MOST_DIFFERENCES = 5 };

/* ---- The parts of a demangled name ---- */

/* Takes what comes before the next `separator` that is outside all brackets. */
static gt_span take_until(gt_span *rest, const char *separator)
{
    size_t at = 0;
    for (int depth = 0; at < rest->size; at++) {
        if (depth <= 0 && gt_span_starts(gt_span_after(*rest, at), separator))
            break;
        depth += (strchr("<({", rest->data[at]) != NULL) - (strchr(">)}", rest->data[at]) != NULL);
    }
    gt_span taken = {rest->data, at};
    *rest = gt_span_after(*rest, at < rest->size ? at + strlen(separator) : at);
    return taken;
}

static gt_span after_last(gt_span text, char letter)
{
    const char *last = memrchr(text.data, letter, text.size);
    return gt_span_after(text, last ? (size_t)(last + 1 - text.data) : text.size);
}

/* What lies between two "::", without its parameters. */
typedef struct scope {
    gt_span name, arguments;
} scope;

static scope take_scope(gt_span *rest)
{
    gt_span whole = take_until(rest, "::"), tail = whole;
    gt_span head = take_until(&tail, "("), arguments = head;
    gt_span name = take_until(&arguments, "<");
    const char *end = memrchr(arguments.data, '>', arguments.size);
    return (scope){name, {arguments.data, end ? (size_t)(end - arguments.data) : 0}};
}

static scope last_scope(gt_span name)
{
    scope last = take_scope(&name);
    while (name.size)
        last = take_scope(&name);
    return last;
}

static bool is_among(gt_span word, const char *const *words)
{
    while (*words && !gt_span_is(word, *words))
        words++;
    return *words;
}

static bool is_of_a_library(gt_span name)
{
    static const char *const libraries[] = {"Kokkos", "thrust", "cub",   "cuda", "std", "RAJA",
                                            "camp",   "alpaka", "amrex", "c10",  NULL};
    return is_among(take_scope(&name).name, libraries);
}

static bool is_a_class(gt_span type)
{
    static const char *const plain[] = {"void", "bool",  "char",   "short",  "int",
                                        "long", "float", "double", "signed", "unsigned",
                                        "true", "false", NULL};
    size_t length = 0;
    while (length < type.size &&
           (isalnum((unsigned char)type.data[length]) || type.data[length] == '_'))
        length++;
    return length && !isdigit((unsigned char)*type.data) &&
           !is_among((gt_span){type.data, length}, plain);
}

/* ---- One label ---- */

/* "main::lambda#2". Returns false if the type is no lambda. */
static bool write_lambda(gt_text *text, gt_span type)
{
    scope around = {gt_span_of(""), gt_span_of("")};
    bool found = false;
    while (type.size) {
        scope next = take_scope(&type);
        gt_span number = after_last(next.name, '#');
        if (number.size && gt_span_starts(next.name, "{lambda")) {
            if (!found)
                gt_text_add(text, "%.*s::lambda", GT_SPAN(around.name));
            gt_text_add(text, "%c%ld", found ? '.' : '#', strtol(number.data, NULL, 10));
            found = true;
        } else if (!gt_span_is(next.name, "operator")) {
            around = next;
        }
    }
    return found;
}

/* NOLINTBEGIN(misc-no-recursion): to MOST_DEPTH. */

/* Without namespaces, and without the arguments that belong to a library. */
static void write_type(gt_text *text, gt_span type, int depth)
{
    if (gt_span_starts(type, "(")) /* an enumerator, as "(Layout)2" */
        type = after_last(type, ')');
    if (write_lambda(text, type))
        return;
    scope last = last_scope(type);
    gt_text_add(text, "%.*s", GT_SPAN(last.name));
    size_t count = 0;
    while (last.arguments.size && depth < MOST_DEPTH && !is_of_a_library(type)) {
        gt_span argument = take_until(&last.arguments, ", ");
        if (is_of_a_library(argument))
            continue;
        gt_text_put(text, count++ ? ", " : "<");
        write_type(text, argument, depth + 1);
    }
    gt_text_put(text, count ? ">" : "");
}

/* The program's own classes and lambdas within a type, as a list without repeats. */
static void write_own_types(gt_heap *heap, gt_text *text, gt_span type, bool only_lambdas,
                            int depth)
{
    gt_text own = gt_text_on(heap);
    bool is_own = is_a_class(type) && !is_of_a_library(type);
    if (is_own && !only_lambdas)
        write_type(&own, type, 0);
    if (is_own && (!only_lambdas || write_lambda(&own, type))) {
        const char *name = gt_must(gt_text_whole(&own));
        if (!strstr(gt_must(gt_text_whole(text)), name))
            gt_text_add(text, "%s%s", text->length ? ", " : "", name);
        return;
    }
    while (type.size && depth < MOST_DEPTH)
        for (scope next = take_scope(&type); next.arguments.size;)
            write_own_types(heap, text, take_until(&next.arguments, ", "), only_lambdas, depth + 1);
}

/* NOLINTEND(misc-no-recursion) */

static scope first_argument_of(scope outer)
{
    return last_scope(take_until(&outer.arguments, ", "));
}

/* Kokkos's kernel takes the pattern, such as ParallelFor, as its first template argument, and the
 * pattern takes the functor. CUB's static_kernel is named by its namespace. */
static gt_span launcher_of(gt_span name, bool has_own_types)
{
    scope last = last_scope(name);
    if (gt_span_starts(last.name, "cuda_parallel_launch")) {
        last = first_argument_of(last);
        if (!has_own_types && last.arguments.size)
            last = first_argument_of(last);
        if (gt_span_is(last.name, "CombinedFunctorReducer"))
            last = first_argument_of(last);
    }
    gt_span launcher = last.name;
    if (gt_span_is(last.name, "static_kernel"))
        for (scope next = take_scope(&name); name.size; next = take_scope(&name))
            launcher = next.name;
    return launcher;
}

/* Without the "[abi:...]" tags in which numba puts a long hash. */
static const char *signature_of(gt_heap *heap, const char *symbol)
{
    char *signature = gt_must_format(heap, "%s", gt_demangle(heap, symbol));
    for (char *tag, *end; (tag = strstr(signature, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
    return signature;
}

static const char *label_of(gt_heap *heap, const char *signature)
{
    gt_span rest = gt_span_of(signature), name = take_until(&rest, "(");
    gt_text text = gt_text_on(heap);
    bool is_launcher = is_of_a_library(name);
    gt_text_put(&text, "");
    write_own_types(heap, &text, name, !is_launcher, 0);
    if (is_launcher || text.length)
        gt_text_add(&text, "%s%.*s", text.length ? " in " : "",
                    GT_SPAN(launcher_of(name, text.length)));
    else if (name.size <= LONG_NAME)
        gt_text_add(&text, "%.*s", GT_SPAN(name));
    else
        write_type(&text, name, 0);
    return text.length ? gt_must(gt_text_whole(&text)) : signature;
}

const char *cli_label(gt_heap *heap, const char *symbol)
{
    cli_label_all(heap, &symbol, 1, CLI_WIDEST_LABEL);
    return symbol;
}

/* ---- Labels that differ ---- */

typedef struct labelled {
    const char **place;
    const char *symbol, *signature;
    const char *label, *differences, *shown;
} labelled;

static bool continues_a_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Shortens a label by dropping its launcher, and then its middle, since a tag or a lambda's number
 * is at the end. */
static const char *fitted(gt_heap *heap, const char *label, const char *suffix, int width)
{
    int room = width - (int)strlen(suffix), length = (int)strlen(label);
    const char *launcher = length > room ? strstr(label, " in ") : NULL;
    length = launcher ? (int)(launcher - label) : length;
    if (length <= room)
        return gt_must_format(heap, "%.*s%s", length, label, suffix);
    int kept = room > 2 ? room - 2 : 0, head = kept - kept / 2, tail = length - kept / 2;
    while (head && continues_a_character(label[head]))
        head--;
    while (tail < length && continues_a_character(label[tail]))
        tail++;
    return gt_must_format(heap, "%.*s..%.*s%s", head, label, length - tail, label + tail, suffix);
}

static int by_shown(const void *first, const void *second)
{
    const labelled *a = first, *b = second;
    int order = strcmp(a->shown, b->shown);
    return order ? order : strcmp(a->symbol, b->symbol);
}

static bool is_in_word(char letter)
{
    return letter && !strchr("<>(){},: ", letter);
}

/* Adds to each label the first word in which the signatures differ, where there is room for it. */
static void add_differences(gt_heap *heap, labelled *alike, size_t count, int width)
{
    const char *first = alike->signature;
    size_t common = strlen(first);
    for (size_t i = 1; i < count; i++)
        for (size_t at = 0; at < common; at++)
            common = alike[i].signature[at] == first[at] ? common : at;
    while (common && is_in_word(first[common - 1]))
        common--;
    for (labelled *one = alike; one < alike + count; one++) {
        gt_span rest = gt_span_of(one->signature + common);
        while (rest.size && !is_in_word(*rest.data))
            rest = gt_span_after(rest, 1);
        gt_span word = last_scope((gt_span){rest.data, strcspn(rest.data, "<>(){},")}).name;
        const char *all = gt_must_format(heap, "%s%s%.*s", one->differences,
                                         *one->differences ? ", " : "", GT_SPAN(word));
        const char *suffix = gt_must_format(heap, " [%s]", all);
        if (word.size && (int)strlen(suffix) <= width - (int)strnlen(one->label, width / 2)) {
            one->differences = all;
            one->shown = fitted(heap, one->label, suffix, width);
        }
    }
}

static void add_hashes(gt_heap *heap, labelled *alike, size_t count, int width)
{
    for (labelled *one = alike; one < alike + count; one++) {
        unsigned hash = gt_hash(one->symbol, strlen(one->symbol), 0) & 0xffffff;
        one->shown = fitted(heap, one->label, gt_must_format(heap, " ~%06x", hash), width);
    }
}

static void tell_apart(gt_heap *heap, labelled *all, size_t count, int width,
                       void (*add)(gt_heap *heap, labelled *alike, size_t count, int width))
{
    qsort(all, count, sizeof *all, by_shown);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(all[end].shown, all[first].shown) == 0)
            end++;
        if (strcmp(all[first].symbol, all[end - 1].symbol) != 0)
            add(heap, all + first, end - first, width);
    }
}

void cli_label_all(gt_heap *heap, const char **symbols, size_t count, int width)
{
    labelled *all = gt_must_array(heap, count + 1, sizeof *all);
    for (size_t i = 0; i < count; i++) {
        const char *signature = signature_of(heap, symbols[i]);
        bool is_mangled = strcmp(signature, symbols[i]) != 0;
        const char *label = is_mangled ? label_of(heap, signature) : signature;
        int room = is_mangled || *label == '_' ? width : GRIDTUNE_MAX_NAME;
        all[i] = (labelled){&symbols[i], symbols[i], signature,
                            label,       "",         fitted(heap, label, "", room)};
    }
    for (int round = 0; round < MOST_DIFFERENCES; round++)
        tell_apart(heap, all, count, width, add_differences);
    tell_apart(heap, all, count, width, add_hashes);
    for (size_t i = 0; i < count; i++)
        *all[i].place = all[i].shown;
}
