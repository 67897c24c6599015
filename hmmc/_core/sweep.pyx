"""The walk that every recursion shares: a tile of pieces goes forward, then back, a chunk at a time.

The way back needs the beliefs of the way forward. A ring holds the latest chunks; a piece longer
than the ring keeps one checkpoint a lap and recomputes the lap from it, so memory stays bounded.
Subclasses give the arithmetic of one chunk.
"""

cimport numpy as cnp
from libc.math cimport INFINITY

from hmmc._core.arrays cimport reserve
from hmmc._core.chain cimport CHUNK, DUST, TRUSTED, Chain
from hmmc._core.rows cimport add, copy, fill, unpad_rows
from hmmc._core.source cimport Source
from hmmc._core.vector cimport LANES, choose, less, prefetch, splat, vectors

cnp.import_array()

# Doubles in a thread's ring. Steps that cost little for each state are quicker redone than fetched from afar.
cdef Py_ssize_t SMALL_RING = 1 << 18, LARGE_RING = 1 << 21
cdef double RECOMPUTED_NANOSECONDS = 2.5
cdef Py_ssize_t PREFETCH_BYTES = 2048
# The clock is read by estimated work, and signals are checked by the clock, since estimates can be far out.
cdef double CLOCK_NANOSECONDS = 2e5

ctypedef struct Reading:
    void* sweep
    Tile* tile
    double scales[MAX_ROWS * MAX_SLICES]


