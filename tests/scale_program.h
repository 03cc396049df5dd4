/* A program that adopts the launch of scripts/scale.h in one line. */
#ifndef GT_TESTS_SCALE_PROGRAM_H
#define GT_TESTS_SCALE_PROGRAM_H

#include "scripts/scale.h"
#include "stand_in/scene.h"

#include <sys/stat.h>
#include <unistd.h>

static struct {
    scene *scene;
    scale_kernel original;
    fake_kernel *kernel;
    unsigned n, factor, *in, *out;
    void *args[4];
    atomic_int handles_given;
} program;

/* Stands in for ptxas, and counts its runs in a file. */
static inline void put_ptxas(const char *command)
{
    const char *path = getenv("PATH");
    chmod(write_scratch("ptxas", format_text("#!/bin/sh\necho >>'%s'\nPATH='%s'\n%s\n",
                                             write_scratch("compiles", ""), path, command)),
          0700);
    setenv("PATH", format_text("%s:%s", scratch_path(""), path), 1);
}

static inline void set_up(bool has_ptxas)
{
    setenv("LD_LIBRARY_PATH", build_path("tests/driver"), 1);
    setenv("STAND_IN_SCRIPT", build_path("tests/scripts/scale.so"), 1);
    put_ptxas(has_ptxas ? "exec ptxas \"$@\"" : "exit 127");
    fake.load = load_scale;
    fake.next_address = (uintptr_t)0x7e9 << 36; /* which the sanitizers leave to the program */
    program.scene = scene_new();
    program.scene->options.log_level = GRIDTUNE_LOG_INFO;
    program.scene->options.budget_ms = 1e4; /* so the first launch tunes */
    program.original = *(const scale_kernel *)load_scale(scale_ptx, "scale");
    program.kernel = &program.original.kernel;
    program.n = SCALE_ITEMS;
    program.factor = SCALE_FACTOR;
    ck_assert(!gt_gpu_allocate(GT_DEVICE_MEMORY, sizeof(int) * SCALE_ITEMS, (void **)&program.in));
    ck_assert(!gt_gpu_allocate(GT_DEVICE_MEMORY, sizeof(int) * SCALE_ITEMS, (void **)&program.out));
    for (unsigned i = 0; i < SCALE_ITEMS; i++) {
        program.in[i] = i + 1;
        program.out[i] = 7;
    }
    void *args[] = {&program.n, &program.factor, &program.in, &program.out};
    memcpy(program.args, args, sizeof args);
    scene_start(program.scene);
}

static inline gridtune_function function_of(const void *host)
{
    program.handles_given++;
    return fake_function(host);
}

static inline const scale_kernel *last_launched(void)
{
    fake_synchronize();
    ck_assert_uint_eq(program.out[5], 6 * program.factor);
    return fake_last_launch.function;
}

static inline bool try_launch(cudaStream_t stream, void **args)
{
    dim3 grid = {(*(unsigned *)args[0] + 255) / 256, 1, 1}, block = {256, 1, 1};
    return gridtune_try_derived(program.scene->tuner, program.kernel, function_of, grid, block,
                                args, 0, stream);
}

/* The variant that ran, or NULL if the original did or the program is left to launch it. */
static inline const scale_kernel *launch_on(cudaStream_t stream)
{
    const scale_kernel *ran = try_launch(stream, program.args) ? last_launched() : NULL;
    return ran && ran->is_variant ? ran : NULL;
}

static inline const scale_kernel *launch(void)
{
    return launch_on(NULL);
}

static inline int logged(const char *part)
{
    int count = 0;
    for (const char *at = program.scene->log; (at = strstr(at, part)); at++)
        count++;
    return count;
}

#endif
