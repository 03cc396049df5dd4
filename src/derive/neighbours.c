#include "derive/neighbours.h"

#include "binary/cubin.h"
#include "binary/fingerprint.h"
#include "binary/sources.h"
#include "handle/tuner.h"

/* A cache may hold the sizes of many inputs, of which this run has few. */
enum { MOST_WINNERS_OF_A_KERNEL = 8 };

typedef struct visit {
    const gt_surroundings *surroundings;
    gridtune *tuner;
    const gt_device *device;
    const gt_census *census;
} visit;

static bool is_served_at_once(const visit *state, unsigned first_served)
{
    return first_served == 1 || (first_served && !state->surroundings->delays_loading);
}

static bool may_be_wanted(const visit *state, gt_span symbol)
{
    return is_served_at_once(state, gt_census_first_served(state->census, symbol));
}

/* A JIT compiler's cubin may have had its PTX when it was tuned. */
static bool may_have_ptx(gt_span image, int arch)
{
    gt_image_entry entry;
    return !gt_image_is_fatbin(image) || gt_image_nearest_ptx(image, arch, "", &entry) ||
           gt_objects_of(image).size;
}

/* Most modules have no winner, which a cubin's names show far sooner than its fingerprints. */
static bool may_have_wanted(const visit *state, gt_span image, int arch)
{
    gt_heap heap = {0};
    gt_image_entry entry;
    gt_span contents;
    gt_elf cubin = {0};
    bool is_read = may_have_ptx(image, arch) && gt_image_running(image, arch, &entry) &&
                   gt_unpack_preferring_cubin(&heap, image, &entry, &contents) == GRIDTUNE_OK;
    bool may = is_read && (entry.ptx || gt_cubin_open(contents, &cubin) != GRIDTUNE_OK);
    for (size_t i = 0; i < cubin.symbol_count && !may; i++) {
        gt_elf_symbol symbol = gt_elf_symbol_at(&cubin, i);
        may = gt_cubin_is_kernel(&symbol) && may_be_wanted(state, symbol.name);
    }
    gt_heap_free(&heap);
    return may;
}

static void want_code_of(const gt_winner_record *winner, const char *symbol)
{
    for (const gt_stored_code *code = winner->code; code < winner->code + GT_CODE_KINDS; code++)
        if (code->bytes)
            gt_want_code(gt_gpu_context_id(), NULL, (gt_span){code->bytes, code->size}, symbol);
}

static gridtune_status want_kernel(gt_span symbol, uint64_t fingerprint, void *user)
{
    const visit *state = user;
    gt_contents stored = {0};
    const char *name = may_be_wanted(state, symbol) ? gt_span_string(&stored.heap, symbol) : NULL;
    bool is_read = name && state->surroundings->read_winners(state->tuner, state->device, name,
                                                             fingerprint, &stored) == GRIDTUNE_OK;
    for (size_t i = 0, wanted = 0; is_read && i < stored.winner_count; i++)
        if (gt_is_servable(&stored.winners[i]) &&
            is_served_at_once(state, gt_first_launch_to_serve(&stored.winners[i])) &&
            wanted++ < MOST_WINNERS_OF_A_KERNEL)
            want_code_of(&stored.winners[i], name);
    gt_contents_free(&stored);
    return GRIDTUNE_OK;
}

void gt_want_neighbours(const gt_surroundings *surroundings, gridtune *tuner, gt_span image,
                        const gt_census *census)
{
    visit state = {surroundings, tuner, .census = census};
    if (!census->servable || gt_current_device(tuner, &state.device) != GRIDTUNE_OK)
        return;
    int arch = gt_arch_of(&state.device->gpu.limits);
    if (may_have_wanted(&state, image, arch))
        gt_fingerprint_image(image, arch, want_kernel, &state);
}
