/* The analysis and the rewriter, without a GPU. tests/ptx runs the variants. */
#include "support/testing.h"
#include "support/variants.h"

#include "binary/elf_file.h"
#include "binary/kept_ptx.h"
#include "compile/ptxas.h"
#include "ptx/ir.h"

#include <stdlib.h>

static gt_heap heap;

static const gt_ptx_module *built_module(void)
{
    gt_span image;
    const gt_ptx_module *module;
    image.data = read_file(build_path("tests/derived.fatbin"), &image.size);
    assert_ok(gt_kept_ptx(image, 90, &module));
    return module;
}

static gt_derivable analyze(const gt_ptx_module *module, const char *symbol)
{
    gt_derivable derivable;
    assert_ok(gt_derive_analyze(&heap, module, symbol, &derivable));
    return derivable;
}

/* A kernel `k` with this body, after these declarations. */
static gt_derivable analyze_text(const char *declarations, const char *body)
{
    static gt_ptx_module module;
    const char *text = format_text(".version 8.0\n.target sm_90\n.address_size 64\n%s\n"
                                   ".entry k(.param .u64 p, .param .align 4 .b8 s[8]) {\n"
                                   ".reg .b32 %%r<9>; .reg .b64 %%rd<9>; .reg .pred %%p<3>;\n%s\n}",
                                   declarations, body);
    assert_ok(gt_ptx_read(&heap, gt_span_of(text), &module));
    return analyze(&module, "k");
}

TEST(the_source_takes_another_block_only_if_it_sees_nothing_but_positions)
{
    static const struct {
        const char *body;
        bool takes;
    } cases[] = {
        {"mad.lo.s32 %r4, %r1, %r2, %r3;", true},
        {"mul.lo.s32 %r5, %r2, %r1; add.s32 %r4, %r3, %r5;", true},
        {"mul.wide.u32 %rd2, %r1, %r2; cvt.u64.u32 %rd3, %r3; add.s64 %rd1, %rd2, %rd3;", true},
        {"mov.u32 %r5, %nctaid.x; mul.lo.s32 %r4, %r5, %r2;", true},
        {"mad.lo.s32 %r4, %r1, 256, %r3;", false},
        {"mad.hi.s32 %r4, %r1, %r2, %r3;", false},
        {"mul.lo.s32 %r4, %r1, %r2;", false},
        {"mov.u32 %r4, %r3;", false},
        {"mov.u32 %r5, %tid.y; mad.lo.s32 %r4, %r1, %r2, %r5;", false},
        {"@%p1 mov.u32 %r3, 0; mad.lo.s32 %r4, %r1, %r2, %r3;", false},
        {"mad.lo.s32 %r4, %r1, %r2, %r3; bar.sync 0;", false}};
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        const char *body = format_text("mov.u32 %%r1, %%ctaid.x; mov.u32 %%r2, %%ntid.x; mov.u32 "
                                       "%%r3, %%tid.x; %s st.u32 [%%rd1], %%r4; ret;",
                                       cases[i].body);
        ck_assert_msg(analyze_text("", body).takes_any_block == cases[i].takes, "%s",
                      cases[i].body);
    }
}

TEST(a_trial_runs_all_the_code_unless_a_branch_skips_much_of_it)
{
    const char *much = "";
    for (int i = 0; i < 40; i++)
        much = format_text("%s add.u32 %%r1, %%r1, 1;", much);
    static const struct {
        const char *before, *after;
        bool runs_all;
    } cases[] = {{"@%p1 bra END;", "st.u32 [%rd1], %r1; END: ret;", true},
                 {"@%p1 ret;", "st.u32 [%rd1], %r1;", true},
                 {"AGAIN:", "@%p1 bra AGAIN; @%p2 bra ON; mov.u32 %r1, 0; ON: ret;", true},
                 {"@%p1 bra ON;", "ON: st.u32 [%rd1], %r1; ret;", false},
                 {"st.u32 [%rd1], %r1; @%p1 bra END;", "END: ret;", false},
                 {"st.u32 [%rd1], %r1; @%p1 ret;", "", false},
                 {"@%p1 call f;", "", false},
                 {"@%p1 bra ON; call f; ON:", "", false}};
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        const char *body = format_text("%s%s%s", cases[i].before, much, cases[i].after);
        ck_assert_msg(analyze_text(".func f() { ret; }", body).runs_all == cases[i].runs_all,
                      "case %zu", i);
    }
}

