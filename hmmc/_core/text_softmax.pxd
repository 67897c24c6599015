# Softmax regression in which a feature has weights only for the tags that it was seen with, so that
# its cost follows the corpus and not the size of the tag set. A row that has every tag, in order, is
# read as whole vectors.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from hmmc._core.key_table cimport prefetch
from hmmc._core.vector cimport LANES, hmax, hsum, load, splat, store, vec, vexp, vmax


cdef struct Rows:  # a sparse matrix with a column for each tag
    const int64_t* starts
    const int32_t* tags
    double* values


cdef inline void add_scaled(double* target, const double* source, double factor, int size) noexcept nogil:
    cdef int k
    for k in range(size // LANES):
        store(target + k * LANES, load(target + k * LANES) + splat(factor) * load(source + k * LANES))
    for k in range(size - size % LANES, size):
        target[k] += factor * source[k]


cdef inline void predict(
    Rows weights, const int64_t* features, int64_t n_features, double sharpness, int n_tags, double* probs
) noexcept nogil:
    """P(tag | features), raised to the power `sharpness`. `probs` has room for whole vectors."""
    cdef int64_t index, k, first, end, n_vectors = (n_tags + LANES - 1) // LANES
    cdef vec top = splat(-INFINITY), total = splat(0)
    for index in range(n_features):
        prefetch(weights.tags + weights.starts[features[index]])
        prefetch(weights.values + weights.starts[features[index]])
    for k in range(n_vectors * LANES):
        probs[k] = 0 if k < n_tags else -INFINITY
    for index in range(n_features):
        first, end = weights.starts[features[index]], weights.starts[features[index] + 1]
        if end - first == n_tags:
            add_scaled(probs, weights.values + first, 1, n_tags)
        else:
            for k in range(first, end):
                probs[weights.tags[k]] += weights.values[k]
    for k in range(n_vectors):
        top = vmax(top, load(probs + k * LANES))
    top = splat(hmax(top))
    for k in range(n_vectors):
        store(probs + k * LANES, vexp((load(probs + k * LANES) - top) * splat(sharpness)))
        total += load(probs + k * LANES)
    total = splat(1 / hsum(total))
    for k in range(n_vectors):
        store(probs + k * LANES, load(probs + k * LANES) * total)


cdef inline void descend(
    Rows weights,
    const int64_t* features,
    int64_t n_features,
    const double* errors,
    int n_tags,
    double rate,
    double* squares,
) noexcept nogil:
    """One AdaGrad step, with one sum of squared errors for each feature. `errors` is padded with zeros."""
    cdef int64_t index, k, feature
    cdef vec squared = splat(0)
    for k in range((n_tags + LANES - 1) // LANES):
        squared += load(errors + k * LANES) * load(errors + k * LANES)
    cdef double step, square = hsum(squared)
    if square < 1e-3:  # right already
        return
    for index in range(n_features):
        feature = features[index]
        squares[feature] += square
        step = rate / sqrt(squares[feature])
        if weights.starts[feature + 1] - weights.starts[feature] == n_tags:
            add_scaled(weights.values + weights.starts[feature], errors, -step, n_tags)
        else:
            for k in range(weights.starts[feature], weights.starts[feature + 1]):
                weights.values[k] -= step * errors[weights.tags[k]]
