"""Emissions of symbols: a step's likelihoods are one row of the transposed table.

Each row is scaled by a power of two to peak near 1, so that rare symbols neither underflow nor lose
a bit. Sequences shorter than the alphabet get a row for each step instead of one for each symbol.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport M_LN2, frexp, ldexp
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from hmmc._core.arrays cimport doubles, reserve, reserve_bytes
from hmmc._core.chain cimport CHUNK
from hmmc._core.checks cimport as_floats, as_probabilities
from hmmc._core.rows cimport add, copy, fill, largest, scale, take_logs
from hmmc._core.source cimport Source
from hmmc._core.vector cimport LANES

cnp.import_array()

ctypedef fused Symbol:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t


cdef int64_t MISSING_CODE = -0x6D697373696E67  # no mistake in the data would produce it
MISSING = MISSING_CODE


cdef inline bint widen(uint64_t* out, const Symbol* symbols, Py_ssize_t n, uint64_t last) noexcept nogil:
    """Any symbol outside 0..last is read as last + 1. Returns whether all such were MISSING."""
    cdef Py_ssize_t t
    cdef uint64_t symbol, faults = 0
    cdef bint valid = True
    for t in range(n):
        symbol = <uint64_t><int64_t>symbols[t]
        out[t] = symbol
        faults |= symbol | (last - symbol)
    if faults >> 63:
        for t in range(n):
            valid &= out[t] <= last or <int64_t>out[t] == MISSING_CODE
            out[t] = min(out[t], last + 1)
    return valid


cdef inline void look_up(
    double* out, const double* table, const uint64_t* rows, Py_ssize_t n, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        copy(out + t * width, table + rows[t] * width, width)


cdef class Table(Source):
    """`totals` is the expected count of each symbol in each state, (n_states, n_symbols + 1).

    Its last column is for MISSING. Without a `name`, the matrix is any (n_states, n_symbols) likelihoods
    up to 1, and is not checked to hold distributions.
    """

    cdef cnp.ndarray matrix, array
    cdef const char* symbols
    cdef int symbol_size, is_signed
    cdef readonly Py_ssize_t n_symbols
    cdef Py_ssize_t n_rows
    cdef bint by_step
    cdef double* scaled
    cdef int* exponents
    cdef double* logs

    def __cinit__(self, matrix, cnp.ndarray symbols not None, Py_ssize_t n_states, name):
        self.matrix = as_floats(matrix, "matrix") if name is None else as_probabilities(matrix, name, 2, n_states)
        if cnp.PyArray_NDIM(self.matrix) != 2 or cnp.PyArray_DIM(self.matrix, 0) != n_states:
            raise ValueError(f"the table must have {n_states} rows")
        if not cnp.PyArray_ISINTEGER(symbols):
            raise ValueError("symbols must be integers")
        if not cnp.PyArray_ISCARRAY_RO(symbols):
            symbols = np.require(symbols, symbols.dtype.newbyteorder("="), "CA")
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
        row = np.argmax((symbols < 0) & (symbols != MISSING) | (symbols >= self.n_symbols))
        return (
            f"row {row} of X holds the symbol {symbols[row]}, but the model's symbols run from 0 to "
            f"{self.n_symbols - 1}"
            + ("; use NaN or None for a missing one" if symbols[row] < 0 else "; raise n_features")
        )

    cdef void read(self, uint64_t* out, Py_ssize_t time, Py_ssize_t n) noexcept nogil:
        cdef const char* at = self.symbols + time * self.symbol_size
        cdef uint64_t last = self.n_symbols - 1
        cdef bint valid
        if self.symbol_size == 8:
            valid = widen(out, <int64_t*>at, n, last)
        elif self.symbol_size == 4:
            valid = widen(out, <int32_t*>at, n, last) if self.is_signed else widen(out, <uint32_t*>at, n, last)
        elif self.symbol_size == 2:
            valid = widen(out, <int16_t*>at, n, last) if self.is_signed else widen(out, <uint16_t*>at, n, last)
        else:
            valid = widen(out, <int8_t*>at, n, last) if self.is_signed else widen(out, <uint8_t*>at, n, last)
        if not valid:
            self.faulty = True

    cdef double* transpose(self) except NULL:
        cdef double* table = reserve(self.memory, self.n_rows * self.width)
        cdef const double* matrix = doubles(self.matrix)
        cdef Py_ssize_t row, j, n_symbols = self.n_symbols, width = self.width
        cdef uint64_t symbol = 0
        cdef double* out
        for row in range(self.n_rows):
            symbol, out = row, table + row * width
            if self.by_step:
                self.read(&symbol, row, 1)
            fill(out + self.n_states // LANES * LANES, 0, width - self.n_states // LANES * LANES)
            if symbol < <uint64_t>n_symbols:
                for j in range(self.n_states):
                    out[j] = matrix[j * n_symbols + symbol]
            else:
                for j in range(self.n_states):
                    out[j] = 1
        return table

    cdef int prepare(self, bint logs, bint gathering) except -1:
        cdef Py_ssize_t row, width = self.width
        cdef int exponent = 0
        if logs and self.logs == NULL:
            self.logs = self.transpose()
            take_logs(self.logs, self.logs, self.n_rows * width)
        if not logs and self.scaled == NULL:
            self.exponents = <int*>reserve_bytes(self.memory, self.n_rows * sizeof(int))
            self.scaled = self.transpose()
            for row in range(self.n_rows):
                frexp(largest(self.scaled + row * width, width), &exponent)
                exponent = min(0, max(exponent, -1020))
                self.exponents[row] = exponent
                scale(self.scaled + row * width, self.scaled + row * width, ldexp(1, -exponent), width)
        return 0

    cdef inline void fetch(
        self, double* out, const double* table, uint64_t* rows, Py_ssize_t time, Py_ssize_t n
    ) noexcept nogil:
        cdef Py_ssize_t t
        if self.by_step:
            for t in range(n):
                rows[t] = time + t
        else:
            self.read(rows, time, n)
        if self.width == LANES:  # a literal size unrolls
            look_up(out, table, rows, n, LANES)
        else:
            look_up(out, table, rows, n, self.width)

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef uint64_t rows[CHUNK + 1]
        self.fetch(out, self.logs, rows, time, n)

    cdef double scaled_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef uint64_t rows[CHUNK + 1]
        cdef Py_ssize_t t, exponents = 0
        self.fetch(out, self.scaled, rows, time, n)
        for t in range(n):
            exponents += self.exponents[rows[t]]
        return exponents * M_LN2

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef uint64_t symbols[CHUNK + 1]
        cdef Py_ssize_t t, width = self.width
        self.read(symbols, time, n)
        for t in range(n):
            add(statistics + symbols[t] * width, posteriors + t * width, width)