TEST(a_field_that_is_loaded_through_its_struct_s_address_counts_as_a_pointer)
{
    const char *load =
        "ld.param.u64 %rd1, [p]; mov.b64 %rd2, s; add.s64 %rd7, %rd2, 4;"
        "ld.param.u64 %rd3, [%rd7+-4]; add.s64 %rd4, %rd3, %rd1; ld.global.u32 %r1, [%rd4];";
    gt_derivable found = analyze_text("", load);
    ck_assert_uint_eq(found.pointer_count, 2);
    ck_assert(found.pointers[1].parameter == 1 && found.pointers[1].is_read);
    const char *indexed = "add.s64 %rd5, %rd2, %rd1; ld.param.u64 %rd6, [%rd5];";
    ck_assert_uint_eq(analyze_text("", format_text("%s%s", load, indexed)).pointer_count, 0);
}

static const char *class_of(const gt_derivable *derivable)
{
    if (derivable->reshape == GT_RESHAPE_ANY)
        return derivable->loops ? "any_" : "once_";
    if (derivable->reshape == GT_RESHAPE_WARPS)
        return "warps_";
    return derivable->keeps_launch ? "launch_" : derivable->allowed ? "block_" : "none_";
}

/* NULL if there is no such variant of a launch of so many blocks of 64. */
static const test_variant *variant_of(const gt_derivable *derivable, const char *config,
                                      uint32_t blocks)
{
    static uint64_t zeros[8];
    static test_variant variant;
    void *args[] = {zeros, zeros, zeros, zeros, zeros, zeros, zeros};
    gt_occasion occasion =
        occasion_of(derivable, &(gt_launch){{blocks, 1, 1}, {64, 1, 1}, .args = args});
    gt_recipe recipe = gt_recipe_of(config);
    return make_variant(&heap, &occasion, &recipe, &variant) ? &variant : NULL;
}

TEST(each_kernel_allows_what_its_name_says)
{
    const gt_ptx_module *module = built_module();
    size_t kernels = 0;
    for (size_t i = 0; i < module->function_count; i++) {
        if (!module->functions[i].kernel)
            continue;
        gt_span name = module->functions[i].name;
        gt_derivable derivable = analyze(module, gt_span_string(&heap, name));
        ck_assert_msg(gt_span_starts(name, class_of(&derivable)), "%.*s is %s: %s", GT_SPAN(name),
                      class_of(&derivable), derivable.reason);
        ck_assert(derivable.loops == !derivable.reason[0]);
        if (gt_span_starts(name, "launch_waits"))
            assert_contains(derivable.reason, "may wait");
        kernels++;
    }
    ck_assert_uint_gt(kernels, 50);
    assert_contains(analyze(module, "none_indirect_call").reason, "indirect call");
    assert_contains(analyze(module, "none_recursion").reason, "recursive");
    assert_contains(analyze(module, "launch_smid").reason, "%smid");
    assert_contains(analyze(module, "warps_laneid").reason, "%laneid");
    ck_assert(analyze(module, "any_atomic").atomics && !analyze(module, "any_exit").atomics);
}

