/* The pinning of multiplies and adds, against the machine code that the real ptxas makes. */
#include "ptx/random_kernel.h"
#include "support/proved.h"
#include "support/testing.h"

#include "binary/machine_code.h"

static gt_heap heap;

/* The body has the floats a to d, the halves h0 to h3 and the integer n, and x is its result. */
static const char *kernel_with(const char *body)
{
    return format_text(
        ".version 7.8\n.target sm_90\n.address_size 64\n"
        ".visible .entry k(.param .u64 P, .param .u32 N) {\n"
        ".reg .b32 a, b, c, d, m, o, n, x, y; .reg .b16 h<8>; .reg .b64 p; .reg .pred q;\n"
        "ld.param.u64 p, [P]; ld.param.u32 n, [N]; setp.eq.u32 q, n, 3;\n"
        "ld.global.v4.f32 {a, b, c, d}, [p]; ld.global.v4.b16 {h0, h1, h2, h3}, [p+16];\n"
        "%s\nst.global.b32 [p+32], x;\n}",
        body);
}

static gridtune_status prove(const char *ptx, const char *options, gt_derived_kernel *kernel)
{
    return prove_kernel(kernel, ptx, assemble_kernel(&heap, ptx, 90, options), 90, options);
}

static const struct {
    const char *body;
    int fused;
} cases[] = {
    {"mul.f32 m, a, b; add.f32 x, m, c;", 1},
    {"mul.f32 m, a, b; sub.f32 x, c, m;", 1},
    {"mul.f32 m, a, 0f40400000; sub.f32 x, c, m;", 1},
    {"mul.f32 m, a, b; neg.f32 o, m; mov.f32 y, o; add.sat.f32 x, y, c;", 1},
    {"mul.f32 m, a, b; mul.f32 o, c, d; sub.f32 x, o, m;", 1},
    {"mul.f32 m, a, b; add.f32 y, m, c; sub.f32 o, d, m; max.f32 x, y, o;", 2},
    {"mul.f32 m, a, b; mul.f32 o, c, d; add.f32 y, m, c; sub.f32 x, m, o; st.f32 [p], y;", 1},
    {"mul.f32 m, a, b; mov.f32 a, d; add.f32 x, m, a;", 1},
    {"mul.f32 m, a, b; mov.f32 x, c; @q add.f32 x, m, x;", 1},
    {"mul.f32 m, a, b; add.f32 x, m, c; st.f32 [p], m;", 0},
    {"mul.f32 m, a, b; add.f32 x, m, m;", 0},
    {"mul.f32 m, a, b; add.ftz.f32 x, m, c;", 0},
    {"mul.f32 m, a, b; selp.f32 o, m, d, q; add.f32 x, o, c;", 0},
    {"mul.f32 m, a, b; @q ret; bar.sync 0; add.f32 x, m, c;", 0},
    {"mul.f32 m, a, 0f40400000; @q ret; bar.sync 0; add.f32 x, m, c;", 1},
    {"mul.f32 m, a, b; div.rn.f32 c, c, d; add.f32 x, m, c;", 0},
    {"mul.f32 m, a, b; sub.f32 y, c, m; sqrt.rn.f32 o, y; add.f32 x, m, o;", 0},
    {"mul.f32 m, a, 0f40400000; rcp.rn.f32 o, c; add.f32 x, m, o;", 1},
    {"mul.f32 m, a, b; div.u32 o, c, n; add.f32 x, m, o;", 1},
    {"mul.f32 m, a, b; mul.f32 x, m, 0f40000000;", 0},
    {"div.approx.ftz.f32 m, a, b; add.ftz.f32 x, m, c;", 1},
    {"div.approx.f32 m, a, b; add.f32 x, m, c;", 1},
    {"div.full.ftz.f32 m, a, b; sub.ftz.f32 x, c, m;", 1},
    {"div.full.f32 m, a, b; add.f32 x, m, c;", 1},
    {"mul.f16 h4, h0, h1; sub.f16 h5, h2, h4; mov.b32 x, {h5, h3};", 1},
    {"mul.f16x2 m, a, b; add.f16x2 x, m, c;", 1},
    {"mul.bf16x2 m, a, b; add.bf16x2 x, m, c;", 1},
};

