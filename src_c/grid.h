/* Blocks of 32 doubles chosen by the bits of one word. */
#ifndef HMMC_GRID_H
#define HMMC_GRID_H

#include "exponents.h"
#include "vector.h"

#define BLOCK 32
#define VECTORS (BLOCK / LANES)

/* `pick` and `load_where` give vector `index` of a block, in which bit j of `cells` stands for cell j. */
#if defined(NATIVE) && LANES == 8

INLINE vec pick(uint32_t cells, int index, vec yes, vec no) {
    return _mm512_mask_blend_pd(cells >> 8 * index, no, yes);
}

#elif defined(NATIVE) && LANES == 4

/* Each lane's bit, moved to its sign. */
INLINE __m256i signs(uint32_t cells, int index) {
    __m256i staggered = _mm256_sllv_epi64(_mm256_set1_epi32(cells), _mm256_set_epi64x(0, 1, 2, 3));
    return _mm256_slli_epi64(staggered, 28 - 4 * index);
}

INLINE vec pick(uint32_t cells, int index, vec yes, vec no) {
    return _mm256_blendv_pd(no, yes, (__m256d)signs(cells, index));
}

#else

INLINE vec pick(uint32_t cells, int index, vec yes, vec no) {
    static const int64_t pairs[4][2] = {{0, 0}, {-1, 0}, {0, -1}, {-1, -1}};
    mask where;
    UNROLLED for (int i = 0; i < LANES; i += 2)
        __builtin_memcpy((char *)&where + 8 * i, pairs[cells >> (LANES * index + i) & 3], 16);
    return choose(where, yes, no);
}

#endif

INLINE vec load_where(uint32_t cells, int index, const double *block) {
#if defined(NATIVE) && LANES == 4
    return _mm256_maskload_pd(block + LANES * index, signs(cells, index));
#else
    return pick(cells, index, load(block + LANES * index), splat(0));
#endif
}

INLINE vec look_up(const double *table, const uint8_t *codes) {
    vec found;
    UNROLLED for (int i = 0; i < LANES; i++) found[i] = table[codes[i]];
    return found;
}

/* The same for codes of four bits, the low half of a byte first. The table has 16 entries, and then a pair of
 * them for each byte, which takes half the loads where the 16 do not fit in registers. */
INLINE vec look_up_nibbles(const double *table, const uint8_t *codes) {
    const double *pairs = table + 16;
#if defined(NATIVE) && LANES == 8
    int32_t word;
    __builtin_memcpy(&word, codes, 4);
    __m512i places = _mm512_srlv_epi64(_mm512_set1_epi32(word), (__m512i)(4 * lane_indices()));
    return _mm512_permutex2var_pd(load(table), places, load(table + 8));
#elif defined(NATIVE) && LANES == 4
    return _mm256_set_m128d(_mm_loadu_pd(pairs + 2 * codes[1]), _mm_loadu_pd(pairs + 2 * codes[0]));
#else
    vec found;
    UNROLLED for (int i = 0; i < LANES; i++) found[i] = pairs[2 * codes[i / 2] + i % 2];
    return found;
#endif
}

/* Ask for the block that a pass will reach some hundreds of nanoseconds from now. */
INLINE void prefetch_ahead(const double *block) {
    uintptr_t ahead = (uintptr_t)block + 12 * BLOCK * sizeof(double); /* which may be past the array's end */
    UNROLLED for (int i = 0; i < BLOCK; i += 8) __builtin_prefetch((const void *)(ahead + i * sizeof(double)));
}

/* A store to an aligned address that does not first read its cache line; `finish_streaming` publishes it. */
#if defined(NATIVE) && defined(__x86_64__)
INLINE void store_streaming(double *to, vec x) { NATIVE(stream)(to, x); }
INLINE void finish_streaming(void) { _mm_sfence(); }
#else
INLINE void store_streaming(double *to, vec x) { store(to, x); }
INLINE void finish_streaming(void) {}
#endif

#endif
