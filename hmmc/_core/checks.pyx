"""Validation, compiled because on short sequences it would otherwise outweigh the arithmetic."""

import numpy as np

from hmmc._core.joining import join_lists

cimport numpy as cnp
from libc.math cimport fabs

from hmmc._core.arrays cimport doubles, indices, new_vector
from hmmc._core.vector cimport (
    LANES, choose, hmin, hsum, lane_numbers, less, mask, splat, sum_across, vec, vectors, vmax, vmin,
)

cnp.import_array()

cdef double SUM_TOLERANCE = 1.001e-5  # admits float32, and figures rounded to five places
cdef int PLAIN_COPY = cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST
cdef Py_ssize_t BATCH = 16  # rows


cdef inline quickly_read(values):
    """An array, if it is a plain list of numbers."""
    joined = join_lists([values]) if type(values) is list else None
    return values if joined is None or not cnp.PyArray_ISNUMBER(joined[0]) else joined[0]


cpdef cnp.ndarray as_floats(values, str name):
    """`values` as a C-ordered float64 array, copied only if need be."""
    values = quickly_read(values)
    if cnp.PyArray_CheckExact(values):
        if cnp.PyArray_TYPE(values) == cnp.NPY_DOUBLE and cnp.PyArray_ISCARRAY_RO(values):
            return values
        if cnp.PyArray_ISINTEGER(values) or cnp.PyArray_ISFLOAT(values):
            return cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, PLAIN_COPY)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries, which have no meaning there")
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("Complex data not supported")
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        return np.require(array, np.float64, ["C", "A"])
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers ({error})") from None


cdef cnp.ndarray as_rows(X, Py_ssize_t n_columns):
    cdef cnp.ndarray array = as_floats(X, "X")
    if cnp.PyArray_NDIM(array) != 2:
        raise ValueError(f"X must have shape (n_steps, {n_columns}), but has shape {np.shape(array)}")
    if cnp.PyArray_DIM(array, 1) != n_columns:
        raise ValueError(
            f"X has {cnp.PyArray_DIM(array, 1)} features, but the model is expecting {n_columns} features as "
            "input; give it one row for each step and one column for each feature"
        )
    return array


cdef bint is_distribution(const double* row, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t j, whole = size - size % LANES
    cdef vec sums = splat(0), lows = splat(0)
    for j in range(whole // LANES):
        sums += vectors(row)[j]
        lows = vmin(lows, vectors(row)[j])
    cdef double total = hsum(sums), least = hmin(lows)
    for j in range(whole, size):
        total += row[j]
        least = min(least, row[j])
    return least >= 0 and fabs(total - 1) <= SUM_TOLERANCE


cdef Py_ssize_t count_sound_rows(const double* rows, Py_ssize_t n, Py_ssize_t size) noexcept nogil:
    """How many rows, from the first on, a quick look finds to be distributions. It leaves the last few.

    A row's last vector runs on into the next row, and a batch of rows shares one verdict.
    """
    cdef Py_ssize_t whole = size // LANES, batches = max(0, n - LANES) // BATCH, batch, j, _
    cdef mask is_own = less(lane_numbers(), splat(size % LANES))
    cdef vec sums, lows = splat(0)
    for batch in range(batches):
        for _ in range(BATCH):
            sums = choose(is_own, vectors(rows)[whole], splat(0))
            lows = vmin(lows, sums)
            for j in range(whole):
                sums, lows = sums + vectors(rows)[j], vmin(lows, vectors(rows)[j])
            sums = sum_across(sums) - splat(1)
            lows = choose(less(vmax(sums, -sums), splat(SUM_TOLERANCE)), lows, splat(-1))
            rows += size
        if not hmin(lows) >= 0:
            return batch * BATCH
    return batches * BATCH


def explain_row(row, where):
    if not np.isfinite(row).all():
        return f"{where} holds NaN or infinity; probabilities must be finite"
    if (row < 0).any():
        return f"{where} holds {row.min():g}; probabilities cannot be negative"
    return f"{where} must sum to 1, but sums to {row.sum():.8g}; divide it by its sum"


cpdef cnp.ndarray as_probabilities(values, str name, int ndim, Py_ssize_t n_states=-1):
    """An array whose last axis holds distributions and whose first, if given, has `n_states` entries."""
    cdef cnp.ndarray array = as_floats(values, name)
    if cnp.PyArray_NDIM(array) != ndim or cnp.PyArray_SIZE(array) == 0:
        raise ValueError(f"{name} must be a non-empty {ndim}-D array, but has shape {np.shape(array)}")
    if n_states >= 0 and cnp.PyArray_DIM(array, 0) != n_states:
        raise ValueError(
            f"{name} must have length {n_states}, the number of states, but has shape {np.shape(array)}"
        )
    cdef Py_ssize_t i, size = cnp.PyArray_DIM(array, ndim - 1)
    cdef Py_ssize_t n_rows = cnp.PyArray_SIZE(array) // size
    for i in range(count_sound_rows(doubles(array), n_rows, size), n_rows):
        if not is_distribution(doubles(array) + i * size, size):
            where = name if ndim == 1 else f"row {i} of {name}"
            raise ValueError(explain_row(array.reshape(-1, size)[i], where))
    return array


cdef cnp.ndarray as_whole_numbers(lengths):
    array = np.asarray(lengths)
    if array.ndim == 1 and array.dtype.kind == "f" and (np.abs(array) < 2.0**62).all():
        array = array.astype(np.intp) if (array == np.rint(array)).all() else array
    if array.ndim != 1 or array.dtype.kind not in "iu":
        raise ValueError("lengths must be a flat list of integers, one for each sequence")
    return np.require(array, np.intp, ["C", "A"])


cpdef cnp.ndarray as_bounds(lengths, Py_ssize_t n_steps):
    """Where each sequence begins, and then where the last one ends."""
    cdef cnp.ndarray sizes, bounds
    cdef Py_ssize_t i, size, n_sequences = 1
    cdef const Py_ssize_t* size_of = &n_steps
    if n_steps == 0:
        raise ValueError("there are no observations; pass at least one")
    if lengths is not None:
        lengths = quickly_read(lengths)
        if (
            cnp.PyArray_CheckExact(lengths) and cnp.PyArray_TYPE(lengths) == cnp.NPY_INTP
            and cnp.PyArray_NDIM(lengths) == 1 and cnp.PyArray_ISCARRAY_RO(lengths)
        ):
            sizes = lengths
        else:
            sizes = as_whole_numbers(lengths)
        n_sequences, size_of = cnp.PyArray_SIZE(sizes), indices(sizes)
    bounds = new_vector(n_sequences + 1, cnp.NPY_INTP)
    cdef Py_ssize_t* edge = indices(bounds)
    edge[0] = 0
    for i in range(n_sequences):
        size = size_of[i]
        if size <= 0:
            raise ValueError(f"lengths must be positive, but sequence {i} has length {size}; leave it out")
        if size > n_steps - edge[i]:
            break
        edge[i + 1] = edge[i] + size
    else:
        if edge[n_sequences] == n_steps:
            return bounds
    raise ValueError(f"lengths must sum to the number of observations, {n_steps}, not {sum(sizes.tolist())}")
