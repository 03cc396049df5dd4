/* Makes the library's clock run faster, for a suite that is linked with --wrap=clock_gettime. */
#ifndef GT_TESTS_FAST_CLOCK_H
#define GT_TESTS_FAST_CLOCK_H

#include <stdatomic.h>
#include <time.h>

/* Unless NULL, it is called at each reading, and gives the seconds that pass before that. */
static int (*seconds_to_skip)(void);

static inline int one_second(void)
{
    return 1;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,misc-definitions-in-headers): the linker's names */
int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    static atomic_long skipped;
    int status = __real_clock_gettime(clock, now);
    skipped += seconds_to_skip ? seconds_to_skip() : 0;
    now->tv_sec += skipped;
    return status;
}
/* NOLINTEND(bugprone-reserved-identifier,misc-definitions-in-headers) */

#endif