static const char *const odd_ptx[][3] = {
    {"", "mov.u32 %r1, %tid.x; // bar.sync 0;\n /* %laneid */", "any_"},
    {"", "ld .volatile.global.u32 %r1, [%rd1];", "block_"},
    {"", "L: ld .volatile.global.u32 %r1, [%rd1]; setp.eq.u32 %p1, %r1, 0; @%p1 bra L;", "launch_"},
    /* The poll decides only through a branch of its own. */
    {"",
     "L: atom.global.add.u32 %r1, [%rd1], 0; setp.eq.u32 %p1, %r1, 0; @%p1 bra M; mov.u32 %r2, "
     "1; M: setp.eq.u32 %p2, %r2, 0; @%p2 bra L;",
     "launch_"},
    {"",
     "L: atom.global.add.u32 %r1, [%rd1], 0; setp.eq.u32 %p1, %r1, 0; @%p1 bra M; st.local.u32 "
     "[%rd2], 1; M: ld.local.u32 %r2, [%rd2]; setp.eq.u32 %p2, %r2, 0; @%p2 bra L;",
     "launch_"},
    /* It repeats on success, or without trying. */
    {"",
     "L: mov.u32 %r2, %r1; atom.global.cas.b32 %r1, [%rd1], %r2, 1; setp.ne.u32 %p1, %r1, %r2; "
     "@%p1 bra L;",
     "any_"},
    {"",
     "L: mov.u32 %r2, %r1; atom.global.cas.b32 %r1, [%rd1], %r2, 1; setp.ne.u32 %p1, %r1, %r2; "
     "@!%p1 bra L;",
     "launch_"},
    {"",
     "L: mov.u32 %r2, %r1; atom.global.cas.b32 %r1, [%rd1], %r2, 1; setp.ne.u32 %p1, %r1, %r2; "
     "setp.eq.u32 %p2, %r1, 0; or.pred %p0, %p1, %p2; @%p0 bra L;",
     "launch_"},
    {"",
     "L: mov.u32 %r2, %r1; atom.global.cas.b32 %r1, [%rd1], %r2, 1; setp.ne.u32 %p1, %r1, %r2; "
     "setp.eq.u32 %p2, %r1, 0; and.pred %p0, %p1, %p2; @%p0 bra L;",
     "any_"},
    {"", "L: atom.global.cas.b32 %r1, [%rd1], %r2, 1; setp.ne.u32 %p1, %r1, %r2; @%p1 bra L;",
     "launch_"},
    {"", "isspacep.global %p1, %rd1; isspacep.shared %p2, %rd1;", "any_"},
    {".const .u32 c;",
     "cvta.const.u64 %rd2, c; isspacep.global %p1, %rd2; st.global.u64 [%rd1], %rd2;", "none_"},
    {"", "mov.u16 %r1, %tid.x;", "none_"},
    {"", "mov.v4.u32 {%r1, %r2, %r3, %r4}, %tid;", "none_"},
    {"", "mov.u32 %r9, 1;", "none_"},
    {"", "@%is_explicit_cluster ret;", "block_"},
    {"", "ld.shared::cta.u32 %r1, [%r2];", "block_"},
    {"", "atom.cta.global.add.u32 %r1, [%rd1], 1;", "block_"},
    {"", "red.relaxed.cta.add.u32 [%rd1], 1;", "block_"},
    {"", "membar.cta;", "block_"},
    {"", "fence.acq_rel.cta;", "block_"},
    {"", "st.release.cta.u32 [%rd1], 1;", "block_"},
    {"", "fence.acq_rel.gpu;", "any_"},
    {"", "ld.acquire.gpu.u32 %r1, [%rd1];", "block_"},
    {"", ".reg .b32 %__gt_1; mov.u32 %__gt_1, 1;", "any_"},
    {".global .u32 __gt_1;", "ld.global.u32 %r1, [__gt_1];", "none_"},
    {"", ".global .u32 own; ld.global.u32 %r1, [own];", "none_"},
    {"", "mov.u32 %r1, 1", "none_"},
    {"", "{ mov.u32 %r1, 1 };", "none_"},
    {"", ".loc 1 2 3 { bar.sync 0;\n }", "block_"},
    {"", "mov.b64 %rd1, { %r1; }", "none_"},
    {".const .u32 c;", "mov.u32 %r1, c;", "none_"},
    {".extern .global .u32 g;", "ld.global.u32 %r1, [g];", "none_"},
    {".global .texref t;", "tex.1d.v4.s32.s32 {%r1,%r2,%r3,%r4}, [t, {%r5}];", "none_"},
    {"",
     "L: atom.global.add.u32 %r1, [%rd1], 0; add.cc.u32 %r2, %r1, -1; addc.u32 %r3, 0, 0;"
     "setp.eq.u32 %p1, %r3, 0; @%p1 bra L;",
     "launch_"},
    {"", "L: atom.global.add.u32 %r1, [%rd1], 0; setp.ne.u32 %p1, %r1, 0; @%p1 ret; bra L;",
     "launch_"},
    {".func (.reg .b32 v) f(.reg .b64 a) { atom.global.add.u32 v, [a], 0; ret; }",
     "L: call (%r1), f, (%rd1); setp.eq.u32 %p1, %r1, 0; @%p1 bra L;", "launch_"},
    {"",
     "atom.global.add.u32 %r1, [%rd1], 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra L; trap; L:", "any_"},
};

