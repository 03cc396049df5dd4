#include "support/proved.h"

#include "derive/proof.h"
#include "derive/tune.h"
#include "support/testing.h"
#include "support/variants.h"

static gt_ptxas ptxas_for(int arch, const char *options)
{
    return (gt_ptxas){.arch = format_text("sm_%d", arch), .options = options};
}

gt_span assemble_kernel(gt_heap *heap, const char *ptx, int arch, const char *options)
{
    gt_ptxas ptxas = ptxas_for(arch, options);
    gt_assembly assembly = {.ptx = ptx};
    assert_ok(gt_ptxas_assemble(&ptxas, heap, &assembly, 1));
    ck_assert_msg(assembly.state == GT_JOB_DONE, "%s%.900s", ptxas.reason, assembly.log);
    return (gt_span){assembly.cubin, assembly.cubin_size};
}

gridtune_status prove_kernel(gt_derived_kernel *kernel, const char *ptx, gt_span running, int arch,
                             const char *options)
{
    *kernel = (gt_derived_kernel){.symbol = "k",
                                  .code = {.image = running, .ptx = ptx, .ptxas_options = options},
                                  .device = {.major = arch / 10, .minor = arch % 10},
                                  .ptxas = ptxas_for(arch, options)};
    gt_elf_open(running, &kernel->code.cubin);
    assert_ok(gt_derivable_of(&kernel->heap, &kernel->code, "k", &kernel->derivable));
    kernel->occasion =
        occasion_of(&kernel->derivable, &(gt_launch){.grid = {7, 1, 1}, .block = {96, 1, 1}});
    return gt_prove_rounding(kernel, NULL);
}
