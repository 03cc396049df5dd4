/* What the PTX of a kernel says about where it writes. */
#include "support/testing.h"

#include "base/text.h"
#include "ptx/writes.h"

/* Arguments 0 and 1 are pointers, in %a and %b. Argument 2 is a number, in %n. Argument 3 is a
 * number and a pointer. A list that ends in '?' is not complete. */
static const struct {
    const char *instructions, *written;
} cases[] = {
    {"ld.global.u32 %r, [%a]; st.global.u32 [%b+4], %r;", "1+0 "},
    {"cvta.to.global.u64 %x, %a; add.s64 %y, %n, %x; atom.global.add.u32 %r, [%y], 1;", "0+0 "},
    {"ld.global.u64 %x, [%a]; add.s64 %y, %b, %x; red.add.u32 [%y], 1;", "1+0 "},
    {"mov.u64 %x, %a; L: st.u32 [%x], 1; add.s64 %x, %x, %n; @%p bra L;", "0+0 "},
    {"mad.wide.u32 %x, %r, 4, %b; and.b64 %y, %x, -16; sub.s64 %y, %y, %n; st.u32 [%y], 1;",
     "1+0 "},
    {"selp.b64 %x, %a, %b, %p; st.global.u32 [%x], 1;", "0+0 1+0 "},
    {"ld.param.v2.u64 {%x, %y}, [pair]; add.s64 %y, %y, %x; st.global.u32 [%y], 1;", "3+8 "},
    {"mov.u64 %x, total; st.global.u32 [%x+4], 1; ld.global.u32 %r, [table];", "total "},
    {"wmma.store.d.sync.aligned.row.m16n16k16.f32 [%b], {%r, %r}, 16;", "1+0 "},
    {"multimem.st.relaxed.gpu.b32 [%a], %r;", "0+0 "},

    /* Not global memory. */
    {"st.shared.u32 [%r], 1; st.local.u32 [%n], 1; prefetch.global.L2 [%a];", ""},
    {"cvta.shared.u64 %x, tile; add.s64 %x, %x, %n; st.u32 [%x], 1;", ""},
    {"cp.async.ca.shared.global [%r], [%a], 4; call.uni quiet, ();", ""},

    /* A pointer from elsewhere. */
    {"ld.global.u64 %x, [%a]; add.s64 %y, %x, %n; st.global.u32 [%y], 1;", "?"},
    {"ld.global.u64 %x, [%a]; selp.b64 %y, %x, %b, %p; st.global.u32 [%y], 1;", "1+0 ?"},
    {"mov.u64 %x, %a; L: st.u32 [%x], 1; ld.u64 %x, [%x+8]; @%p bra L;", "0+0 ?"},
    {"ld.u64 %x, [%a]; sub.s64 %y, %b, %a; add.s64 %y, %x, %y; st.u32 [%y], 1;", "0+0 1+0 ?"},
    {"ld.u64 %x, [%a]; and.b64 %y, %b, 15; add.s64 %y, %x, %y; st.u32 [%y], 1;", "1+0 ?"},
    {"xor.b64 %x, %a, %n; st.global.u32 [%x], 1;", "0+0 ?"},
    {"st.global.u32 [%n], 1;", "?"},
    {"cp.async.bulk.global.shared::cta.bulk_group [%a], [%r], 16;", "?"},
    {"call.uni elsewhere, ();", "?"},
    {"{ .param .b64 p; st.param.b64 [p], %a; call.uni stores, (p); }", "?"},
    {"sust.b.1d.b32.trap [%n, {%r}], {%r};", "surfaces"},
};

static bool is_pointer(const void *user, size_t parameter, size_t offset)
{
    (void)user;
    return parameter < 2 || offset == 8;
}

LOOP_TEST(each_store_is_traced_to_its_base_or_the_list_is_not_complete, 0, GT_COUNT(cases))
{
    const char *ptx = format_text(
        ".version 8.1\n.target sm_90\n.address_size 64\n"
        ".global .u32 total[2]; .global .u32 table; .shared .u32 tile[8];\n"
        ".extern .func elsewhere(); .func quiet() { ret; }\n"
        ".func stores(.param .b64 to) { .reg .b64 %%x; ld.param.u64 %%x, [to]; st.u32 [%%x], 1; }\n"
        ".entry kernel(.param .u64 a, .param .u64 b, .param .u64 n, .param .align 16 .b8 pair[16])"
        "{ .reg .pred %%p; .reg .b32 %%r; .reg .b64 %%a, %%b, %%n, %%x, %%y;\n"
        "ld.param.u64 %%a, [a]; ld.param.u64 %%b, [b]; ld.param.u64 %%n, [n];\n"
        "mov.u32 %%r, %%tid.x; setp.eq.u32 %%p, %%r, 0;\n%s\nret;\n}\n",
        cases[_i].instructions);
    gt_heap heap = {0};
    gt_ptx_module module;
    gt_writes writes;
    assert_ok(gt_ptx_read(&heap, gt_span_of(ptx), &module));
    gt_ptx_find_writes(&module, "kernel", is_pointer, NULL, &writes);
    gt_text text = gt_text_on(&heap);
    for (const gt_base *base = writes.bases; base < writes.bases + writes.count; base++)
        if (base->variable.size)
            gt_text_add(&text, "%.*s ", (int)base->variable.size, base->variable.data);
        else
            gt_text_add(&text, "%zu+%zu ", base->parameter, base->offset);
    gt_text_add(&text, "%s%s", writes.is_complete ? "" : "?",
                writes.has_surfaces ? "surfaces" : "");
    ck_assert_str_eq(gt_text_whole(&text), cases[_i].written);
    ck_assert_str_eq(gridtune_last_error(), "");
    gt_ptx_find_writes(&module, "absent", is_pointer, NULL, &writes);
    ck_assert(!writes.is_complete);
    gt_heap_free(&heap);
}
