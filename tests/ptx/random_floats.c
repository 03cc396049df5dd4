/* As a compiler writes them: nearly every register is written once, and none is left unused. */
#include "ptx/random_kernel.h"

#include "base/random.h"
#include "base/text.h"
#include "sources/derived.h"

#include <stdlib.h>

enum { MAX_VALUES = 256, RECENT = 5 };

typedef struct writer {
    gt_text out;
    uint64_t random;
    const char *type; /* as in "ftz.f32" */
    unsigned bits, labels;
    bool is_single;
    unsigned count, visible[MAX_VALUES], visible_count;
    bool is_used[MAX_VALUES];
} writer;

#define PUT(w, ...) gt_text_add(&(w)->out, __VA_ARGS__)

static unsigned pick(writer *w, size_t count)
{
    return gt_random_below(&w->random, (uint32_t)count);
}

static unsigned use(writer *w)
{
    unsigned value = w->visible[w->visible_count - 1 - pick(w, RECENT)];
    w->is_used[value] = true;
    return value;
}

static unsigned define(writer *w)
{
    return w->visible[w->visible_count++] = w->count++;
}

/* Those after the first `kept` go into the result, unless something has used them. */
static void forget(writer *w, unsigned kept)
{
    while (w->visible_count > kept) {
        unsigned value = w->visible[--w->visible_count];
        if (w->is_used[value])
            continue;
        PUT(w,
            w->bits == 64 ? "mov.b64 {%%t, %%u}, %%f%u; xor.b32 %%t, %%t, %%u;\n"
                          : "mov.b32 %%t, %%f%u;\n",
            value);
        PUT(w, "mad.lo.s32 %%hash, %%hash, 33, %%t;\n");
    }
}

/* From what a variant may know: an argument, a side of the block, or the count of a loop. */
static void put_approximation(writer *w)
{
    static const char *const names[] = {"rcp", "rsqrt", "sqrt", "sin", "lg2"};
    static const char *const sources[] = {"%n", "%side", "%step"};
    unsigned input = define(w);
    w->is_used[input] = true;
    PUT(w, "cvt.rn.f32.u32 %%f%u, %s;\n", input, sources[pick(w, GT_COUNT(sources))]);
    PUT(w, "%s.approx.ftz.f32 %%f%u, %%f%u;\n", names[pick(w, GT_COUNT(names))], define(w), input);
}

static void put_arithmetic(writer *w)
{
    static const char *const names[] = {"mul", "mul", "mul",        "add",
                                        "add", "sub", "div.approx", "div.full"};
    unsigned kind = pick(w, 16);
    if (kind == 0 && w->is_single) {
        put_approximation(w);
        return;
    }
    unsigned a = use(w);
    if (kind == 1) {
        PUT(w, "neg.%s %%f%u, %%f%u;\n", w->type, define(w), a);
    } else if (kind == 2 && w->is_single) {
        PUT(w, "mul.%s %%f%u, %%f%u, %s;\n", w->type, define(w), a,
            pick(w, 2) ? "0f3F000000" : "%scale");
    } else {
        unsigned b = use(w), choices = GT_COUNT(names) - (w->is_single && kind == 3 ? 0 : 2);
        if (kind == 4)
            PUT(w, "selp.b%u %%f%u, %%f%u, %%f%u, %%p%u;\n", w->bits, define(w), a, b, pick(w, 3));
        else
            PUT(w, "%s.%s %%f%u, %%f%u, %%f%u;\n", names[pick(w, choices)], w->type, define(w), a,
                b);
    }
}

/* A branch or a loop, which adds to one value. Knowing `n` settles two of the three conditions, and
 * the length of the loop. */
