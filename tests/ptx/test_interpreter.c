/* The interpreter must notice what it is relied on to notice. */
#include "ptx/interpreter.h"

#include "base/error.h"
#include "support/testing.h"

static ptx_memory *memory;

/* In one block of 64, with memory at %a and the thread's index in %t. */
static const char *fault_of(const char *body, bool overlaps)
{
    static uint64_t address = UINT64_C(1) << 40;
    ptx_program *program = ptx_load(format_text(
        ".version 8.0\n.target sm_90\n.entry k(.param .u64 p) {\n"
        ".reg .b32 %%t, %%x; .reg .b64 %%a; .reg .pred %%p; .shared .u32 cell; .local .u32 own;\n"
        "ld.param.u64 %%a, [p]; mov.u32 %%t, %%tid.x; setp.eq.u32 %%p, %%t, 5; %s }",
        body));
    memory = ptx_memory_create(program);
    ptx_launch launch = {
        "k", {1, 1, 1}, {64, 1, 1}, .args = (void *[]){&address}, .overlaps = overlaps};
    const char *fault = ptx_run(program, &launch, memory).fault;
    ptx_unload(program);
    return fault ? fault : "";
}

TEST(what_a_gpu_would_not_forgive_is_a_fault)
{
    static const char *const cases[][2] = {
        {"ld.global.v2.u32 {%t, %x}, [%a+4];", "misaligned"},
        {"ld.shared.u32 %x, [cell+4];", "out of bounds"},
        {"st.local.u32 [own+4096], 1;", "out of bounds"},
        {"ld.u32 %x, [cell];", "out of bounds"},
        {"ld.const.u32 %x, [%a];", "another space"},
        {"@%p bra L; bar.sync 0; ret; L: bar.sync 0;", "wait elsewhere"},
        {"@%p ret; shfl.sync.idx.b32 %x, %t, 5, 31, -1;", "not there"},
        {"@%p bra.uni L; mov.u32 %x, 1; L:", "divides a warp"},
        {"L: bra L;", "does not end"}};
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        const char *fault = fault_of(cases[i][0], false);
        assert_contains(fault, cases[i][1]);
        ptx_memory_free(memory);
    }
}

LOOP_TEST(an_overlapping_kernel_must_wait_first, 0, 3)
{
    static const char *const cases[][2] = {
        {"ld.global.u32 %x, [%a]; griddepcontrol.wait;",
         "ld.global.u32 does not wait for the kernel before"},
        {"@%p ret; griddepcontrol.wait;",
         "ret ends a thread that has not waited for the kernel before"},
        {"griddepcontrol.wait; ld.global.u32 %x, [%a];", ""}};
    ck_assert_str_eq(fault_of(cases[_i][0], true), cases[_i][1]);
    ptx_memory_free(memory);
}

LOOP_TEST(any_other_access_is_a_difference, 0, 4)
{
    static const char *const cases[][2] = {
        {"ld.u32 %x, [%a]; add.rn.f32 %x, %x, %x; st.u32 [%a+8], %x; ld.u8 %x, [%a+4];", "read"},
        {"ld.u32 %x, [%a]; add.rz.f32 %x, %x, %x; st.u32 [%a+8], %x;", "values"},
        {"ld.u32 %x, [%a]; add.rn.f32 %x, %x, %x; st.u32 [%a+8], %x; st.u8 [%a+99], 0;", "bytes"},
        {"", "fewer"}};
    fault_of("ld.u32 %x, [%a]; add.rn.f32 %x, %x, %x; st.u32 [%a+8], %x;", false);
    ptx_memory *original = memory;
    ck_assert_ptr_null(ptx_memory_difference(original, original));
    fault_of(cases[_i][0], false);
    const char *difference = ptx_memory_difference(original, memory);
    ck_assert_ptr_nonnull(difference);
    assert_contains(difference, cases[_i][1]);
    ptx_memory_free(original);
    ptx_memory_free(memory);
}
