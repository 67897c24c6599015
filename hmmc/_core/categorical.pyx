"""Emissions of symbols: a step's likelihoods are one row of the transposed table.

Each row is scaled by a power of two to peak near 1, so that rare symbols neither underflow nor lose
a bit. Sequences shorter than the alphabet get a row for each step instead of one for each symbol.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport M_LN2
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from hmmc._core.arrays cimport doubles, reserve, reserve_bytes
from hmmc._core.chain cimport CHUNK
from hmmc._core.checks cimport as_floats, as_probabilities
from hmmc._core.rows cimport add, copy, largest, scale, take_logs
from hmmc._core.source cimport Source
from hmmc._core.vector cimport LANES, load_strided, prefetch, vectors

cnp.import_array()

cdef int64_t MISSING_CODE = -0x6D697373696E67  # no mistake in the data would produce it
MISSING = MISSING_CODE
cdef Py_ssize_t CACHED_DOUBLES = 1 << 16

ctypedef fused Narrow:
    int8_t
    int16_t
    int32_t
    uint8_t
    uint16_t
    uint32_t


cdef inline uint64_t* widen(uint64_t* out, const Narrow* symbols, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        out[t] = <int64_t>symbols[t]
    return out


cdef inline int normalise(double* row, Py_ssize_t width) noexcept nogil:
    """Scale a row by a power of two so that it peaks in [1/2, 1]. Returns the exponent taken out."""
    cdef double peak = min(largest(row, width), 0.5), factor = 0
    cdef int64_t bits = 0
    memcpy(&bits, &peak, 8)
    cdef int exponent = (bits >> 52 & 2047) - 1022
    bits = <int64_t>(1023 - exponent) << 52
    memcpy(&factor, &bits, 8)
    scale(row, row, factor, width)
    return exponent


cdef class Table(Source):
    """`totals` is the expected count of each symbol in each state, (n_states, n_symbols).

    Without a `name`, the matrix is any likelihoods up to 1, and is not checked to hold distributions.
    """

    cdef readonly Py_ssize_t n_symbols
    cdef cnp.ndarray matrix, array
    cdef const char* symbols
    cdef int symbol_size, is_signed
    cdef bint by_step
    cdef Py_ssize_t n_rows  # of the transposed tables; unless `by_step`, the last is for MISSING
    cdef double* scaled
    cdef int16_t* exponents
    cdef double* logs

    def __cinit__(self, matrix, cnp.ndarray symbols not None, Py_ssize_t n_states, name):
        if name is None:
            self.matrix = as_floats(matrix, "matrix").reshape(n_states, -1)
        else:
            self.matrix = as_probabilities(matrix, name, 2, max(n_states, 0))
        if not cnp.PyArray_ISINTEGER(symbols):
            raise ValueError("symbols must be integers")
        if not cnp.PyArray_ISCARRAY_RO(symbols):
            symbols = np.require(symbols, symbols.dtype.newbyteorder("="), ["C", "A"])
        self.array, self.symbols = symbols, <const char*>cnp.PyArray_DATA(symbols)
        self.symbol_size, self.is_signed = cnp.PyArray_ITEMSIZE(symbols), cnp.PyArray_ISSIGNED(symbols)
        self.set_shape(cnp.PyArray_SIZE(symbols), n_states)
        self.n_symbols = cnp.PyArray_DIM(self.matrix, 1)
        self.by_step = self.n_steps < self.n_symbols
        self.n_rows = self.n_steps if self.by_step else self.n_symbols + 1
        self.n_statistics = (self.n_symbols + 1) * self.width
        self.cost = 0.5 + self.width / 8.0

    def explain_fault(self):
        symbols = self.array.ravel()
        outside = (symbols < 0) | (symbols >= np.int64(self.n_symbols))
        row = np.argmax(outside & (symbols != np.int64(MISSING)))
        return (
            f"row {row} of X holds the symbol {symbols[row]}, but the model's symbols run from 0 to "
            f"{self.n_symbols - 1}"
            + ("; use NaN or None for a missing one" if symbols[row] < 0 else "; raise n_features")
        )

    cdef inline const uint64_t* read(
        self, uint64_t* spare, Py_ssize_t time, Py_ssize_t n, Py_ssize_t ahead
    ) noexcept nogil:
        """Unchecked symbols in 64 bits, where they lie if they already are. Those `ahead` come next."""
        cdef const char* at = self.symbols + time * self.symbol_size
        prefetch(at, ahead * self.symbol_size, n * self.symbol_size if n >= CHUNK else 0)
        if self.symbol_size == 8:
            return <const uint64_t*>at
        if self.symbol_size == 4:
            return widen(spare, <int32_t*>at, n) if self.is_signed else widen(spare, <uint32_t*>at, n)
        if self.symbol_size == 2:
            return widen(spare, <int16_t*>at, n) if self.is_signed else widen(spare, <uint16_t*>at, n)
        return widen(spare, <int8_t*>at, n) if self.is_signed else widen(spare, <uint8_t*>at, n)

    cdef inline uint64_t checked(self, uint64_t symbol, uint64_t n_symbols) noexcept nogil:
        if symbol < n_symbols:
            return symbol
        if <int64_t>symbol != MISSING_CODE or not self.is_signed:
            self.faulty = True
        return n_symbols

    cdef int prepare(self, bint logs, bint gathering) except -1:
        if (self.logs if logs else self.scaled) != NULL:
            return 0
        cdef Py_ssize_t width = self.width, row
        cdef double* table = reserve(self.memory, self.n_rows * width)
        cdef int16_t* exponents = NULL if logs else <int16_t*>reserve_bytes(self.memory, 2 * self.n_rows)
        for row in range(self.n_rows):
            self.transpose(table + row * width, row)
        if logs:
            take_logs(table, table, self.n_rows * width)
            self.logs = table
            return 0
        for row in range(self.n_rows):
            exponents[row] = normalise(table + row * width, width)
        self.scaled, self.exponents = table, exponents
        return 0

    cdef inline void transpose(self, double* out, Py_ssize_t row) noexcept:
        cdef Py_ssize_t n_symbols = self.n_symbols, n_states = self.n_states, whole = n_states // LANES, j
        cdef uint64_t spare
        cdef Py_ssize_t symbol = row
        if self.by_step:
            symbol = self.checked(self.read(&spare, row, 1, 0)[0], n_symbols)
        cdef const double* column = doubles(self.matrix) + symbol
        if symbol == n_symbols:
            whole = 0
        for j in range(whole):
            vectors(out)[j] = load_strided(column + j * LANES * n_symbols, n_symbols)
        for j in range(whole * LANES, self.width):
            out[j] = 0 if j >= n_states else 1 if symbol == n_symbols else column[j * n_symbols]

    cdef inline void ask_for(self, const double* table, const uint64_t* rows, Py_ssize_t n) noexcept nogil:
        """Start fetching rows of a table that is too large for the cache."""
        cdef Py_ssize_t t, size = 8 * self.width
        for t in range(n if self.n_symbols * self.width > CACHED_DOUBLES else 0):
            prefetch(table, rows[t] * size, min(size, 256))

    cdef inline Py_ssize_t look_up(
        self, double* out, bint logs, Py_ssize_t time, Py_ssize_t n, Py_ssize_t width
    ) noexcept nogil:
        """Copy n rows of a table, and return the sum of their exponents."""
        cdef uint64_t spare[CHUNK + 1]
        cdef const uint64_t* symbols = self.read(spare, time, n, n)
        cdef const double* table = self.logs if logs else self.scaled
        cdef const int16_t* exponents = self.exponents
        cdef uint64_t row, n_rows = self.n_steps if self.by_step else self.n_symbols
        cdef Py_ssize_t t, total = 0
        if self.by_step:
            for t in range(n):
                spare[t] = time + t
            symbols = spare
        elif width > LANES:
            self.ask_for(table, symbols, n)
        for t in range(n):
            row = self.checked(symbols[t], n_rows)
            copy(out + t * width, table + row * width, width)
            total += 0 if logs else exponents[row]
        return total

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        if self.width == LANES:  # a literal size unrolls
            self.look_up(out, True, time, n, LANES)
        else:
            self.look_up(out, True, time, n, self.width)

    cdef double scaled_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        if self.width == LANES:
            return self.look_up(out, False, time, n, LANES) * M_LN2
        return self.look_up(out, False, time, n, self.width) * M_LN2

    cdef inline void tally(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* counts, Py_ssize_t width
    ) noexcept nogil:
        cdef uint64_t spare[CHUNK + 1]
        cdef const uint64_t* symbols = self.read(spare, time, n, -n)
        cdef uint64_t n_symbols = self.n_symbols
        cdef Py_ssize_t t
        self.ask_for(counts, symbols, n)
        for t in range(n):
            add(counts + min(symbols[t], n_symbols) * width, posteriors + t * width, width)

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        if self.width == LANES:
            self.tally(time, n, posteriors, statistics, LANES)
        else:
            self.tally(time, n, posteriors, statistics, self.width)

    cdef int keep_totals(self, const double* statistics) except -1:
        return self.keep_rows(statistics, self.n_symbols)