TEST(odd_ptx_is_left_alone)
{
    for (size_t i = 0; i < GT_COUNT(odd_ptx); i++) {
        gt_derivable derivable = analyze_text(odd_ptx[i][0], odd_ptx[i][1]);
        ck_assert_msg(!strcmp(class_of(&derivable), odd_ptx[i][2]), "%s is %s: %s", odd_ptx[i][1],
                      class_of(&derivable), derivable.reason);
    }
}

TEST(a_plain_load_polls_if_ptxas_is_told_not_to_cache_it)
{
    static const struct {
        const char *options;
        bool polls;
    } cases[] = {{"-O3 -dlcm=cg", true}, {"--def-load-cache cv ", true},
                 {"-flcm cg", true},     {"-dlcm=ca", false},
                 {"-dscm=cg", false},    {"", false}};
    gt_ptx_module module =
        *analyze_text("", "L: ld.global.u32 %r1, [%rd1]; setp.eq.u32 %p1, %r1, 0; @%p1 bra L;")
             .module;
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        module.options = gt_span_of(cases[i].options);
        ck_assert_msg(analyze(&module, "k").keeps_launch == cases[i].polls, "%s", cases[i].options);
    }
}

/* Each kernel gets a few kinds of variant, and together they get them all. */
TEST(ptxas_accepts_the_variants)
{
    static const gt_launch launches[] = {{.grid = {5, 1, 1}, .block = {96, 1, 1}},
                                         {.grid = {3, 2, 2}, .block = {16, 6, 1}}};
    const gt_ptx_module *module = built_module();
    gt_assembly *all = gt_heap_array(&heap, module->function_count * MAX_VARIANTS, sizeof *all);
    test_variant *variants = gt_heap_array(&heap, MAX_VARIANTS, sizeof *variants);
    void *pointer = &heap, *args[DERIVED_PARAMETERS] = {&pointer, &pointer};
    set_scalar_arguments(args);
    size_t count = 0;
    for (unsigned i = 0; i < module->function_count; i++) {
        if (!module->functions[i].kernel)
            continue;
        gt_derivable derivable = analyze(module, gt_span_string(&heap, module->functions[i].name));
        gt_launch launch = launches[i % 2];
        launch.args = args;
        gt_occasion occasion = occasion_of(&derivable, &launch);
        occasion.overlaps = true;
        size_t listed = list_variants(&heap, occasion, i, variants);
        for (size_t v = i % 3; v < listed; v += 3)
            all[count++].ptx = variants[v].ptx.text;
    }
    gt_ptxas ptxas = {.arch = "sm_90", .options = ""};
    assert_ok(gt_ptxas_assemble(&ptxas, &heap, all, count));
    ck_assert_uint_gt(count, 80);
    for (size_t i = 0; i < count; i++)
        ck_assert_msg(all[i].state == GT_JOB_DONE, "%s%.900s", ptxas.reason, all[i].log);
}

static bool can_coarsen(const char *declarations, const char *body)
{
    static const char indices[] = "ld.param.u64 %rd1, [p]; mov.u32 %r1, %ctaid.x;"
                                  "mov.u32 %r2, %tid.x; setp.eq.u32 %p1, %r1, 3;"
                                  "setp.eq.u32 %p2, %r2, 3;";
    gt_derivable derivable = analyze_text(declarations, format_text("%s%s", indices, body));
    return variant_of(&derivable, "code=same_block,constants=1,coarsen_x=2", 8);
}

