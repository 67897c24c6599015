"""Emissions of symbols: a step's likelihoods are one row of the transposed table.

Each row is scaled by a power of two to peak near 1, so that rare symbols neither underflow nor lose
a bit. Sequences shorter than the alphabet get a row for each step instead of one for each symbol.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, M_LN2, NAN, fabs
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from hmmc._core.arrays cimport reserve
from hmmc._core.batches cimport MOST_LANES, log_all
from hmmc._core.chain cimport CHUNK
from hmmc._core.checks cimport as_floats, as_probabilities
from hmmc._core.rows cimport add, copy, fill
from hmmc._core.source cimport Source
from hmmc._core.strips cimport STRIP, pad_strips, write_rows
from hmmc._core.team cimport Team
from hmmc._core.vector cimport LANES, hmin, hsum, prefetch, splat, vec, vectors, vlog, vmax, vmin

cnp.import_array()

cdef int64_t MISSING_CODE = -0x6D697373696E67  # no mistake in the data would produce it
MISSING = MISSING_CODE
cdef Py_ssize_t CACHED_DOUBLES = 1 << 16
cdef double PLAINLY_ONE = 1e-6  # a sum this near passes; any other is left to `as_probabilities`

cdef enum:
    # In a small alphabet a count would often wait on its last addition, so steps take copies in turn.
    WAYS = 8
    FEW_COUNTS = 128

# The transposing of a large matrix, a portion of its columns at a time.
ctypedef struct Transposal:
    void* source
    double* table
    bint logs
    Py_ssize_t portion
    vec* scratch  # for each thread, a strip for each state, and then each state's sum and least entry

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


cdef inline void normalise(vec* strips, int16_t* exponents, Py_ssize_t n, Py_ssize_t n_states) noexcept nogil:
    """Scale each of n lanes by a power of two so that it peaks in [1/2, 1], and note its exponent."""
    cdef vec peaks[STRIP]
    cdef int64_t bits[STRIP * MOST_LANES]
    cdef Py_ssize_t state, v, i
    fill(<double*>peaks, 0, STRIP * LANES)
    for state in range(n_states):
        for v in range(STRIP):
            peaks[v] = vmax(peaks[v], vmin(strips[state * STRIP + v], splat(0.5)))
    memcpy(bits, peaks, sizeof(peaks))
    for i in range(n):
        exponents[i] = (bits[i] >> 52 & 2047) - 1022
    for i in range(STRIP * LANES):
        bits[i] = (2045 - (bits[i] >> 52 & 2047)) << 52
    memcpy(peaks, bits, sizeof(peaks))
    for state in range(n_states):
        for v in range(STRIP):
            strips[state * STRIP + v] *= peaks[v]


cdef inline void screen(vec* sums, const vec* strip) noexcept nogil:
    cdef vec total = sums[0], least = sums[1]
    cdef Py_ssize_t v
    for v in range(STRIP):
        total, least = total + strip[v], vmin(least, strip[v])
    sums[0], sums[1] = total, least


@cython.final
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
    cdef Py_ssize_t apart  # the doubles between copies of the counts, or 0 if there is but one
    cdef double* scaled
    cdef int16_t* exponents
    cdef double* logs
    cdef object unchecked  # the name of a large matrix, which is checked as it is transposed

    def __cinit__(self, matrix, cnp.ndarray symbols not None, Py_ssize_t n_states, name):
        self.matrix = as_floats(matrix, name or "matrix")
        if name is None:
            self.matrix = self.matrix.reshape(n_states, -1)
        elif (
            cnp.PyArray_SIZE(self.matrix) > CACHED_DOUBLES and cnp.PyArray_NDIM(self.matrix) == 2
            and len(self.matrix) == n_states and cnp.PyArray_DIM(self.matrix, 1) <= cnp.PyArray_SIZE(symbols)
        ):
            self.unchecked = name
        else:
            as_probabilities(self.matrix, name, 2, max(n_states, 0))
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
        if self.n_statistics <= FEW_COUNTS:
            self.apart, self.n_statistics = self.n_statistics, WAYS * self.n_statistics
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
        cdef Py_ssize_t size = self.n_rows * self.width, spare = STRIP * self.width * LANES
        cdef double* table = reserve(self.memory, spare + size + self.n_rows // 4 + 1) + spare
        if not logs:
            self.exponents = <int16_t*>(table + size)
        if size > CACHED_DOUBLES:
            self.write_large_table(table, logs)
        else:
            self.write_table(table, logs, 0, self.n_rows, vectors(table - spare), NULL)
        if logs:
            self.logs = table
        else:
            self.scaled = table
        return 0

    cdef int write_large_table(self, double* table, bint logs) except -1:
        cdef Team team = Team() if self.team is None else self.team
        cdef int n_threads = 1 if self.team is None else team.threads_for(self.n_rows * self.width / 2.0)
        cdef Py_ssize_t width = self.width, size = (STRIP + 2) * width, state, seat
        cdef Py_ssize_t portion = (CACHED_DOUBLES // (2 * width * STRIP * LANES) + 1) * STRIP * LANES
        cdef Transposal job = Transposal(
            <void*>self, table, logs, portion, <vec*>reserve(self.memory, n_threads * size * LANES)
        )
        cdef const vec* sums
        cdef double total
        fill(<double*>job.scratch, 0, n_threads * size * LANES)
        team.run(write_portion, &job, (self.n_rows + portion - 1) // portion, n_threads)
        for state in range(self.n_states if self.unchecked is not None else 0):
            total = -1  # the row for MISSING adds 1
            for seat in range(n_threads):
                sums = job.scratch + seat * size + STRIP * width + 2 * state
                total += hsum(sums[0]) if hmin(sums[1]) >= 0 else NAN
            if not fabs(total - 1) < PLAINLY_ONE:
                as_probabilities(self.matrix, self.unchecked, 2, self.n_states)
                break
        return 0

    cdef void write_table(
        self, double* table, bint logs, Py_ssize_t first, Py_ssize_t stop, vec* strips, vec* sums
    ) noexcept nogil:
        """Rows first..stop, a strip at a time. `sums` takes in each state's sum and least entry."""
        cdef Py_ssize_t width = self.width, n_states = self.n_states, n, state
        pad_strips(strips, n_states, width, -INFINITY if logs else 0)
        while first < stop:
            n = min(stop - first, <Py_ssize_t>(STRIP * LANES))
            self.read_columns(strips, first, n)
            for state in range(n_states if sums != NULL else 0):
                screen(sums + 2 * state, strips + state * STRIP)
            if not logs:
                normalise(strips, self.exponents + first, n, n_states)
            elif n > LANES:
                log_all(strips, strips, n_states * STRIP)
            else:
                for state in range(n_states):
                    strips[state * STRIP] = vlog(strips[state * STRIP])
            write_rows(table + first * width, strips, n, width)
            first += n

    cdef inline void read_columns(self, vec* strips, Py_ssize_t first, Py_ssize_t n) noexcept nogil:
        """A strip for each state, of what belongs in n rows of the table. Spare lanes hold 0."""
        cdef Py_ssize_t n_symbols = self.n_symbols, n_states = self.n_states, state, i, symbol
        cdef const double* matrix = <const double*>cnp.PyArray_DATA(self.matrix)
        cdef double* lanes = <double*>strips
        cdef uint64_t spare
        cdef double entry
        if not self.by_step and first + STRIP * LANES <= n_symbols:
            for state in range(n_states):
                prefetch(matrix + state * n_symbols + first, 2 * STRIP * sizeof(vec), STRIP * sizeof(vec))
                copy(lanes + state * STRIP * LANES, matrix + state * n_symbols + first, STRIP * LANES)
            return
        fill(lanes, 0, n_states * STRIP * LANES)
        for i in range(n):
            symbol = first + i
            if self.by_step:
                symbol = self.checked(self.read(&spare, symbol, 1, 0)[0], n_symbols)
            for state in range(n_states):
                entry = matrix[state * n_symbols + symbol] if symbol < n_symbols else 1
                lanes[state * STRIP * LANES + i] = entry

    cdef inline void ask_for(
        self, const double* table, const uint64_t* rows, Py_ssize_t n, Py_ssize_t width
    ) noexcept nogil:
        """Start fetching rows of a table that is too large for the cache."""
        cdef Py_ssize_t t
        for t in range(n if width > LANES and self.n_symbols * width > CACHED_DOUBLES else 0):
            prefetch(table, rows[t] * 8 * width, min(8 * width, 256))

    cdef inline Py_ssize_t copy_rows(
        self, double* out, bint logs, const uint64_t* rows, Py_ssize_t n, Py_ssize_t width
    ) noexcept nogil:
        """Returns the sum of their exponents."""
        cdef const double* table = self.logs if logs else self.scaled
        cdef const int16_t* exponents = self.exponents
        cdef uint64_t row, n_rows = self.n_steps if self.by_step else self.n_symbols
        cdef Py_ssize_t t, total = 0
        if not self.by_step:
            self.ask_for(table, rows, n, width)
        for t in range(n):
            row = self.checked(rows[t], n_rows)
            copy(out + t * width, table + row * width, width)
            total += 0 if logs else exponents[row]
        return total

    cdef inline Py_ssize_t look_up(
        self, double* out, bint logs, Py_ssize_t time, Py_ssize_t n
    ) noexcept nogil:
        cdef uint64_t spare[CHUNK + 1]
        cdef const uint64_t* rows = self.read(spare, time, n, n)
        cdef Py_ssize_t t
        if self.by_step:
            for t in range(n):
                spare[t] = time + t
            rows = spare
        if self.width == LANES:  # a literal size unrolls
            return self.copy_rows(out, logs, rows, n, LANES)
        if self.width == 2 * LANES:
            return self.copy_rows(out, logs, rows, n, 2 * LANES)
        if self.width == 3 * LANES:
            return self.copy_rows(out, logs, rows, n, 3 * LANES)
        return self.copy_rows(out, logs, rows, n, self.width)

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        self.look_up(out, True, time, n)

    cdef double scaled_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        return self.look_up(out, False, time, n) * M_LN2

    cdef inline void tally(
        self, const uint64_t* symbols, Py_ssize_t n, const double* posteriors, double* counts,
        Py_ssize_t width,
    ) noexcept nogil:
        cdef uint64_t n_symbols = self.n_symbols
        cdef Py_ssize_t t, i, apart = self.apart
        self.ask_for(counts, symbols, n, width)
        for t in range(n // WAYS if apart else 0):
            for i in range(WAYS):
                add(
                    counts + i * apart + min(symbols[t * WAYS + i], n_symbols) * width,
                    posteriors + (t * WAYS + i) * width, width,
                )
        for t in range(n - n % WAYS if apart else 0, n):
            add(counts + min(symbols[t], n_symbols) * width, posteriors + t * width, width)

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef uint64_t spare[CHUNK + 1]
        cdef const uint64_t* symbols = self.read(spare, time, n, -n)
        if self.width == LANES:
            self.tally(symbols, n, posteriors, statistics, LANES)
        elif self.width == 2 * LANES:
            self.tally(symbols, n, posteriors, statistics, 2 * LANES)
        elif self.width == 3 * LANES:
            self.tally(symbols, n, posteriors, statistics, 3 * LANES)
        else:
            self.tally(symbols, n, posteriors, statistics, self.width)

    cdef int keep_totals(self, const double* statistics) except -1:
        cdef double counts[FEW_COUNTS]
        cdef Py_ssize_t i
        if not self.apart:
            return self.keep_rows(statistics, self.n_symbols)
        copy(counts, statistics, self.apart)
        for i in range(1, WAYS):
            add(counts, statistics + i * self.apart, self.apart)
        return self.keep_rows(counts, self.n_symbols)


cdef void write_portion(void* context, Py_ssize_t part, int seat) noexcept nogil:
    cdef Transposal* job = <Transposal*>context
    cdef Py_ssize_t width = (<Table>job.source).width, first = part * job.portion
    cdef Py_ssize_t stop = min(first + job.portion, (<Table>job.source).n_rows)
    cdef vec* strips = job.scratch + seat * (STRIP + 2) * width
    (<Table>job.source).write_table(job.table, job.logs, first, stop, strips, strips + STRIP * width)