static void put_region(writer *w, bool loops)
{
    unsigned label = w->labels++, start = use(w), sum = define(w), kept = w->visible_count;
    PUT(w, "mov.b%u %%f%u, %%f%u;\n", w->bits, sum, start);
    if (loops)
        PUT(w, "and.b32 %%step, %%n, 3; add.u32 %%step, %%step, 1;\n$l%u:\n", label);
    else
        PUT(w, "@%%p%u bra $l%u;\n", pick(w, 3), label);
    for (unsigned left = 1 + pick(w, 4); left > 0; left--)
        put_arithmetic(w);
    PUT(w, "add.%s %%f%u, %%f%u, %%f%u;\n", w->type, sum, sum, use(w));
    forget(w, kept);
    w->is_used[sum] = false;
    if (loops)
        PUT(w,
            "sub.u32 %%step, %%step, 1; setp.ne.u32 %%p3, %%step, 0; @%%p3 bra $l%u;\nmov.u32 "
            "%%step, %%side;\n",
            label);
    else
        PUT(w, "$l%u:\n", label);
}

static void put_start(writer *w)
{
    PUT(w,
        ".version 7.8\n.target sm_70\n.address_size 64\n"
        ".visible .entry k(.param .u64 out, .param .u64 in, .param .align 8 .b8 fields[40],\n"
        "  .param .u32 n, .param .u16 small, .param .u64 large, .param .f32 scale) {\n"
        ".reg .b%u %%f<%d>; .reg .b32 %%t, %%u, %%i, %%n, %%side, %%step, %%hash, %%scale;\n"
        ".reg .b64 %%in, %%a; .reg .pred %%p<4>;\n"
        "ld.param.u64 %%in, [in]; ld.param.u32 %%n, [n]; ld.param.f32 %%scale, [scale];\n"
        "mov.u32 %%t, %%ctaid.x; mov.u32 %%side, %%ntid.x; mov.u32 %%u, %%tid.x;\n"
        "mad.lo.s32 %%i, %%t, %%side, %%u; mov.u32 %%hash, 1; mov.u32 %%step, %%side;\n"
        "setp.lt.u32 %%p0, %%n, 100; setp.gt.u32 %%p1, %%n, 200; setp.lt.u32 %%p2, %%i, 77;\n",
        w->bits, MAX_VALUES);
    for (unsigned i = 0; i < RECENT; i++) {
        PUT(w,
            "mad.lo.u32 %%t, %%i, %u, %u; rem.u32 %%t, %%t, %d; mad.wide.u32 %%a, %%t, 4, %%in;\n"
            "ld.f32 %%t, [%%a];\n",
            2 * i + 1, i, DERIVED_INPUTS);
        PUT(w,
            w->is_single    ? "mov.b32 %%f%u, %%t;\n"
            : w->bits == 64 ? "cvt.f64.f32 %%f%u, %%t;\n"
                            : "{ .reg .b16 h; cvt.rn.f16.f32 h, %%t; mov.b32 %%f%u, {h, h}; }\n",
            define(w));
    }
}

random_kernel make_floating_kernel(uint64_t seed)
{
    static const char *const types[] = {"f32", "ftz.f32", "f64", "f16x2"};
    static char text[1 << 16];
    writer w = {.out = gt_text_in(text, sizeof text),
                .random = seed,
                .type = types[seed % 4],
                .bits = seed % 4 == 2 ? 64 : 32,
                .is_single = seed % 4 < 2};
    put_start(&w);
    for (unsigned left = 8 + pick(&w, 12); left > 0; left--) {
        unsigned kind = pick(&w, 10);
        if (kind < 2)
            put_region(&w, kind);
        else
            put_arithmetic(&w);
    }
    forget(&w, 0);
    PUT(&w,
        "ld.param.u64 %%a, [out]; mad.wide.u32 %%a, %%i, 4, %%a; st.u32 [%%a], %%hash;\nret;\n}\n");
    if (w.out.length >= sizeof text)
        abort();
    return (random_kernel){text, {7, 1, 1}, {seed / 4 % 2 ? 96 : 37, 1, 1}};
}
