"""Deal pieces into tasks, and tasks to threads.

The tasks depend on the work alone. Each has its own statistics, and they are added in order, so
the result has the same bits whichever thread took which task, and however many there were.
"""

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy, memset

from hmmc._core.arrays cimport reserve, reserve_bytes
from hmmc._core.chain cimport CHUNK
from hmmc._core.rows cimport add, fill
from hmmc._core.sweep cimport APART, LEAD_IN, MAX_SLICES, RESULTS, Piece, Purpose, Sweep, Tile
from hmmc._core.team cimport GRAIN
from hmmc._core.vector cimport flush_denormals, restore_float_mode

cnp.import_array()

cdef enum:
    BUCKETS = 64 * 32
    SLICE_NANOSECONDS = 1500  # of evidence, for another thread to read


cdef inline Py_ssize_t bucket(Py_ssize_t steps) noexcept nogil:
    """Grows with the log of a length, 32 to the octave: the leading bits of it as a double."""
    cdef double length = steps + 1
    cdef long long bits = 0
    memcpy(&bits, &length, sizeof(double))
    return (bits >> 47) - 1023 * 32


cdef inline bint is_due(const Piece* piece) noexcept nogil:
    return piece.pending and not piece.dropped and not piece.handed_over


cdef Py_ssize_t sort_pending(Piece** order, Piece* pieces, Py_ssize_t n, Py_ssize_t longest) noexcept nogil:
    """List the pending pieces, roughly longest first, so that a tile's rows end together."""
    cdef Py_ssize_t place[BUCKETS]
    cdef Py_ssize_t i, size, top = bucket(longest), n_pending = 0
    if n == 1:
        order[0], n_pending, pieces.pending = pieces, is_due(pieces), False
        return n_pending
    memset(place, 0, (top + 1) * sizeof(Py_ssize_t))
    for i in range(n):
        place[bucket(pieces[i].steps)] += is_due(pieces + i)
    for i in range(top, -1, -1):
        size, place[i] = place[i], n_pending
        n_pending += size
    for i in range(n):
        if is_due(pieces + i):
            order[place[bucket(pieces[i].steps)]] = pieces + i
            place[bucket(pieces[i].steps)] += 1
        pieces[i].pending = False
    return n_pending


cdef void fill_tile(Tile* tile, Piece** pieces, Py_ssize_t n) noexcept nogil:
    """Put pieces into a tile, exactly longest first."""
    cdef Py_ssize_t i, row
    tile.n_pieces = n
    for i in range(n):
        row = i
        while row and tile.pieces[row - 1].steps < pieces[i].steps:
            tile.pieces[row] = tile.pieces[row - 1]
            row -= 1
        tile.pieces[row] = pieces[i]


cdef void do_task(void* tasks, Py_ssize_t part, int seat) noexcept nogil:
    cdef unsigned mode = flush_denormals()
    (<Tasks>tasks).do_task(part, seat)
    restore_float_mode(mode)


