/* The part of src/compile that runs inside other people's programs. */
#include "compile/ptxas.h"
#include "support/testing.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define KERNEL_AT(version)                                                                         \
    ".version " version "\n.target sm_75\n.address_size 64\n"                                      \
    ".visible .entry k(.param .u64 p) {\n.shared .b32 s[10];\n.reg .b64 a; .reg .b32 v;\n"         \
    "ld.param.u64 a, [p]; ld.volatile.shared.b32 v, [s]; st.global.b32 [a], v; ret; }\n"
#define KERNEL KERNEL_AT("7.0")

static gt_heap heap;

/* This suite is linked with --wrap=calloc. */
static int callocs_until_failure = -1;
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *failing_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *failing_calloc(size_t count, size_t size)
{
    bool fails = callocs_until_failure >= 0 && callocs_until_failure-- == 0;
    return fails ? NULL : real_calloc(count, size);
}

static void use_own_tmpdir(void)
{
    ck_assert_int_eq(mkdir(scratch_path("tmp"), 0700), 0);
    setenv("TMPDIR", scratch_path("tmp"), 1);
}

static void assert_nothing_is_left(void)
{
    ck_assert_int_eq(rmdir(scratch_path("tmp")), 0);
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG | __WALL), -1);
}

/* Puts a script first on PATH as the ptxas of CUDA 12.2. */
static void use_script(const char *body)
{
    const char *path = write_scratch(
        "ptxas",
        format_text("#!/bin/sh\n[ $1 = --version ] && exec echo ', release 12.2,'\n%s\n", body));
    ck_assert_int_eq(chmod(path, 0700), 0);
    setenv("PATH", format_text("%s:%s", scratch_path(""), getenv("PATH")), 1);
}

static gt_assembly assemble(gt_ptxas *ptxas, const char *ptx)
{
    gt_assembly assembly = {.ptx = ptx};
    assert_ok(gt_ptxas_assemble(ptxas, &heap, &assembly, 1));
    return assembly;
}

static void reap_children(int signal_number)
{
    (void)signal_number;
    while (waitpid(-1, NULL, WNOHANG) > 0) {
    }
}

LOOP_TEST(each_text_gets_its_own_result_however_the_program_treats_sigchld, 0, 3)
{
    void (*const handlers[])(int) = {SIG_DFL, SIG_IGN, reap_children};
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = handlers[_i]}, NULL);
    use_own_tmpdir();
    gt_ptxas ptxas = {.arch = "sm_80", .options = "-O2 -dlcm=cg  -maxrregcount=40 "};
    gt_assembly all[] = {
        {.ptx = KERNEL, .entry = "k"}, {.ptx = KERNEL "nonsense;"}, {.ptx = KERNEL}};
    assert_ok(gt_ptxas_assemble(&ptxas, &heap, all, GT_COUNT(all)));
    ck_assert_int_eq(ptxas.obstacle, GT_PTXAS_USABLE);
    ck_assert_int_eq(all[0].state, GT_JOB_DONE);
    ck_assert_mem_eq(all[0].cubin, "\177ELF", 4);
    ck_assert_uint_gt(all[0].cubin_size, 1000);
    ck_assert_uint_eq(all[0].usage.static_shared, 40);
    ck_assert_int_eq(all[1].state, GT_JOB_FAILED);
    assert_contains(all[1].log, "nonsense");
    ck_assert_int_eq(all[2].state, GT_JOB_DONE);
    assert_nothing_is_left();
}

TEST(each_obstacle_is_told_apart)
{
    gt_ptxas ptxas = {.arch = "sm_80"};
    ck_assert_int_eq(assemble(&ptxas, KERNEL_AT("99.0")).state, GT_JOB_WAITING);
    ck_assert_int_eq(ptxas.obstacle, GT_PTXAS_TOO_OLD);

    int major = ptxas.version / 1000;
    ptxas = (gt_ptxas){.arch = "sm_80", .driver_version = major * 1000};
    ck_assert_int_eq(assemble(&ptxas, KERNEL).state, GT_JOB_DONE);
    ptxas = (gt_ptxas){.arch = "sm_80", .driver_version = major * 1000 - 910};
    ck_assert_int_eq(assemble(&ptxas, KERNEL).state, GT_JOB_WAITING);
    ck_assert_int_eq(ptxas.obstacle, GT_PTXAS_TOO_NEW);

    ptxas = (gt_ptxas){.arch = "sm_990"};
    ck_assert_int_eq(assemble(&ptxas, KERNEL).state, GT_JOB_WAITING);
    ck_assert_int_eq(ptxas.obstacle, GT_PTXAS_UNKNOWN_ARCH);
    assert_contains(ptxas.reason, "does not know sm_990");

    setenv("PATH", scratch_path(""), 1);
    setenv("CUDA_HOME", scratch_path(""), 1);
    ptxas = (gt_ptxas){.arch = "sm_80"};
    ck_assert_int_eq(assemble(&ptxas, KERNEL).state, GT_JOB_WAITING);
    ck_assert_int_eq(ptxas.obstacle, GT_PTXAS_MISSING);
}

