/* Which kernels do the same whatever their data. */
#include "support/testing.h"

#include "ptx/data_flow.h"

/* Each follows a load of %r1 from [%rd1], which is a parameter. */
static const struct {
    const char *instructions;
    bool is_independent;
} cases[] = {
    {"mul.lo.s32 %r2, %r1, 3; st.global.u32 [%rd1], %r2;", true},
    {"setp.lt.s32 %p1, %r1, 0; selp.b32 %r2, 0, %r1, %p1; st.global.u32 [%rd1+4], %r2;", true},
    {"L: mov.u32 %r2, %tid.x; setp.lt.s32 %p1, %r2, 9; @%p1 bra L; bar.sync 0;", true},
    {"atom.global.add.u32 %r2, [%rd1], %r1; st.global.v2.u32 [%rd1], {%r1, %r2};", true},
    {"ld.const.u64 %rd2, [%rd1]; st.global.u32 [%rd2], %r1;", true},

    /* An address. */
    {"cvt.u64.u32 %rd2, %r1; add.s64 %rd3, %rd1, %rd2; st.global.u32 [%rd3], 1;", false},
    {"atom.global.add.u64 %rd2, [%rd1], 1; st.global.u32 [%rd2+4], 1;", false},
    {"ld.global.v2.u64 {%rd2, %rd3}, [%rd1]; ld.global.u32 %r2, [%rd3];", false},
    {"mov.b32 %f1, %r1; cvt.rzi.u64.f32 %rd2, %f1; ld.const.u32 %r2, [%rd2];", false},
    {"st.shared.u32 [0], %r1; ld.shared.u32 %r2, [0]; st.shared.u32 [%r2], 1;", false},
    {"L: st.shared.u32 [%r3], 1; mov.u32 %r3, %r2; mov.u32 %r2, %r1; bra L;", false},
    {"add.cc.u32 %r2, %r1, 1; addc.u32 %r3, 0, 0; st.shared.u32 [%r3], 1;", false},

    /* A branch. */
    {"setp.lt.s32 %p1, %r1, 0; @!%p1 bra L; L:", false},
    {"setp.lt.s32 %p1|%p2, %r1, 0; @%p2 st.global.u32 [%rd1], 1;", false},
    {"shfl.sync.idx.b32 %r2, %r1, 0, 31, -1; setp.eq.u32 %p1, %r2, 0; @%p1 ret;", false},

    /* What is not followed. */
    {"nanosleep.u32 %r1;", false},
    {"suld.b.1d.b32.trap {%r2}, [%rd1, {%r1}];", false},
    {"suld.b.1d.b32.trap {%r2}, [%rd1, {%r3}]; st.shared.u32 [%r2], 1;", false},
    {"call.uni helper, ();", false},
};

LOOP_TEST(data_may_be_computed_with_and_stored_and_nothing_else, 0, GT_COUNT(cases))
{
    const char *text =
        format_text(".version 8.0\n.target sm_90\n.address_size 64\n.func helper() { ret; }\n"
                    ".visible .entry kernel(.param .u64 data) {\n"
                    ".reg .pred %%p<3>; .reg .b32 %%r<4>; .reg .f32 %%f<2>; .reg .b64 %%rd<4>;\n"
                    "ld.param.u64 %%rd1, [data]; ld.global.u32 %%r1, [%%rd1];\n%s\nret;\n}\n",
                    cases[_i].instructions);
    gt_heap heap = {0};
    gt_ptx_module module;
    assert_ok(gt_ptx_read(&heap, gt_span_of(text), &module));
    ck_assert_msg(gt_ptx_is_data_independent(&module, "kernel") == cases[_i].is_independent, "%s",
                  cases[_i].instructions);
    ck_assert(!gt_ptx_is_data_independent(&module, "absent"));
    gt_heap_free(&heap);
}
