#include "derive/proof.h"

#include "binary/machine_code.h"
#include "derive/origin.h"

typedef struct proof {
    gt_derived_kernel *kernel;
    gt_worker *worker;
    gt_heap heap;
    int arch;
    const gt_elf *running;
    gt_elf stages[GT_STAGES];
} proof;

static gridtune_status unproved(const char *reason)
{
    return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "its rounding is unproved: %s; --unproved would try it",
                   reason);
}

/* The driver does it if there is no ptxas, or if the driver has compiled the running code. */
static gridtune_status assemble(proof *state, gt_assembly *all, size_t count)
{
    gt_derived_kernel *kernel = state->kernel;
    bool by_ptxas = state->running->file.size;
    if (by_ptxas)
        GT_TRY(gt_ptxas_assemble(&kernel->ptxas, &state->heap, all, count));
    for (size_t i = 0; i < count; i++) {
        gt_span cubin = {all[i].cubin, all[i].cubin_size};
        if (!by_ptxas || kernel->ptxas.obstacle) {
            gt_span image = gt_image_of_ptx(&state->heap, all[i].ptx, kernel->ptxas.options);
            if (!image.data)
                return gt_no_memory();
            if (gt_worker_compile(state->worker, image, &state->heap, &cubin) != GRIDTUNE_OK)
                return unproved("the driver cannot compile it for a proof");
        } else if (all[i].state == GT_JOB_WAITING) {
            return gt_fail(GRIDTUNE_ERROR_COMPILE, "the proof of its rounding was cut short");
        }
        all[i].cubin = cubin.data;
        all[i].cubin_size = cubin.size;
    }
    return GRIDTUNE_OK;
}

/* A stage that changes nothing is not assembled again. */
static gridtune_status assemble_stages(proof *state)
{
    const char *texts[GT_STAGES];
    gt_assembly all[GT_STAGES];
    size_t count = 0, of_stage[GT_STAGES];
    GT_TRY(gt_write_stages(&state->heap, &state->kernel->occasion, texts));
    for (int stage = 0; stage < GT_STAGES; stage++) {
        if (!stage || strcmp(texts[stage], texts[stage - 1]) != 0)
            all[count++] = (gt_assembly){
                .ptx = texts[stage], .is_relocatable = state->kernel->code.origin.is_relocatable};
        of_stage[stage] = count - 1;
    }
    GT_TRY(assemble(state, all, count));
    for (int stage = 0; stage < GT_STAGES; stage++) {
        const gt_assembly *done = &all[of_stage[stage]];
        if (!gt_elf_open((gt_span){done->cubin, done->cubin_size}, &state->stages[stage]))
            return unproved("its PTX does not assemble");
    }
    return GRIDTUNE_OK;
}

/* Another version of ptxas gives other code, and so does a module with other variables. But it has
 * fused the same pairs if it has as many instructions of each kind. In relocatable code, the
 * kernel's own section says nothing of what it calls. */
static bool is_like_running(const proof *state, const gt_elf *built)
{
    const char *symbol = state->kernel->symbol;
    gt_arithmetic ours, theirs;
    return !state->running->file.size ||
           (!state->kernel->code.origin.is_relocatable &&
            gt_span_equal(gt_machine_code_of(built, symbol),
                          gt_machine_code_of(state->running, symbol))) ||
           (gt_count_arithmetic(built, symbol, state->arch, &ours) &&
            gt_count_arithmetic(state->running, symbol, state->arch, &theirs) &&
            memcmp(&ours, &theirs, sizeof ours) == 0);
}

static bool is_pinned(const proof *state)
{
    return gt_same_machine_code(&state->stages[GT_AS_IT_IS], &state->stages[GT_PINNED],
                                state->arch);
}

/* If hiding inputs leaves more approximate instructions, ptxas has worked some out. */
static bool approximates_alike(const proof *state)
{
    const gt_elf *pinned = &state->stages[GT_PINNED], *hidden = &state->stages[GT_INPUTS_HIDDEN];
    gt_arithmetic before, after;
    return gt_same_machine_code(pinned, hidden, state->arch) ||
           (gt_count_arithmetic(pinned, NULL, state->arch, &before) &&
            gt_count_arithmetic(hidden, NULL, state->arch, &after) &&
            before.counts[GT_APPROXIMATIONS] == after.counts[GT_APPROXIMATIONS]);
}

static gridtune_status prove(proof *state)
{
    GT_TRY(assemble_stages(state));
    if (!is_like_running(state, &state->stages[GT_AS_IT_IS]))
        return unproved("it was built by another ptxas, which gave other arithmetic");
    /* Some of ptxas's options stop all fusing. */
    if (!is_pinned(state)) {
        state->kernel->occasion.is_unfused = true;
        GT_TRY(assemble_stages(state));
    }
    if (!is_pinned(state)) {
        state->kernel->occasion.is_unfused = false;
        return unproved("it is not known which multiplies and adds ptxas has fused");
    }
    return approximates_alike(state)
               ? GRIDTUNE_OK
               : unproved("ptxas may have worked out an approximate instruction");
}

gridtune_status gt_prove_rounding(gt_derived_kernel *kernel, gt_worker *worker)
{
    gridtune_status origin = gt_prove_origin(&kernel->code, &kernel->ptxas);
    if (origin != GRIDTUNE_OK || !kernel->derivable.needs_proof)
        return origin;
    proof state = {kernel, worker, .arch = gt_arch_of(&kernel->device),
                   .running = &kernel->code.cubin};
    gridtune_status status = prove(&state);
    gt_heap_free(&state.heap);
    return status;
}
