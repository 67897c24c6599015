/* Keeping a helper thread off its caller's core.
 *
 * Linux often wakes a thread on the core that woke it, and may leave the two there while others idle.
 */
#ifndef HMMC_PLACING_H
#define HMMC_PLACING_H

#include <stdint.h>

#ifdef __linux__
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline intptr_t own_thread(void) { return syscall(SYS_gettid); }

/* Let `thread` run wherever this one may, except here. `avoided` remembers that core, to spare the call. */
static inline void keep_away(intptr_t thread, int *avoided) {
    int here = sched_getcpu();
    cpu_set_t cores;
    if (!thread || here < 0 || here == *avoided || sched_getaffinity(0, sizeof cores, &cores)) return;
    CPU_CLR(here, &cores);
    if (CPU_COUNT(&cores) && !sched_setaffinity(thread, sizeof cores, &cores)) *avoided = here;
}
#else
static inline intptr_t own_thread(void) { return 0; }
static inline void keep_away(intptr_t thread, int *avoided) {}
#endif

#endif