static int count_of(const char *text, const char *word)
{
    int count = 0;
    for (; (text = strstr(text, word)); text++)
        count++;
    return count;
}

static const char *stage_of(const gt_derived_kernel *kernel, gt_stage stage)
{
    const char *texts[GT_STAGES];
    assert_ok(gt_write_stages(&heap, &kernel->occasion, texts));
    return texts[stage];
}

LOOP_TEST(what_ptxas_fuses_is_pinned_and_proved, 0, GT_COUNT(cases))
{
    gt_derived_kernel kernel;
    ck_assert_msg(prove(kernel_with(cases[_i].body), "", &kernel) == GRIDTUNE_OK, "%s: %s",
                  cases[_i].body, gridtune_last_error());
    ck_assert(kernel.derivable.needs_proof);
    ck_assert_int_eq(count_of(stage_of(&kernel, GT_PINNED), "fma.rn"), cases[_i].fused);
    gt_derived_kernel_free(&kernel);
}

TEST(options_that_stop_fusing_are_followed)
{
    gt_derived_kernel kernel;
    assert_ok(prove(kernel_with(cases[0].body), "--fmad false", &kernel));
    assert_contains(stage_of(&kernel, GT_PINNED), "add.rn.f32");
    gt_derived_kernel_free(&kernel);
}

/* The factors are two registers, or one and an argument. */
LOOP_TEST(a_minus_may_be_on_either_factor_but_must_be_there, 0, 2)
{
    const char *const signs[] = {"neg.f64 r, r;", "neg.f64 s, s;", ""};
    gt_elf cubins[GT_COUNT(signs)];
    for (size_t i = 0; i < GT_COUNT(signs); i++) {
        const char *body =
            format_text(".reg .b64 r, s, t; ld.global.v2.f64 {r, t}, [p+48]; ld.%s; %s"
                        "fma.rn.f64 t, r, s, t; st.global.f64 [p+64], t; mov.b32 x, 0;",
                        _i ? "param.f64 s, [P]" : "global.f64 s, [p+64]", signs[i]);
        ck_assert(gt_elf_open(assemble_kernel(&heap, kernel_with(body), 90, ""), &cubins[i]));
    }
    ck_assert(gt_same_machine_code(&cubins[0], &cubins[1], 90));
    ck_assert(!gt_same_machine_code(&cubins[1], &cubins[2], 90));
}

TEST(a_kernel_with_no_pair_needs_no_compiler)
{
    gt_derived_kernel kernel;
    const char *ptx =
        kernel_with("add.f32 m, a, b; mul.f32 o, m, c; fma.rn.f32 y, o, o, d; sub.f32 x, y, a;");
    assert_ok(prove_kernel(&kernel, ptx, gt_span_of("no code at all"), 90, ""));
    gt_derived_kernel_free(&kernel);
}

TEST(running_code_that_was_fused_otherwise_is_no_proof)
{
    gt_derived_kernel kernel;
    const char *ptx = kernel_with(cases[0].body);
    assert_status(
        prove_kernel(&kernel, ptx, assemble_kernel(&heap, ptx, 90, "--fmad false"), 90, ""),
        GRIDTUNE_ERROR_ILLEGAL);
    assert_contains(gridtune_last_error(), "--unproved");
    gt_derived_kernel_free(&kernel);

    /* Other code with the same arithmetic is. */
    assert_ok(prove_kernel(
        &kernel, ptx,
        assemble_kernel(&heap, kernel_with("mul.f32 m, a, b; add.f32 x, m, c; st.u32 [p], n;"), 90,
                        ""),
        90, ""));
    gt_derived_kernel_free(&kernel);
}

/* ptxas fuses the last multiply of a reciprocal too, which PTX cannot say. */
TEST(a_wrong_guess_is_no_proof)
{
    gt_derived_kernel kernel;
    assert_status(prove(kernel_with("rcp.approx.f32 m, a; add.f32 x, m, c;"), "", &kernel),
                  GRIDTUNE_ERROR_ILLEGAL);
    gt_derived_kernel_free(&kernel);
}

