/* A matrix product with few rows, blocked so that its sums stay in registers.
 *
 * `block` is the only statement of the arithmetic. It is always inlined with literal sizes and a
 * literal mode, so the compiler unrolls a version for each without a copy in the source.
 */
#ifndef HMMC_TILE_H
#define HMMC_TILE_H

#include "vector.h"

/* The right operand is read in panels this many vectors wide. Four rows of one fill 12 registers. */
enum { PANEL = 3 };
/* Sums of so many terms are worth sharing among threads; and their matrix outgrows a core's cache. */
enum { LONG_SUM = 160, UNCACHED = 400 };

enum {
    PLAIN,    /* out = initial + left right */
    WEIGHTED, /* out = (initial + left right) * weights; watches the least unweighted entry */
    BOTH,     /* as WEIGHTED, and likewise `second_out` with `second_weights`; watches nothing */
    MAX_PLUS  /* WEIGHTED with max for + and + for *; watches the greatest weight */
};

/* Strides count doubles. Weights and outputs are all laid out alike. */
typedef struct {
    const double *left, *right, *initial, *weights, *second_weights;
    double *out, *second_out;
    ptrdiff_t rows, inner, vectors;
    ptrdiff_t left_row, left_inner, right_inner, right_panel, initial_row, out_row;
} Product;

INLINE vec nothing(int mode) { return splat(mode == MAX_PLUS ? -INFINITY : -0.0); }

INLINE vec combine(int mode, vec a, vec b) {
    if (mode == MAX_PLUS) return vmax(a, b);
    return a + b;
}

/* Of up to four partial sums that lie `apart`. */
INLINE vec combine_all(int mode, const vec *sums, int ways, int apart) {
    vec first = ways > 1 ? combine(mode, sums[0], sums[apart]) : sums[0];
    if (ways <= 2) return first;
    return combine(mode, first, ways > 3 ? combine(mode, sums[2 * apart], sums[3 * apart]) : sums[2 * apart]);
}

INLINE vec add_term(int mode, vec sum, vec x, vec y) {
    if (mode == MAX_PLUS) return vmax(sum, add_beside_max(x, y));
    return sum + x * y;
}

/* Write one vector of results, and return it. `seen` takes in what the mode watches. */
INLINE vec finish(const Product *p, int mode, ptrdiff_t at, vec sum, vec *seen) {
    vec result = sum;
    if (mode == WEIGHTED) *seen = vmin(*seen, sum);
    if (mode == MAX_PLUS) *seen = vmax(*seen, load(p->weights + at));
    if (mode == MAX_PLUS) result += load(p->weights + at);
    if (mode == WEIGHTED || mode == BOTH) result *= load(p->weights + at);
    if (mode == BOTH) store(p->second_out + at, sum * load(p->second_weights + at));
    store(p->out + at, result);
    return result;
}

INLINE void add_terms(const Product *p, int mode, int rows, int vectors, const double *left,
                      const double *right, vec *sums) {
    UNROLLED for (int r = 0; r < rows; r++) {
        vec x = splat(left[r * p->left_row]);
        UNROLLED for (int v = 0; v < vectors; v++) {
            vec y = load(right + v / PANEL * p->right_panel + v % PANEL * LANES);
            sums[r * vectors + v] = add_term(mode, sums[r * vectors + v], x, y);
        }
    }
}

/* `watch` is volatile to keep it in memory: the sums need every register. */
INLINE void block(const Product *p, int mode, int rows, int vectors, ptrdiff_t row, ptrdiff_t panel,
                  volatile vec *watch) {
    const double *left = p->left + row * p->left_row, *right = p->right + panel * p->right_panel;
    const ptrdiff_t column = panel * PANEL * LANES;
    /* Few sums would each wait on their last term, so they deal their terms several ways. Long sums
     * do not: threads share those, and the order of terms must not depend on where a share begins. */
    const int n = rows * vectors, ways = n <= 3 && rows == 1 ? 4 : n <= 4 ? 2 : 1;
    const int split = ways > 1 && p->inner > rows && p->inner < LONG_SUM;
    vec sums[4 * PANEL], seen = {0};

    UNROLLED for (int i = 0; i < n; i++)
        sums[i] = load(p->initial + (row + i / vectors) * p->initial_row + column + i % vectors * LANES);
    UNROLLED for (int i = n; i < n * ways; i++) sums[i] = nothing(mode);
    ptrdiff_t k = 0;
    while (split && k + ways <= p->inner) {
        UNROLLED for (int i = 0; i < ways; i++, k++)
            add_terms(p, mode, rows, vectors, left + k * p->left_inner, right + k * p->right_inner,
                      sums + i * n);
    }
    if (rows == 4 && vectors == PANEL && mode != PLAIN && p->inner >= UNCACHED) {
        /* A panel's blocks each fetch a share of the next panel, or its first would wait for all of it. */
        ptrdiff_t share = 4 * PANEL * sizeof(vec) / p->rows;
        uintptr_t ahead = (uintptr_t)(right + p->right_panel) + row / 4 * p->inner * share;
        for (; k < p->inner; k++, ahead += share) {
            __builtin_prefetch((const void *)ahead, 0, 2);
            add_terms(p, mode, rows, vectors, left + k * p->left_inner, right + k * p->right_inner, sums);
        }
    }
    for (; k < p->inner; k++)
        add_terms(p, mode, rows, vectors, left + k * p->left_inner, right + k * p->right_inner, sums);

    if (mode == WEIGHTED || mode == MAX_PLUS) seen = *watch;
    UNROLLED for (int i = 0; i < n; i++) {
        if (split) sums[i] = combine_all(mode, sums + i, ways, n);
        finish(p, mode, (row + i / vectors) * p->out_row + column + i % vectors * LANES, sums[i], &seen);
    }
    if (mode == WEIGHTED || mode == MAX_PLUS) *watch = seen;
}

