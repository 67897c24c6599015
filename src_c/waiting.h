/* How threads watch and change a word of memory that they share. */
#ifndef HMMC_WAITING_H
#define HMMC_WAITING_H

#include <stdint.h>

#ifdef _WIN32
__declspec(dllimport) int __stdcall SwitchToThread(void);
#define sched_yield SwitchToThread
#else
#include <sched.h>
#endif

static inline intptr_t peek(const intptr_t *cell) { return __atomic_load_n(cell, __ATOMIC_ACQUIRE); }

static inline int swap_if(intptr_t *cell, intptr_t expected, intptr_t replacement) {
    return __atomic_compare_exchange_n(cell, &expected, replacement, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

/* One turn of a wait. After a few microseconds it offers the core to others, and after a few hundred it
 * returns 0: time to sleep. */
static inline int spin(int *turns) {
    if (*turns >= 1000) return 0;
    if (++*turns > 200) sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
    return 1;
}

#endif
