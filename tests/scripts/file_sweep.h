/* What the script does with the kernel k<CASE> of tests/test_sweep_file.c. */
#ifndef GT_TESTS_SCRIPTS_FILE_SWEEP_H
#define GT_TESTS_SCRIPTS_FILE_SWEEP_H

enum {
    USUAL,
    FAST,
    WRONG,
    FAULTS,
    HANGS,
    CRASHES,
    UNCOMPILABLE,
    SPOILS, /* every later launch of the process is wrong */
    FLAKY,  /* right only for its first check */
    FAULTS_AT_256,
    INTERRUPTS,
    LONE_OPTIMUM, /* at a block of 736 */
    CLOSE_RACE,   /* appends the launches of each timed span to the file that SPANS names */
    CASES
};

enum { SWEEP_ITEMS = 8192 };

#endif