@cython.final
@cython.no_gc
cdef class Tasks:
    cdef int deal(self, Sweep sweep, Piece* pieces, Py_ssize_t n_pieces, Purpose purpose) except -1:
        cdef Py_ssize_t i, task = 1, steps = 0, dealt = 0
        self.sweep, self.pieces, self.purpose = sweep, pieces, purpose
        self.n_statistics = sweep.n_statistics if purpose == RESULTS else 0
        for i in range(n_pieces):
            steps += pieces[i].steps + 1
            self.longest = max(self.longest, pieces[i].steps)

        # A task should outweigh its statistics and, beyond the first two, fill a tile.
        cdef double work = steps * sweep.cost, most = max(work / TASK_NANOSECONDS, min(work / GRAIN, 2))
        most = min(most, min(n_pieces, max(2, n_pieces // sweep.most_rows)))
        most = min(most, work / (2 * self.n_statistics + 1))
        if sweep.splits and n_pieces < sweep.most_rows:  # then each thread reads only its part of the matrix
            most = 1
        self.n_tasks = 1
        while 2 * self.n_tasks <= min(most, MAX_TASKS):
            self.n_tasks *= 2
        cdef double portion = <double>steps / self.n_tasks
        cdef bint in_fours = sweep.least_rows >= 4 and n_pieces >= 8 * self.n_tasks  # as products take them
        for i in range(n_pieces):
            while task < self.n_tasks and dealt + pieces[i].steps / 2.0 >= portion * task:
                self.edges[task] = min((i + 2) // 4 * 4, n_pieces) if in_fours else i
                task += 1
            dealt += pieces[i].steps + 1
        for i in range(task, self.n_tasks + 1):
            self.edges[i] = n_pieces
        for i in range(self.n_tasks):
            self.rows = max(self.rows, min(sweep.most_rows, self.edges[i + 1] - self.edges[i]))

        self.order = <Piece**>reserve_bytes(sweep.memory, n_pieces * sizeof(Piece*))
        if self.n_statistics:
            self.statistics = reserve(sweep.memory, self.n_tasks * (self.n_statistics + APART))
        return 0

    cdef double run(self) except -1:
        """Walk the pending pieces. Returns how many steps that was."""
        cdef Sweep sweep = self.sweep
        cdef Py_ssize_t task, i, steps = 0, n_busy = 0
        cdef bint pending
        for task in range(self.n_tasks):
            pending = False
            for i in range(self.edges[task], self.edges[task + 1]):
                pending |= self.pieces[i].pending
            self.busy[n_busy] = task
            n_busy += pending
            for i in range(self.edges[task], self.edges[task + 1]):
                if pending and self.n_statistics:  # one piece's share cannot be taken back out
                    self.pieces[i].pending = True
                steps += self.pieces[i].pending * (self.pieces[i].steps + 1)
        if not n_busy:
            return 0

        cdef double reading = CHUNK * sweep.source.cost / SLICE_NANOSECONDS, work = steps * sweep.cost
        cdef bint shared = n_busy == 1 and (sweep.splits or reading * self.rows >= 2)
        cdef int n_threads = sweep.team.threads_for(work if shared else min(work, n_busy * GRAIN))
        cdef Py_ssize_t n_tiles = 1 if shared else n_threads
        cdef Py_ssize_t longest = 0 if self.purpose == LEAD_IN else self.longest
        cdef Py_ssize_t slices = MAX_SLICES if reading >= MAX_SLICES else 2 if reading >= 2 else 1
        cdef list memory = []
        self.tiles = <Tile*>reserve_bytes(memory, n_tiles * sizeof(Tile))
        for i in range(n_tiles):
            sweep.equip(self.tiles + i, memory, self.rows, longest, n_threads // n_tiles)
            self.tiles[i].purpose, self.tiles[i].polls = self.purpose, i == 0
            self.tiles[i].slices = slices if shared else 0
        sweep.team.run(do_task, <void*>self, n_busy, n_threads)
        sweep.source.check()
        return steps

    cdef void do_task(self, Py_ssize_t part, int seat) noexcept nogil:
        cdef Py_ssize_t task = self.busy[part], first = self.edges[task], n, tiles, rows
        cdef Piece** order = self.order + first
        cdef Tile* tile = self.tiles + seat
        if self.n_statistics:
            tile.statistics = self.statistics_of(task)
            fill(tile.statistics, 0, self.n_statistics)
        n = sort_pending(order, self.pieces + first, self.edges[task + 1] - first, self.longest)
        while n and not self.sweep.team.stopped:
            tiles = (n + self.rows - 1) // self.rows
            rows = min(n, self.rows, ((n + tiles - 1) // tiles + 3) // 4 * 4)  # even shares, in fours
            fill_tile(tile, order, rows)
            self.sweep.walk(tile)
            order += rows
            n -= rows

    cdef double* statistics_of(self, Py_ssize_t task) noexcept nogil:
        return self.statistics + task * (self.n_statistics + APART)

    cdef void add_statistics(self) noexcept:
        cdef Py_ssize_t task
        for task in range(self.n_tasks):
            if not self.n_statistics or self.edges[task + 1] == self.edges[task]:
                continue
            if self.sweep.totals == NULL:
                self.sweep.totals = self.statistics_of(task)
            else:
                add(self.sweep.totals, self.statistics_of(task), self.n_statistics)