TEST(options_are_passed_dropped_or_refused_by_name)
{
    gt_ptxas_options options;
    assert_ok(gt_ptxas_options_parse(" -v -O2 -m 64 -arch sm_90a --fmad false -lineinfo -uumn",
                                     &options));
    ck_assert_uint_eq(options.count, 3);
    ck_assert_str_eq(options.words[0], "--opt-level=2");
    ck_assert_str_eq(options.words[1], "--fmad=false");
    ck_assert_str_eq(options.words[2], "--generate-line-info");
    static const char *const refused[] = {"-o",   "--options-file=x", "--compile-only", "-g",
                                          "file", "-dlcm=cg,-o",      "-v=1",           "-O",
                                          "-",    "-dlcm=../x"};
    for (size_t i = 0; i < GT_COUNT(refused); i++) {
        gt_ptxas ptxas = {.arch = "sm_80", .options = format_text("-O3 %s", refused[i])};
        assert_status(gt_ptxas_assemble(&ptxas, &heap, NULL, 0), GRIDTUNE_ERROR_INVALID);
        assert_contains(gridtune_last_error(), format_text("'%s'", refused[i]));
    }
}

TEST(the_compiler_inherits_no_preload_and_no_blocked_signal)
{
    use_script("echo \"preload=$LD_PRELOAD.\"; kill -TERM $$; exit 0");
    setenv("LD_PRELOAD", scratch_path("absent.so"), 1);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    signal(SIGTERM, SIG_IGN);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    gt_assembly assembly = assemble(&(gt_ptxas){.arch = "sm_80"}, KERNEL);
    ck_assert_int_eq(assembly.state, GT_JOB_FAILED);
    assert_contains(assembly.log, "preload=.");
}

static int file_exists(void *path)
{
    return access(path, F_OK) == 0;
}

TEST(a_job_is_stopped_by_cancellation_or_its_time_limit)
{
    use_own_tmpdir();
    const char *started = scratch_path("started");
    use_script(format_text(": >'%s'; : >\"$TMPDIR/litter\"; sleep 100", started));
    gt_ptxas ptxas = {.arch = "sm_80", .limits = {.cancel = file_exists, .user = (void *)started}};
    ck_assert_int_eq(assemble(&ptxas, KERNEL).state, GT_JOB_WAITING);
    ck_assert_int_eq(ptxas.obstacle, GT_PTXAS_USABLE);
    ptxas.limits = (gt_job_limits){.limit_ms = 50};
    gt_assembly assembly = assemble(&ptxas, KERNEL);
    ck_assert_int_eq(assembly.state, GT_JOB_FAILED);
    assert_contains(assembly.log, "ptxas was stopped after 0.05 s");
    assert_nothing_is_left();
}

TEST(every_allocation_may_fail)
{
    use_own_tmpdir();
    use_script("echo cubin >\"$5\"");
    for (int allowed = 0;; allowed++) {
        gt_assembly both[] = {{.ptx = KERNEL}, {.ptx = KERNEL}};
        callocs_until_failure = allowed;
        gridtune_status status = gt_ptxas_assemble(&(gt_ptxas){.arch = "sm_80"}, &heap, both, 2);
        bool failed = callocs_until_failure < 0;
        callocs_until_failure = -1;
        assert_status(status, failed ? GRIDTUNE_ERROR_NO_MEMORY : GRIDTUNE_OK);
        if (!failed) {
            ck_assert_int_gt(allowed, 10);
            ck_assert_str_eq(both[1].cubin, "cubin\n");
            break;
        }
    }
    assert_nothing_is_left();
}
