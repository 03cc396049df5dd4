#include "cli/shared/selection.h"

#include "base/text.h"
#include "cli/shared/labels.h"
#include "cli/shared/listing.h"
#include "cli/shared/terminal.h"
#include "compile/ptx.h"
#include "space/bucket.h"
#include "store/stamp.h"
#include "store/unused_values.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CHOICES = 24 };

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

bool cli_take_kernel(const cli_value *value, void *field)
{
    cli_filter *filter = field;
    if (!*value->text)
        return cli_fail(false, "a kernel's name cannot be empty");
    if (filter->kernel_count == CLI_MAX_KERNELS)
        return cli_fail(false, "at most %d kernels can be named", CLI_MAX_KERNELS);
    filter->kernels[filter->kernel_count++] = value->text;
    return true;
}

int cli_parse_filtered(const cli_syntax *syntax, int argc, char **argv, void *request,
                       cli_filter *filter)
{
    char **kernels;
    int status = cli_parse(syntax, argc, argv, request, &kernels);
    for (; status == CLI_CONTINUE && *kernels; kernels++)
        if (!cli_take_kernel(&(cli_value){.text = *kernels}, filter))
            return CLI_USAGE;
    return status;
}

gridtune_status cli_locate_cache(const char *path, char **located)
{
    GT_TRY(gt_cache_locate(path, located));
    if (strcmp(*located, GRIDTUNE_NO_CACHE) == 0)
        return gt_fail(GRIDTUNE_ERROR_CACHE, "the cache '%s' is no file; name one with --cache",
                       *located);
    return GRIDTUNE_OK;
}

void cli_warn_of_left_out(const char *path, size_t rows)
{
    if (rows)
        cli_say("warning: left out %s of '%s' with impossible values; see 'gridtune prune "
                "--impossible'",
                cli_count(rows, "row").text, path);
}

/* Whole words, so that A10 does not select an A100. */
static bool has_words(const char *text, const char *words)
{
    for (const char *at = strcasestr(text, words); at && *at; at = strcasestr(at + 1, words))
        if ((at == text || !isalnum((unsigned char)at[-1])) &&
            !isalnum((unsigned char)at[strlen(words)]))
            return true;
    return false;
}

/* A symbol that a release cut short cannot be demangled, and nor can a very long one. It answers to
 * the whole symbol, and to the bare name, which comes before any template arguments: "5relaxI". */
static bool seems_to_be(const char *stored, const char *wanted)
{
    if (strlen(stored) < GRIDTUNE_MAX_NAME)
        return false;
    if (strlen(stored) == GRIDTUNE_MAX_NAME && strncmp(stored, wanted, GRIDTUNE_MAX_NAME) == 0)
        return true;
    const char *at = stored + strspn(stored, "_ZNL"), *name = "";
    size_t length = 0;
    for (char *end; isdigit((unsigned char)*at); at = name + strnlen(name, length)) {
        length = strtoul(at, &end, 10);
        name = end;
    }
    return length == strlen(wanted) && strncmp(name, wanted, length) == 0;
}

/* A kernel that is stored under its symbol also answers to the names that pick it in a file, and
 * to words of its label. */
static bool has_name(const cli_filter *filter, const gt_identity *identity, const char *wanted)
{
    bool found = strcmp(identity->kernel, wanted) == 0 ||
                 (!filter->is_for_removal && seems_to_be(identity->kernel, wanted));
    if (found || identity->kernel[0] != '_')
        return found;
    gt_heap heap = {0};
    gt_ptx_entry entry = {.symbol = identity->kernel};
    gt_ptx one = {.entries = &entry, .count = 1};
    const gt_ptx_entry *match;
    gt_ptx_name_entries(&heap, &one);
    found = gt_ptx_find(&heap, &one, wanted, &match) == GRIDTUNE_OK ||
            (!filter->is_for_removal && has_words(cli_label(&heap, identity->kernel), wanted));
    gt_heap_free(&heap);
    return found;
}

