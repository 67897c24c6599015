/* What the processor can run, and its floating-point mode. */
#ifndef HMMC_CPU_H
#define HMMC_CPU_H

#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

static inline int cpu_has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static inline int cpu_has_avx512(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
}

static inline unsigned float_mode(void) { return _mm_getcsr(); }

/* Read and write denormals as zero on this thread; returns the mode to restore. */
static inline unsigned flush_denormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040);
    return mode;
}

static inline void restore_float_mode(unsigned mode) { _mm_setcsr(mode); }

#else /* Denormals run at full speed on 64-bit Arm, and no result relies on flushing them. */

static inline int cpu_has_avx2(void) { return 0; }
static inline int cpu_has_avx512(void) { return 0; }
static inline unsigned float_mode(void) { return 0; }
static inline unsigned flush_denormals(void) { return 0; }
static inline void restore_float_mode(unsigned mode) { (void)mode; }

#endif

/* Ask for memory that will soon be used. Any address will do, valid or not. */
static inline void prefetch(const void *start, long long offset, long long size) {
    for (long long at = 0; at < size; at += 64) {
        __builtin_prefetch((const void *)((uintptr_t)start + offset + at));
        __asm__ volatile(""); /* or the compiler may drop a loop that does nothing else */
    }
}

/* The next number of a counter that threads share. */
static inline long long take_ticket(long long *counter) {
    return __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

#endif