TEST(coarsening_never_separates_threads_that_wait_for_each_other)
{
    static const struct {
        const char *declarations, *code;
        bool is_allowed;
    } cases[] = {
        {"", "@%p1 ret; bar.sync 0;", true},
        {"", "@%p2 ret; bar.sync 0;", true},
        {"", "@%p1 ret; @%p2 ret; bar.sync 0;", false},
        {"", "and.pred %p1, %p1, %p2; @%p1 ret; bar.sync 0;", false},
        {"", "and.pred %p1, %p1, %p2; @%p1 bra L; st.global.u32 [%rd1], 1; L: bar.sync 0;", true},
        {"", "@%p1 ret; @%p2 ret; bar.warp.sync -1;", false},
        {"", "mov.u32 %r3, %tid.y; setp.eq.u32 %p1, %r1, %r3; @%p1 ret; bar.warp.sync -1;", true},
        {"", "mov.u32 %r3, %tid.y; setp.eq.u32 %p1, %r1, %r3; @%p1 ret; bar.sync 0;", false},
        {"",
         "mov.u32 %r3, 0; @%p2 bra L; mov.u32 %r3, 1; L: setp.eq.u32 %p1, %r1, %r3;"
         "@%p1 ret; bar.sync 0;",
         false},
        {"", "@%p1 ret; @%p2 ret; ld.volatile.shared.u32 %r3, [%r2];", false},
        {"", "L: atom.shared.cas.b32 %r3, [%r2], 0, 1; setp.ne.u32 %p1, %r3, 0; @%p1 bra L;",
         false},
        {"", "L: ld.volatile.shared.u32 %r3, [%r1]; setp.ne.u32 %p1, %r3, 0; @%p1 bra L;", false},
        {"", "L: atom.shared.add.u32 %r3, [%r2], 1; @%p1 bra L;", true},
        {"", "atom.shared.add.u32 %r3, [%r2], 1; setp.ne.u32 %p1, %r3, 0; @%p1 ret;", true},
        {"", "bar.arrive 1, 64;", false},
        {"", "mov.u32 %r3, %dynamic_smem_size;", false},
        {"", "add.cc.u32 %r3, %r1, 1; addc.u32 %r4, 0, 0;", false},
        {"", "{ @%p1 bra L; } L: ret;", true},
        {"", "{ @%p1 exit; }", true},
        {"", "{ .reg .b32 %r<2>; }", true},
        {"", "T: .branchtargets L, M; brx.idx %r1, T; L: ret; M: ret;", false},
        {".func f() { ret; }", "call f;", true},
        {".func f() { bar.sync 0; ret; }", "call f;", false},
        {".func f() { exit; }", "call f;", false},
    };
    for (size_t i = 0; i < GT_COUNT(cases); i++)
        ck_assert_msg(can_coarsen(cases[i].declarations, cases[i].code) == cases[i].is_allowed,
                      "%s", cases[i].code);
}

/* An edit of another kernel gives its name to another string, and leaves the fingerprint alone. */
TEST(a_string_is_copied_and_never_found_by_its_name)
{
    gt_derivable derivable = analyze_text(".global .align 1 .b8 $str$1[3] = {65, 67, 0};",
                                          "mov.u64 %rd1, $str$1; ld.global.u8 %r1, [%rd1];");
    ck_assert_uint_eq(variant_of(&derivable, "code=same_block", 1)->ptx.contract.variable_count, 0);
}

TEST(a_variant_uses_the_programs_variables)
{
    gt_derivable derivable = analyze(built_module(), "any_variables");
    const gt_variant_ptx *ptx = &variant_of(&derivable, "code=same_block", 1)->ptx;
    ck_assert_uint_eq(ptx->contract.variable_count, 5);
    gt_ptx_module written;
    assert_ok(gt_ptx_read(&heap, gt_span_of(ptx->text), &written));
    ck_assert_uint_eq(written.variable_count, 0);
    derivable = analyze(built_module(), "any_math_tables");
    ck_assert_uint_eq(variant_of(&derivable, "code=same_block", 1)->ptx.contract.variable_count, 0);
}