static bool identity_matches(const cli_filter *filter, const gt_identity *identity)
{
    bool named = filter->kernel_count == 0;
    for (size_t i = 0; i < filter->kernel_count && !named; i++)
        named = has_name(filter, identity, filter->kernels[i]);
    return named && (!filter->device || has_words(identity->device, filter->device));
}

static bool size_matches(const cli_filter *filter, const gt_winner_record *winner)
{
    for (int i = 0; i < 3 && filter->size.dimensions; i++)
        if (gt_bucket(filter->size.extent[i]) != gt_bucket(winner->extent[i]))
            return false;
    return true;
}

static int order_names(const gt_identity *a, const gt_identity *b)
{
    int order = strcmp(a->device, b->device);
    order = order ? order : strcmp(a->kernel, b->kernel);
    return order ? order : strcmp(a->tag, b->tag);
}

/* Records lie in the order in which they were stored, which settles tunes of the same second. */
static int order_ages(const gt_winner_record *a, const gt_winner_record *b)
{
    return a->tuned_at != b->tuned_at ? ORDER(a->tuned_at, b->tuned_at) : ORDER(a, b);
}

static int order_winners(const void *first, const void *second)
{
    const gt_winner_record *a = ((const cli_winner *)first)->record;
    const gt_winner_record *b = ((const cli_winner *)second)->record;
    int order = order_names(&a->identity, &b->identity);
    for (int i = 0; i < 3 && !order; i++)
        order = ORDER(a->extent[i], b->extent[i]);
    for (int i = 0; i < GRIDTUNE_MAX_KEYS && !order; i++)
        order = ORDER(a->keys[i], b->keys[i]);
    return order ? order : order_ages(a, b);
}

static int order_lineages(const gt_winner_record *a, const gt_winner_record *b)
{
    int order = order_names(&a->identity, &b->identity);
    order = order ? order : ORDER(a->kind, b->kind);
    order = order ? order : strcmp(a->family, b->family);
    return order ? order : strcmp(gt_stamp_path(a->stamp), gt_stamp_path(b->stamp));
}

static int order_builds(const void *first, const void *second)
{
    const gt_winner_record *a = ((const cli_winner *)first)->record;
    const gt_winner_record *b = ((const cli_winner *)second)->record;
    int order = order_lineages(a, b);
    return order ? order : strcmp(a->stamp, b->stamp);
}

static int order_faults(const void *first, const void *second)
{
    const gt_fault_record *a = ((const cli_fault *)first)->record;
    const gt_fault_record *b = ((const cli_fault *)second)->record;
    int order = order_names(&a->identity, &b->identity);
    return order ? order : ORDER(a, b);
}

static bool have_same_code(const gt_identity *a, const gt_identity *b)
{
    return strcmp(a->fingerprint, b->fingerprint) == 0;
}

/* A fault has no stamp, so the winners that share its fingerprint tell. */
static bool is_fault_superseded(const gt_fault_record *fault, const cli_winner *winners,
                                const cli_winner *end)
{
    bool has_winner = false;
    for (; winners < end && !order_names(&winners->record->identity, &fault->identity); winners++) {
        if (!have_same_code(&winners->record->identity, &fault->identity))
            continue;
        if (!winners->superseded)
            return false;
        has_winner = true;
    }
    return has_winner;
}

/* A winner from the build that lies at the lineage's path now. There is none to trust if one build
 * had two fingerprints: the symbol then stands for several kernels, as a static one's may. */
static const gt_winner_record *current_of(const cli_winner *first, const cli_winner *end)
{
    const gt_winner_record *current = NULL;
    for (const cli_winner *winner = first; winner < end; winner++) {
        const gt_winner_record *record = winner->record;
        if (winner == first || strcmp(record->stamp, winner[-1].record->stamp) != 0)
            current = gt_stamp_is_current(record->stamp) ? record : current;
        else if (!have_same_code(&record->identity, &winner[-1].record->identity))
            return NULL;
    }
    return current && *current->family ? current : NULL;
}

