/* Nothing but multiply-adds, in enough independent chains to keep the widest units full. */
#if defined(__AVX512F__)
enum { LANES = 8 };
#elif defined(__AVX__)
enum { LANES = 4 };
#else
enum { LANES = 2 };
#endif
enum { CHAINS = 12 };

typedef double vec __attribute__((vector_size(8 * LANES)));

/* Returns how many it did. */
double multiply_add(long rounds, double factor, double *result) {
    vec sums[CHAINS];
    for (int i = 0; i < CHAINS; i++) sums[i] = (vec){0} + i * factor;
    for (long round = 0; round < rounds; round++)
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * factor + factor;
    for (int i = 0; i < CHAINS * LANES; i++) *result += sums[i / LANES][i % LANES];
    return (double)rounds * CHAINS * LANES;
}