TEST(an_approximation_that_ptxas_has_worked_out_in_the_original_is_no_proof)
{
    gt_derived_kernel kernel;
    assert_status(
        prove(kernel_with(
                  "mov.u32 o, 1; mov.f32 x, a; L: cvt.rn.f32.u32 m, o; rsqrt.approx.ftz.f32 y, m;"
                  "add.rn.f32 x, x, y; add.u32 o, o, 1; setp.lt.u32 q, o, 4; @q bra L;"),
              "", &kernel),
        GRIDTUNE_ERROR_ILLEGAL);
    assert_contains(gridtune_last_error(), "approximate");
    gt_derived_kernel_free(&kernel);
}

static gt_arithmetic arithmetic_of(const char *ptx)
{
    gt_elf cubin;
    gt_arithmetic found;
    ck_assert(gt_elf_open(assemble_kernel(&heap, ptx, 90, ""), &cubin));
    ck_assert(gt_count_arithmetic(&cubin, "k", 90, &found));
    return found;
}

/* With n as 3, each of these would let ptxas fuse a pair, part one, or work out an approximation.
 */
static const char *const tempting[] = {
    "mul.f32 m, a, b; selp.f32 o, m, d, q; add.f32 y, o, c; mov.f32 x, y;",
    "mul.f32 m, a, b; add.f32 x, m, c; @!q st.f32 [p], m;",
    "mul.f32 m, a, b; @!q ret; add.f32 x, m, c;",
    ("mul.f32 m, a, b; st.global.f32 [p+32], m; @q bra L; bar.sync 0; L: ld.global.f32 o, [p+32]; "
     "add.f32 x, o, c;"),
    "cvt.rn.f32.u32 m, n; rsqrt.approx.ftz.f32 x, m; @!q trap;",
    "cvt.rn.f32.u32 m, n; div.approx.ftz.f32 x, a, m; @!q trap;",
    "mov.u32 o, %ntid.x; cvt.rn.f32.u32 m, o; sin.approx.ftz.f32 x, m;",
    "mov.u32 o, %nctaid.x; cvt.rn.f32.u32 m, o; lg2.approx.ftz.f32 x, m;",
    "selp.f32 m, 0f40400000, a, q; ex2.approx.ftz.f32 x, m;",
    "mov.f32 m, a; @!q bra L; mov.f32 m, 0f40400000; L: rcp.approx.ftz.f32 x, m;",
    "rcp.approx.ftz.f32 o, a; selp.f32 m, o, b, q; rcp.approx.ftz.f32 x, m;",
    "add.u32 o, n, 127; shl.b32 m, o, 23; sqrt.approx.ftz.f32 x, m; @!q trap;",
};

LOOP_TEST(what_is_compiled_in_leaves_the_arithmetic_as_it_was, 0, GT_COUNT(tempting))
{
    gt_derived_kernel kernel;
    const char *ptx = kernel_with(tempting[_i]);
    assert_ok(prove(ptx, "", &kernel));
    uint64_t address = UINT64_C(1) << 40, n = 3;
    kernel.occasion.args = (void *[]){&address, &n};
    gt_recipe recipe = gt_recipe_of("code=same_block,constants=1");
    gt_variant_ptx variant;
    assert_ok(gt_write_variant(&heap, &kernel.occasion, &recipe, &variant));
    gt_arithmetic before = arithmetic_of(ptx), after = arithmetic_of(variant.text);
    ck_assert_msg(memcmp(&before, &after, sizeof before) == 0, "%s", tempting[_i]);
    gt_derived_kernel_free(&kernel);
}

TEST(most_random_kernels_are_proved)
{
    enum { SEEDS = 40 };
    int proved = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        gt_derived_kernel kernel;
        gridtune_status status = prove(make_floating_kernel(seed).ptx, "", &kernel);
        ck_assert(status == GRIDTUNE_OK || status == GRIDTUNE_ERROR_ILLEGAL);
        proved += status == GRIDTUNE_OK;
        gt_derived_kernel_free(&kernel);
    }
    ck_assert_int_ge(proved, SEEDS * 3 / 4);
}