TEST(a_kernel_that_may_wait_keeps_its_launch_in_every_variant)
{
    gt_derivable derivable = analyze(built_module(), "launch_waits_on_volatile");
    void *pointer = &heap, *args[DERIVED_PARAMETERS] = {&pointer, &pointer};
    set_scalar_arguments(args);
    gt_occasion occasion =
        occasion_of(&derivable, &(gt_launch){{999, 1, 1}, {64, 1, 1}, .args = args});
    occasion.overlaps = true;
    test_variant *variants = gt_heap_array(&heap, MAX_VARIANTS, sizeof *variants);
    size_t count = list_variants(&heap, occasion, 0, variants);
    ck_assert_uint_ge(count, 2);
    for (size_t i = 0; i < count; i++) {
        const gt_contract *contract = &variants[i].ptx.contract;
        ck_assert(gt_same_sides(contract->real_block, contract->block) && contract->items[0] == 1);
        ck_assert(!contract->loops && !contract->overlaps && contract->attributes & GT_SAME_LAUNCH);
    }
    ck_assert_ptr_null(variant_of(&derivable, "code=same_block,constants=1,coarsen_x=2", 8));
}

TEST(a_kernel_that_waits_by_itself_for_the_one_before_gets_no_load_that_could_move)
{
    for (int is_read_only = 0; is_read_only < 2; is_read_only++) {
        gt_derivable derivable =
            analyze_text("", format_text("griddepcontrol.wait; ld.global%s.u32 %%r1, [%%rd1];",
                                         is_read_only ? ".nc" : ""));
        ck_assert_uint_eq(variant_of(&derivable, "code=same_block", 1)->ptx.contract.attributes, 0);
        gt_keep_launch(&derivable);
        ck_assert_uint_eq(variant_of(&derivable, "code=same_block", 1)->ptx.contract.attributes,
                          GT_SAME_LAUNCH | (is_read_only ? 0 : GT_OWN_OVERLAP));
    }
}

TEST(constants_are_copied_only_if_no_address_of_theirs_enters_or_leaves)
{
    static const struct {
        const char *code;
        bool may_copy;
    } cases[] = {
        {"ld.const.u32 %r1, [c]; st.global.u32 [%rd1], %r1;", true},
        {"cvta.const.u64 %rd2, c; st.local.u64 [%rd1], %rd2; ld.local.u64 %rd3, [%rd1]; ld.u32 "
         "%r1, [%rd3];",
         true},
        {"cvta.const.u64 %rd2, c; st.global.u64 [%rd1], %rd2;", false},
        {"cvta.const.u64 %rd2, c; st.local.u64 [%rd1], %rd2; ld.local.u64 %rd3, [%rd1]; st.u64 "
         "[%rd4], %rd3;",
         false},
        {"ld.const.u32 %r1, [c]; ld.param.u64 %rd1, [p]; cvta.to.const.u64 %rd2, %rd1;", false}};
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        gt_derivable derivable = analyze_text(".const .u32 c;", cases[i].code);
        const test_variant *copying = variant_of(&derivable, "const_copy=1,code=same_block", 1);
        ck_assert_msg((copying != NULL) == cases[i].may_copy, "%s", cases[i].code);
        ck_assert(!copying ||
                  (copying->ptx.contract.copies_constants && !strstr(copying->ptx.text, ".nc")));
    }
}

TEST(a_texture_can_be_rebuilt_if_its_handle_is_an_argument)
{
    const char *read = "tex.1d.v4.s32.s32 {%r1,%r2,%r3,%r4}, [%rd1, {%r5}];";
    gt_textures found =
        analyze_text(
            "", format_text("mov.u64 %%rd2, s; ld.param.u64 %%rd1, [%%rd2]; %s %s", read, read))
            .textures;
    ck_assert(found.count == 1 && found.handles[0].parameter == 1 && !found.has_others);
    ck_assert(analyze_text("", format_text("ld.global.u64 %%rd1, [%%rd2]; %s", read))
                  .textures.has_others);
    ck_assert(analyze_text("", "ld.param.u64 %rd1, [p]; sust.b.1d.b32.trap [%rd1, {%r1}], {%r2};")
                  .textures.has_others);
}