/* The faults are sorted. */
static void mark_superseded(cli_selection *selection)
{
    cli_winner *first = selection->winners, *end = first + selection->winner_count;
    qsort(first, selection->winner_count, sizeof *first, order_builds);
    for (cli_winner *winner = first, *next = first; winner < end; winner = next) {
        while (next < end && order_lineages(next->record, winner->record) == 0)
            next++;
        const gt_winner_record *current = current_of(winner, next);
        for (; current && winner < next; winner++)
            winner->superseded = !have_same_code(&winner->record->identity, &current->identity);
    }
    for (size_t i = 0; i < selection->fault_count; i++) {
        cli_fault *fault = &selection->faults[i];
        while (first < end && order_names(&first->record->identity, &fault->record->identity) < 0)
            first++;
        fault->superseded = is_fault_superseded(fault->record, first, end);
    }
}

static gridtune_status arrange(const cli_filter *filter, cli_selection *selection)
{
    const gt_contents *contents = &selection->contents;
    selection->winners = calloc(contents->winner_count + 1, sizeof *selection->winners);
    selection->faults = calloc(contents->fault_count + 1, sizeof *selection->faults);
    if (!selection->winners || !selection->faults)
        return gt_no_memory();
    for (size_t i = 0; i < contents->winner_count; i++)
        if (identity_matches(filter, &contents->winners[i].identity))
            selection->winners[selection->winner_count++].record = &contents->winners[i];
    /* A fault holds for every size, so that asking for one size leaves it out. */
    for (size_t i = 0; i < contents->fault_count && !filter->size.dimensions; i++)
        if (identity_matches(filter, &contents->faults[i].identity))
            selection->faults[selection->fault_count++].record = &contents->faults[i];
    qsort(selection->faults, selection->fault_count, sizeof(cli_fault), order_faults);
    mark_superseded(selection);
    qsort(selection->winners, selection->winner_count, sizeof(cli_winner), order_winners);

    size_t kept = 0;
    for (size_t i = 0; i < selection->winner_count; i++)
        if (size_matches(filter, selection->winners[i].record))
            selection->winners[kept++] = selection->winners[i];
    selection->winner_count = kept;
    return GRIDTUNE_OK;
}

typedef enum facet { KERNEL, DEVICE, SIZE } facet;

/* One wanted kernel, device or size, and the first few that the cache has instead. */
typedef struct inquiry {
    facet about;
    cli_filter wanted, scope;
    bool found;
    const char *choices[MAX_CHOICES + 1];
    size_t count;
    gt_heap heap;
} inquiry;

static void consider(inquiry *asked, const gt_identity *identity, const char *size,
                     bool is_wanted_size)
{
    if (!identity_matches(&asked->scope, identity))
        return;
    asked->found |= is_wanted_size && identity_matches(&asked->wanted, identity);
    if (asked->count > MAX_CHOICES)
        return;
    const char *choice = asked->about == KERNEL   ? cli_label(&asked->heap, identity->kernel)
                         : asked->about == DEVICE ? identity->device
                                                  : size;
    for (size_t i = 0; i < asked->count; i++)
        if (strcmp(asked->choices[i], choice) == 0)
            return;
    if ((choice = gt_heap_string(&asked->heap, choice)))
        asked->choices[asked->count++] = choice;
}

static gridtune_status inquire(inquiry *asked, const char *wanted, const char *path,
                               const gt_contents *contents)
{
    static const char *const nouns[] = {"kernel", "device", "size"};
    for (size_t i = 0; i < contents->winner_count && !asked->found; i++) {
        const gt_winner_record *winner = &contents->winners[i];
        cli_word size = cli_size_of(winner);
        size.text[strcspn(size.text, " ")] = '\0'; /* --size takes no keys */
        consider(asked, &winner->identity, size.text, size_matches(&asked->wanted, winner));
    }
    for (size_t i = 0; i < contents->fault_count && asked->about != SIZE; i++)
        consider(asked, &contents->faults[i].identity, "", true);

    char choices[GT_MESSAGE_SIZE / 2];
    gt_text list = gt_text_in(choices, sizeof choices);
    for (size_t i = 0; i < asked->count; i++)
        gt_text_add(&list, "%s%s",
                    !i                       ? ""
                    : asked->about == DEVICE ? "; "
                                             : ", ",
                    i < MAX_CHOICES ? asked->choices[i] : "...");
    gt_heap_free(&asked->heap);
    if (asked->found)
        return GRIDTUNE_OK;
    return gt_fail(GRIDTUNE_ERROR_INVALID, "found no %s '%s' in the cache '%s'; %s%s",
                   nouns[asked->about], wanted, path,
                   asked->count ? "the choices are " : "it has none", choices);
}