cdef inline Py_ssize_t count_chunks(Py_ssize_t steps) noexcept nogil:
    return max(1, (steps + CHUNK - 1) // CHUNK)


cdef inline void erase_dust(double* rows, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(size // LANES):
        vectors(rows)[j] = choose(less(vectors(rows)[j], splat(DUST)), splat(0), vectors(rows)[j])


cdef inline double read_slots(
    Sweep sweep, Tile* tile, Py_ssize_t row, Py_ssize_t first, Py_ssize_t stop, double* scratch
) noexcept nogil:
    """Returns the log of what was scaled away."""
    cdef double* out = tile.evidence + row * sweep.stride + first * sweep.width
    if not sweep.in_logs:
        return sweep.source.scaled_rows(tile.times[row] + first, stop - first, out, scratch)
    sweep.source.log_rows(tile.times[row] + first, stop - first, out, scratch)
    return 0


cdef void read_slice(void* context, Py_ssize_t part, int seat) noexcept nogil:
    cdef Reading* reading = <Reading*>context
    cdef Tile* tile = reading.tile
    cdef Py_ssize_t row = part // tile.slices, size = CHUNK // tile.slices, i = part % tile.slices
    cdef Py_ssize_t first = 1 + i * size if i else first_slot(tile, row)
    cdef Py_ssize_t stop = 1 + min((i + 1) * size, tile.steps[row])
    cdef double* scratch = tile.scratch + seat * scratch_size(<Sweep>reading.sweep)
    if first < stop:
        reading.scales[part] = read_slots(<Sweep>reading.sweep, tile, row, first, stop, scratch)


cdef inline Py_ssize_t scratch_size(Sweep sweep) noexcept nogil:
    return (sweep.source.n_scratch + 7) // 8 * 8


cdef class Sweep:
    cdef int bind(self, Chain chain, Source source, bint in_logs, bint goes_back, bint gathering) except -1:
        """Call this once the chain is prepared."""
        source.prepare(in_logs, gathering)
        self.chain, self.source, self.in_logs, self.goes_back = chain, source, in_logs, goes_back
        self.n_states, self.width, self.stride = chain.n_states, chain.width, (CHUNK + 1) * chain.width
        self.cost = chain.cost * (1 + goes_back + gathering) + source.cost * (1 + gathering)
        # A chunk is the longest wait for Ctrl-C.
        self.most_rows = min(chain.most_rows, max(4, <Py_ssize_t>(1e8 / (CHUNK * self.cost)) // 4 * 4))
        self.least_rows = chain.least_rows
        self.splits = chain.splits and not in_logs
        self.memory, self.team, self.ceiling = [], chain.team, 1
        if gathering:
            self.n_statistics = self.width + chain.n_statistics + source.n_statistics
        return 0

    cdef int equip(self, Tile* tile, list owner, Py_ssize_t rows, Py_ssize_t longest, int threads) except -1:
        """Give a tile room for `rows` pieces of up to `longest` steps, and for the threads that share it."""
        cdef Py_ssize_t size = rows * self.stride, chunks = count_chunks(longest), laps = 0
        cdef bint cheap = self.chain.cost + self.source.cost < RECOMPUTED_NANOSECONDS * self.width
        cdef Py_ssize_t room = SMALL_RING if cheap else max(LARGE_RING, 4 * self.chain.n_statistics)
        tile.ring_size = 1
        if self.goes_back:
            tile.ring_size = max(2, room // (2 * size))
            tile.ring_size = chunks if chunks <= 3 * tile.ring_size // 2 else tile.ring_size
            laps = (chunks - 1) // tile.ring_size + 1
        cdef Py_ssize_t besides = self.n_workspace + threads * scratch_size(self)
        tile.ring = reserve(owner, size * (2 * tile.ring_size + 2) + (laps + 1) * rows * self.width + besides)
        tile.spare[0] = tile.ring + 2 * size * tile.ring_size
        tile.spare[1] = tile.spare[0] + size
        tile.messages = tile.spare[1] + size
        tile.checkpoints = tile.messages + rows * self.width
        tile.workspace = tile.checkpoints + laps * rows * self.width
        tile.scratch = tile.workspace + self.n_workspace
        tile.unpolled = 0
        return 0

    cdef void walk(self, Tile* tile) noexcept nogil:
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
            if self.team.stopped or self.gives_up(tile):
                return

        for row in range(n):
            piece = tile.pieces[row]
            if piece.tail == NULL:
                piece.log_prob = tile.log_probs[row] + self.conclude(piece, latest + row * width)
            else:
                piece.log_prob = tile.log_probs[row] + self.level(latest + row * width)
                copy(piece.tail + ARRIVED * width, latest + row * width, width)
                copy(latest + row * width, piece.tail + CLOSING * width, width)
        if not goes_back:
            return

        for chunk in range(chunks - 1, -1, -1):
            if (chunk + 1) % ring_size == 0 and chunk != chunks - 1:
                for earlier in range(chunk + 1 - ring_size, chunk + 1):
                    self.focus(tile, earlier)
                    self.advance(tile, tile.checkpoints + chunk // ring_size * n * width)
            self.focus(tile, chunk)
            self.backward(tile)
            if self.team.stopped:
                return
        for row in range(n):
            if tile.pieces[row].head != NULL:
                copy(tile.pieces[row].head + RETURNED * width, tile.messages + row * width, width)

    cdef void focus(self, Tile* tile, Py_ssize_t chunk) noexcept nogil:
        """Take a chunk in hand."""
        cdef Py_ssize_t row = 0, done = chunk * CHUNK, size = tile.n_pieces * self.stride
        while row < tile.n_pieces and (tile.pieces[row].steps > done or chunk == 0):
            tile.steps[row] = min(<Py_ssize_t>CHUNK, tile.pieces[row].steps - done)
            tile.times[row] = tile.pieces[row].first + done
            row += 1
        tile.chunk, tile.rows = chunk, row
        tile.beliefs = tile.ring + 2 * size * (chunk % tile.ring_size if tile.purpose != LEAD_IN else 0)
        tile.evidence = tile.beliefs + size
        tile.unpolled += row * CHUNK * self.cost
        if tile.unpolled > CLOCK_NANOSECONDS and tile.polls:
            tile.unpolled = 0
            self.team.poll()

    cdef void read_evidence(self, Tile* tile) noexcept nogil:
        cdef Reading reading
        cdef Py_ssize_t row, part
        if not tile.slices:
            for row in range(tile.rows):
                tile.log_probs[row] += read_slots(
                    self, tile, row, first_slot(tile, row), tile.steps[row] + 1, tile.scratch
                )
            return
        reading.sweep, reading.tile = <void*>self, tile
        fill(reading.scales, 0, MAX_ROWS * MAX_SLICES)
        self.team.split(read_slice, &reading, tile.rows * tile.slices)
        for part in range(tile.rows * tile.slices):
            tile.log_probs[part // tile.slices] += reading.scales[part]

    cdef void advance(self, Tile* tile, double* latest) noexcept nogil:
        """Carry the beliefs in `latest` through the chunk."""
        cdef Py_ssize_t width = self.width, row
        for row in range(tile.rows):
            copy(tile.beliefs + row * self.stride, latest + row * width, width)
        self.forward(tile)
        for row in range(tile.rows):
            copy(latest + row * width, tile.beliefs + row * self.stride + tile.steps[row] * width, width)

    cdef void publish(self, Tile* tile, Py_ssize_t row, double* probabilities) noexcept nogil:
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
            if tile.least_prediction < TRUSTED:
                erase_dust(probabilities, n * width)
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