TEST(only_accesses_that_every_thread_makes_count_as_sure)
{
    gt_derivable found = analyze_text(
        "", "ld.param.u64 %rd1, [p]; ld.param.u64 %rd2, [s]; @%p1 bra END;"
            "ld.global.v2.u32 {%r1, %r2}, [%rd1]; @%p2 bra ON; st.global.u32 [%rd1], %r1;"
            "ON: st.global.u16 [%rd2], %r1; @%p2 bra END; ld.global.u32 %r1, [%rd2]; END: ret;");
    ck_assert_mem_eq(found.pointers[0].sure_bytes, ((uint32_t[]){8, 0}), 2 * sizeof(uint32_t));
    ck_assert_mem_eq(found.pointers[1].sure_bytes, ((uint32_t[]){0, 2}), 2 * sizeof(uint32_t));
}

static uint32_t warp_of(const uint32_t block[3], const uint32_t at[3], uint32_t *lane)
{
    uint32_t rank = (at[2] % block[2] * block[1] + at[1] % block[1]) * block[0] + at[0] % block[0];
    *lane = rank % 32;
    return ((at[2] / block[2] * 256 + at[1] / block[1]) * 256 + at[0] / block[0]) * 64 + rank / 32;
}

/* Neighbours are in one warp after the change exactly if they were before, in the same lanes. */
static bool keeps_warps(const uint32_t before[3], const uint32_t after[3])
{
    for (uint32_t i = 0; i < 96 * 12 * 4 * 3; i++) {
        uint32_t at[3] = {i / 3 % 96, i / 3 / 96 % 12, i / 3 / 96 / 12}, lanes[4];
        uint32_t next[3] = {at[0] + (i % 3 == 0), at[1] + (i % 3 == 1), at[2] + (i % 3 == 2)};
        bool together = warp_of(before, at, &lanes[0]) == warp_of(before, next, &lanes[1]);
        if (together != (warp_of(after, at, &lanes[2]) == warp_of(after, next, &lanes[3])) ||
            lanes[0] != lanes[2])
            return false;
    }
    return true;
}

TEST(an_allowed_block_keeps_every_warp)
{
    static const uint32_t sides[] = {1, 2, 3, 4, 8, 16, 24, 32, 48, 64};
    const gt_derivable warps = {.allowed = true, .reshape = GT_RESHAPE_WARPS};
    size_t others = 0;
    for (size_t a = 0; a < 200; a++) {
        for (size_t b = 0; b < 200; b++) {
            uint32_t before[3] = {sides[a % 10], sides[a / 10 % 5], sides[a / 50]};
            uint32_t after[3] = {sides[b % 10], sides[b / 10 % 5], sides[b / 50]};
            if (a == b || !gt_derive_allows_block(&warps, before, after))
                continue;
            others++;
            ck_assert_msg(keeps_warps(before, after), "blocks %zu and %zu", a, b);
        }
    }
    ck_assert_uint_gt(others, 1000);
}

static bool serves(const test_variant *variant, uint32_t x, uint32_t y, uint32_t threads)
{
    static uint64_t zeros[8];
    return gt_contract_holds(&variant->ptx.contract, (uint32_t[]){x, y, 1},
                             (uint32_t[]){threads, 1, 1}, 0, (void *[]){zeros, zeros});
}