/* Kernels are sought in the whole cache, the device among those kernels, and the size among both.
 */
static gridtune_status check_names(const cli_filter *filter, const char *path,
                                   const gt_contents *contents)
{
    for (size_t i = 0; i < filter->kernel_count; i++) {
        inquiry asked = {KERNEL, .wanted = {.kernels = {filter->kernels[i]}, .kernel_count = 1}};
        asked.wanted.is_for_removal = filter->is_for_removal;
        GT_TRY(inquire(&asked, filter->kernels[i], path, contents));
    }
    if (filter->device) {
        inquiry asked = {DEVICE, .wanted = {.device = filter->device}, .scope = *filter};
        asked.scope.device = NULL;
        GT_TRY(inquire(&asked, filter->device, path, contents));
    }
    if (!filter->size.dimensions)
        return GRIDTUNE_OK;
    char size[CLI_SIZE_TEXT];
    inquiry asked = {SIZE, .wanted = *filter, .scope = *filter};
    return inquire(&asked, cli_size_to_text(&filter->size, size), path, contents);
}

/* The one stored name that the filter's kernels come to, or NULL if there are more or none. */
static const char *only_stored_name(const cli_filter *filter, const gt_contents *contents)
{
    const char *only = NULL;
    for (size_t i = 0; i < contents->winner_count + contents->fault_count; i++) {
        const gt_identity *identity = i < contents->winner_count
                                          ? &contents->winners[i].identity
                                          : &contents->faults[i - contents->winner_count].identity;
        if ((only && strcmp(only, identity->kernel) == 0) || !identity_matches(filter, identity))
            continue;
        if (only)
            return NULL;
        only = identity->kernel;
    }
    return only;
}

/* Trials and code are most of a cache, so they are read once the kernel's stored name is known. */
static gridtune_status load_details(const cli_filter *filter, cli_selection *selection)
{
    gt_contents outline = selection->contents;
    selection->contents = (gt_contents){0};
    gt_cache_query query = {.kernel =
                                filter->kernel_count ? only_stored_name(filter, &outline) : NULL,
                            .with_trials = filter->with_trials,
                            .with_code = filter->with_code};
    gridtune_status status = gt_cache_load(selection->path, &query, &selection->contents);
    gt_contents_free(&outline);
    return status;
}

gridtune_status cli_select(const cli_filter *filter, cli_selection *selection)
{
    *selection = (cli_selection){0};
    GT_TRY(cli_locate_cache(filter->cache, &selection->path));
    bool wants_details = filter->with_trials || filter->with_code;
    bool has_names = filter->kernel_count || filter->device || filter->size.dimensions;
    if (has_names || !wants_details)
        GT_TRY(gt_cache_load(selection->path, NULL, &selection->contents));
    gridtune_status status = check_names(filter, selection->path, &selection->contents);
    if (status != GRIDTUNE_OK && !filter->is_for_removal)
        return status;
    cli_stored_exit(status);
    if (wants_details)
        GT_TRY(load_details(filter, selection));
    GT_TRY(arrange(filter, selection));
    for (size_t i = 0; i < selection->winner_count && !filter->is_for_removal; i++)
        GT_TRY(gt_drop_unused_values(selection->path, &selection->contents.heap,
                                     (gt_winner_record *)selection->winners[i].record));
    return GRIDTUNE_OK;
}

void cli_selection_free(cli_selection *selection)
{
    free(selection->path);
    free(selection->winners);
    free(selection->faults);
    gt_contents_free(&selection->contents);
}
