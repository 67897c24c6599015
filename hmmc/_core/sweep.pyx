"""The walk that every recursion shares: a tile of pieces goes forward, then back, a chunk at a time.

The way back needs the beliefs of the way forward. A ring holds the latest chunks; a piece longer
than the ring keeps one checkpoint a lap and recomputes the lap from it, so memory stays bounded.
Subclasses give the arithmetic of one chunk.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs
from libc.time cimport CLOCKS_PER_SEC, clock

from hmmc._core.arrays cimport reserve
from hmmc._core.chain cimport CHUNK, Chain
from hmmc._core.rows cimport add, copy, fill, unpad_rows
from hmmc._core.source cimport Source
from hmmc._core.vector cimport prefetch

cnp.import_array()

cdef Py_ssize_t RING_DOUBLES = 1 << 22  # 32 MB a thread
cdef Py_ssize_t PREFETCH_BYTES = 2048
# The clock is read by estimated work, and signals are checked by the clock, since estimates can be far out.
cdef double CLOCK_NANOSECONDS = 2e5
cdef double POLL_SECONDS = 0.02


cdef inline Py_ssize_t count_chunks(Py_ssize_t steps) noexcept nogil:
    return max(1, (steps + CHUNK - 1) // CHUNK)


cdef class Sweep:
    cdef int bind(self, Chain chain, Source source, bint in_logs, bint goes_back, bint gathering) except -1:
        """Call this once the chain is prepared."""
        source.prepare(in_logs, gathering)
        self.chain, self.source, self.in_logs, self.goes_back = chain, source, in_logs, goes_back
        self.n_states, self.width, self.stride = chain.n_states, chain.width, (CHUNK + 1) * chain.width
        self.cost = chain.cost * (1 + goes_back + gathering) + source.cost * (1 + gathering)
        # A chunk is the longest wait for Ctrl-C.
        self.most_rows = min(chain.most_rows, max(4, <Py_ssize_t>(1e8 / (CHUNK * self.cost)) // 4 * 4))
        self.memory, self.ceiling = [], 1
        if gathering:
            self.n_statistics = self.width + chain.n_statistics + source.n_statistics
        return 0

    cdef int equip(self, Tile* tile, list owner, Py_ssize_t rows, Py_ssize_t longest) except -1:
        """Give a tile room for `rows` pieces of up to `longest` steps."""
        cdef Py_ssize_t size = rows * self.stride, chunks = count_chunks(longest), laps = 0
        tile.ring_size = 1
        if self.goes_back:
            tile.ring_size = min(chunks, max(2, RING_DOUBLES // (2 * size)))
            laps = (chunks - 1) // tile.ring_size + 1
        tile.ring = reserve(
            owner, size * (2 * tile.ring_size + 3) + (laps + 1) * rows * self.width + self.source.n_scratch
        )
        tile.spare[0] = tile.ring + 2 * size * tile.ring_size
        tile.spare[1] = tile.spare[0] + size
        tile.spare[2] = tile.spare[1] + size
        tile.messages = tile.spare[2] + size
        tile.checkpoints = tile.messages + rows * self.width
        tile.scratch = tile.checkpoints + laps * rows * self.width
        tile.unpolled, tile.polled_at = 0, -1
        return 0

    cdef int walk(self, Tile* tile) except -1 nogil:
        cdef Py_ssize_t width = self.width, n = tile.n_pieces, row, chunk, earlier
        cdef Py_ssize_t chunks = count_chunks(tile.pieces[0].steps), ring_size = tile.ring_size
        cdef bint goes_back = self.goes_back and tile.purpose != LEAD_IN
        cdef Piece* piece
        cdef double* latest = tile.messages  # each row's latest belief, until it becomes its message

        tile.least_prediction = INFINITY
        fill(tile.log_probs, 0, MAX_ROWS)
        for row in range(n):
            piece = tile.pieces[row]
            piece.doubt = 0
            if piece.head != NULL:
                copy(latest + row * width, piece.head + ENTRY * width, width)
                tile.log_probs[row] = -self.level(latest + row * width)
            else:
                fill(latest + row * width, 0, width)
        for chunk in range(chunks):
            if goes_back and chunk % ring_size == 0:
                copy(tile.checkpoints + chunk // ring_size * n * width, latest, n * width)
            self.focus(tile, chunk)
            self.advance(tile, latest)
            if self.stopped or self.gives_up(tile):
                return 0

        for row in range(n):
            piece = tile.pieces[row]
            if piece.tail == NULL:
                piece.log_prob = tile.log_probs[row] + self.conclude(piece, latest + row * width)
            else:
                piece.log_prob = tile.log_probs[row] + self.level(latest + row * width)
                copy(piece.tail + ARRIVED * width, latest + row * width, width)
                copy(latest + row * width, piece.tail + CLOSING * width, width)
        if not goes_back:
            return 0

        for chunk in range(chunks - 1, -1, -1):
            if (chunk + 1) % ring_size == 0 and chunk != chunks - 1:
                for earlier in range(chunk + 1 - ring_size, chunk + 1):
                    self.focus(tile, earlier)
                    self.advance(tile, tile.checkpoints + chunk // ring_size * n * width)
            self.focus(tile, chunk)
            self.backward(tile)
            if self.stopped:
                return 0
        for row in range(n):
            if tile.pieces[row].head != NULL:
                copy(tile.pieces[row].head + RETURNED * width, tile.messages + row * width, width)
        return 0

    cdef int focus(self, Tile* tile, Py_ssize_t chunk) except -1 nogil:
        """Take a chunk in hand."""
        cdef Py_ssize_t row = 0, done = chunk * CHUNK, size = tile.n_pieces * self.stride
        cdef double now
        while row < tile.n_pieces and (tile.pieces[row].steps > done or chunk == 0):
            tile.steps[row] = min(<Py_ssize_t>CHUNK, tile.pieces[row].steps - done)
            tile.times[row] = tile.pieces[row].first + done
            row += 1
        tile.chunk, tile.rows = chunk, row
        tile.beliefs = tile.ring + 2 * size * (chunk % tile.ring_size if tile.purpose != LEAD_IN else 0)
        tile.evidence = tile.beliefs + size
        tile.unpolled += row * CHUNK * self.cost
        if tile.unpolled > CLOCK_NANOSECONDS:
            tile.unpolled, now = 0, <double>clock() / CLOCKS_PER_SEC
            if fabs(now - tile.polled_at) > POLL_SECONDS:
                if tile.polled_at >= 0:
                    with gil:
                        PyErr_CheckSignals()
                tile.polled_at = now
        return 0

    cdef void advance(self, Tile* tile, double* latest) noexcept nogil:
        """Carry the beliefs in `latest` through the chunk."""
        cdef Py_ssize_t width = self.width, row
        for row in range(tile.rows):
            copy(tile.beliefs + row * self.stride, latest + row * width, width)
        self.forward(tile)
        for row in range(tile.rows):
            copy(latest + row * width, tile.beliefs + row * self.stride + tile.steps[row] * width, width)

    cdef void publish(self, Tile* tile, Py_ssize_t row, const double* probabilities) noexcept nogil:
        """Hand one row's state probabilities, from slot 0 on, to the output and the statistics."""
        cdef Py_ssize_t first = first_slot(tile, row), width = self.width
        cdef Py_ssize_t time = tile.times[row] + first, n = tile.steps[row] + 1 - first
        cdef Py_ssize_t size
        cdef double* out
        probabilities += first * width
        if self.out != NULL:
            out = self.out + (time - self.first_out) * self.n_states
            size = min(<Py_ssize_t>CHUNK * self.n_states * sizeof(double), PREFETCH_BYTES)
            if tile.pieces[row].steps > CHUNK:
                prefetch(out, -size if self.goes_back else n * self.n_states * sizeof(double), size)
            unpad_rows(out, probabilities, n, self.n_states, width, self.ceiling)
        if self.n_statistics:
            if first == 0:
                add(tile.statistics, probabilities, width)
            self.source.gather(
                time, n, probabilities, tile.statistics + width + self.chain.n_statistics, tile.scratch
            )

    cdef double weight(self, Tile* tile, Py_ssize_t row) noexcept nogil:
        return 1 if self.weights == NULL else self.weights[tile.pieces[row].sequence]

    cdef void forward(self, Tile* tile) noexcept nogil:
        """Fill the chunk's evidence and beliefs from slot 0, adding to `log_probs` what is scaled away."""

    cdef bint gives_up(self, Tile* tile) noexcept nogil:
        """Whether going on is pointless, in which case the pieces' doubt says so."""
        return False

    cdef double level(self, const double* belief) noexcept nogil:
        """The log of a belief's greatest entry."""
        return 0

    cdef double conclude(self, Piece* piece, double* belief) noexcept nogil:
        """Turn a sequence's last belief into the first message; returns the log-probability it held."""
        return 0

    cdef void backward(self, Tile* tile) noexcept nogil:
        """Carry each row's message from its last slot to slot 0, writing results on the way."""

    cdef bint beliefs_agree(self, const double* a, const double* b, double tolerance) noexcept nogil:
        """Whether two beliefs are the same in every state, up to scale."""
        return False

    cdef bint messages_agree(self, const double* seam, double tolerance) noexcept nogil:
        """Whether the RETURNED and CLOSING messages lead to the same results."""
        return True