TEST(a_variant_serves_only_what_it_was_built_for)
{
    const uint32_t too_wide = (1 << 25) - 15;
    gt_derivable barrier = analyze_text("", "bar.sync 0;");
    ck_assert_ptr_null(variant_of(&barrier, "code=reshaped", 100));
    gt_derivable plain = analyze_text("", "");
    const test_variant *variant = variant_of(&plain, "code=same_block", 100);
    ck_assert(serves(variant, INT32_MAX, 2, 64) && !serves(variant, 1, 1 << 16, 64));
    variant = variant_of(&plain, "code=reshaped", 100);
    ck_assert(serves(variant, too_wide - 1, 1, 64) && !serves(variant, too_wide, 1, 64));
    ck_assert(!serves(variant, 100, 2, 64) && !serves(variant, 100, 1, 32) &&
              !serves(variant, 0, 1, 64));
    ck_assert(serves(variant_of(&plain, "code=reshaped", too_wide), INT32_MAX, 1, 64));
    variant = variant_of(&plain, "code=reshaped,constants=1", 100);
    ck_assert(serves(variant, 100, 1, 64) && !serves(variant, 99, 1, 64));
}

TEST(a_contract_with_an_unknown_guard_is_refused)
{
    static const char *const texts[] = {"block:64x1x1 aligned:0%16",
                                        "block:64x1",
                                        "block",
                                        "",
                                        "parameter_count:1 constant:1+0:4=5",
                                        "parameter_count:1 constant:0+0:9=5"};
    gt_contract contract;
    for (size_t i = 0; i < GT_COUNT(texts); i++)
        assert_status(gt_contract_read(&heap, texts[i], &contract), GRIDTUNE_ERROR_CACHE);
}

TEST(bad_ptx_gets_its_place_and_its_cause)
{
    static const char *const cases[][2] = {
        {"\n\nmov.u32 %r1, 1", "line 9 of the PTX has a statement that does not end"},
        {"{ .pragma (};", "a statement that does not end"},
        {"bra L;", "a label that is not defined ('L')"},
        {"{ L: } bra L;", "a label that is not defined"},
        {"L: L: ret;", "a label that is defined twice"},
        {"mov.u32 %r1, x;", "a name that nothing declares ('x')"},
        {".reg .b32 x, x;", "a name that is declared twice"},
        {".reg .b32 x .v2, y;", "something unexpected"},
        {"ld.u32 %r1, [%rd1+%rd2];", "an offset that is no integer"},
        {"add.u32 %r1, %r2;", "add.u32 in the PTX has the wrong number of operands"},
        {"add.u32 %r1, %r2, %rd1;", "a register of another width"},
        {"mov.u32 1, %r1;", "a result that is no register"},
        {"@%r1 ret;", "no predicate"},
        {"ld.u32 %r1, %rd1;", "has no address"},
        {"call f, (%r1);", "does not match the function's parameters"}};
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        gt_derivable derivable = analyze_text(".func f() { ret; }", cases[i][0]);
        ck_assert(!derivable.allowed);
        assert_contains(derivable.reason, cases[i][1]);
    }
}

static void print_again(gt_ir *ir, void *text)
{
    gt_ir_parse(ir, ir->module->functions, ir->module->function_count);
    *(const char **)text = gt_ir_print_in_place(ir);
}

TEST(what_is_parsed_and_printed_assembles_to_the_same_code)
{
    gt_ir ir = {.heap = &heap, .module = built_module()};
    gt_assembly both[2] = {{.ptx = gt_span_string(&heap, ir.module->text)}};
    assert_ok(gt_ir_try(&ir, print_again, &both[1].ptx));
    assert_ok(gt_ptxas_assemble(&(gt_ptxas){.arch = "sm_90", .options = ""}, &heap, both, 2));
    gt_elf cubins[2];
    for (int i = 0; i < 2; i++)
        ck_assert(gt_elf_open((gt_span){both[i].cubin, both[i].cubin_size}, &cubins[i]));
    size_t compared = 0;
    for (size_t i = 0; i < cubins[0].section_count; i++) {
        gt_elf_section section = gt_elf_section_at(&cubins[0], i);
        const char *name = gt_span_string(&heap, section.name);
        if (!gt_span_starts(section.name, ".text."))
            continue;
        ck_assert_msg(gt_span_equal(section.bytes, gt_elf_section_named(&cubins[1], name).bytes),
                      "%s differs", name);
        compared++;
    }
    ck_assert_uint_gt(compared, 50);
}
