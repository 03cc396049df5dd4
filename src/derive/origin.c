#include "derive/origin.h"

#include "binary/cubin.h"

#define PATIENCE_MS 5000.0

static gridtune_status refuse(const gt_code *code, const char *trouble, const char *detail)
{
    return gt_fail(GRIDTUNE_ERROR_ILLEGAL, "has PTX only for sm_%d, %s%s", code->origin.other_arch,
                   trouble, detail);
}

static gridtune_status assemble(gt_heap *heap, const gt_code *code, bool is_relocatable,
                                gt_ptxas *ptxas, gt_cubin_symbols *built)
{
    gt_assembly assembly = {.ptx = code->ptx, .is_relocatable = is_relocatable};
    gt_elf cubin;
    GT_TRY(gt_ptxas_assemble(ptxas, heap, &assembly, 1));
    if (ptxas->obstacle)
        return refuse(code, "which cannot be checked: ", ptxas->reason);
    if (assembly.state == GT_JOB_WAITING)
        return gt_fail(GRIDTUNE_ERROR_COMPILE, "the check of its PTX was cut short");
    if (assembly.state != GT_JOB_DONE)
        return refuse(code, "which does not assemble for ", code->target);
    GT_TRY(gt_cubin_open((gt_span){assembly.cubin, assembly.cubin_size}, &cubin));
    return gt_symbols_read(heap, &cubin, built);
}

gridtune_status gt_prove_origin(const gt_code *code, gt_ptxas *ptxas)
{
    if (!code->origin.other_arch)
        return GRIDTUNE_OK;
    gt_heap heap = {0};
    gt_cubin_symbols built;
    gridtune_status status = assemble(&heap, code, code->origin.is_relocatable, ptxas, &built);
    if (status == GRIDTUNE_OK && gt_linked_digest(&built) != code->origin.digest)
        status = refuse(code, "which gives other machine code", "; --unproved would try it");
    gt_heap_free(&heap);
    return status;
}

gridtune_status gt_prove_origin_alone(const gt_code *code)
{
    gt_ptxas ptxas = {
        .arch = code->target, .options = code->ptxas_options, .limits.limit_ms = PATIENCE_MS};
    return gt_prove_origin(code, &ptxas);
}

/* As a whole program, since only a linker adds up the shared memory of relocatable code. */
static gridtune_status compare_figures(gt_heap *heap, const gt_code *code, gt_span symbol,
                                       gt_ptxas *ptxas)
{
    gt_cubin_symbols built, running;
    GT_TRY(assemble(heap, code, false, ptxas, &built));
    GT_TRY(gt_symbols_read(heap, &code->cubin, &running));
    const gt_elf_symbol *ours = gt_function_named(&built, symbol),
                        *theirs = gt_function_named(&running, symbol);
    if (!ours || !theirs)
        return refuse(code, "which lacks the kernel", "");
    gt_figures a = gt_function_figures(&built, ours), b = gt_function_figures(&running, theirs);
    const char *differs = a.parameters != b.parameters       ? "parameters"
                          : a.bounds != b.bounds             ? "launch bounds"
                          : a.shared_bytes != b.shared_bytes ? "shared memory"
                                                             : NULL;
    return differs ? refuse(code, "with other ", differs) : GRIDTUNE_OK;
}

gridtune_status gt_check_origin(const gt_code *code, const char *symbol, gt_ptxas *ptxas)
{
    if (!code->origin.other_arch)
        return GRIDTUNE_OK;
    gt_heap heap = {0};
    gridtune_status status = compare_figures(&heap, code, gt_span_of(symbol), ptxas);
    gt_heap_free(&heap);
    return status;
}