INLINE void column_of_blocks(const Product *p, int mode, int rows, int vectors, ptrdiff_t first,
                             ptrdiff_t stop, ptrdiff_t panel, volatile vec *watch) {
    if (mode == MAX_PLUS && rows == 4 && vectors == PANEL) rows = 2; /* its terms need registers too */
    for (ptrdiff_t row = first; row < stop; row += rows) block(p, mode, rows, vectors, row, panel, watch);
}

/* Rows first..stop, `rows` at a time. The fewer they are, the more panels go side by side. */
INLINE void band(const Product *p, int mode, int rows, ptrdiff_t first, ptrdiff_t stop, volatile vec *watch) {
    ptrdiff_t panel = 0, remaining = p->vectors;
    UNROLLED for (int panels = rows == 1 ? 3 : rows == 2 ? 2 : 1; panels > 0; panels--)
        for (; remaining >= panels * PANEL; remaining -= panels * PANEL, panel += panels)
            column_of_blocks(p, mode, rows, panels * PANEL, first, stop, panel, watch);
    if (remaining == 2) column_of_blocks(p, mode, rows, 2, first, stop, panel, watch);
    if (remaining == 1) column_of_blocks(p, mode, rows, 1, first, stop, panel, watch);
}

INLINE void multiply(const Product *p, int mode, volatile vec *watch) {
    ptrdiff_t whole = p->rows & ~(ptrdiff_t)3;
    if (whole) band(p, mode, 4, 0, whole, watch);
    if (p->rows - whole == 1) band(p, mode, 1, whole, whole + 1, watch);
    if (p->rows - whole == 2) band(p, mode, 2, whole, whole + 2, watch);
    if (p->rows - whole == 3) band(p, mode, 3, whole, whole + 3, watch);
}

INLINE void tile_product(Product p) { multiply(&p, PLAIN, NULL); }

INLINE void step_on(Product *p, int mode, ptrdiff_t advance) {
    p->out += advance, p->weights += advance;
    if (mode == BOTH) p->second_out += advance, p->second_weights += advance;
}

/* Rows of one vector can stay in registers from step to step, sparing the wait for memory. */
INLINE void carry(Product p, int mode, int size, int rows, ptrdiff_t steps, ptrdiff_t advance,
                  volatile vec *watch) {
    const int ways = rows > 1 ? 1 : size / 2 + size % 2; /* a lone row sums its terms in a tree */
    vec latest[8], right[8], sums[4], initial = load(p.initial), seen = *watch;
    UNROLLED for (int r = 0; r < rows; r++) latest[r] = load(p.left + r * p.out_row);
    UNROLLED for (int k = 0; k < size; k++)
        right[k] = k < p.inner ? load(p.right + k * p.right_inner) : nothing(mode);
    for (; steps > 0; steps--) {
        step_on(&p, mode, advance);
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int i = 0; i < ways; i++) sums[i] = i ? nothing(mode) : initial;
            UNROLLED for (int k = 0; k < size; k++)
                sums[k % ways] = add_term(mode, sums[k % ways], spread(latest[r], k, size), right[k]);
            latest[r] = finish(&p, mode, r * p.out_row, combine_all(mode, sums, ways, 1), &seen);
        }
    }
    *watch = seen;
}

INLINE double iterate(Product p, int mode, int size, ptrdiff_t steps, ptrdiff_t advance) {
    volatile vec watch = splat(mode == MAX_PLUS ? -INFINITY : INFINITY);
    if (size) p.vectors = 1;
    if (size && size <= 4) p.inner = size;
    p.left_row = p.out_row, p.left_inner = 1, p.initial_row = 0, p.right_inner = PANEL * LANES;
    if (size > 4 || (size && p.rows == 1))
        carry(p, mode, size, 1, steps, advance, &watch);
    else if (size == 2 && p.rows == 8)
        carry(p, mode, size, 8, steps, advance, &watch);
    else
        for (; steps > 0; steps--, p.left += advance) {
            step_on(&p, mode, advance);
            multiply(&p, mode, &watch);
        }
    return mode == MAX_PLUS ? hmax(watch) : hmin(watch);
}

/* Multiply the rows at `left` by a square, packed `right`, `steps` times over. Each result lies
 * `advance` doubles past the last, as do its weights. Returns the value that the mode watches. */
INLINE double tile_recurrence(Product p, int mode, ptrdiff_t steps, ptrdiff_t advance) {
    if (p.vectors == 1) {
        if (p.inner == 2) return iterate(p, mode, 2, steps, advance);
        if (p.inner == 3 && LANES >= 3) return iterate(p, mode, 3, steps, advance);
        if (p.inner == 4 && LANES >= 4) return iterate(p, mode, 4, steps, advance);
        if (p.rows == 1 && p.inner > 4 && LANES == 8) return iterate(p, mode, 8, steps, advance);
    }
    return iterate(p, mode, 0, steps, advance);
}

#endif
