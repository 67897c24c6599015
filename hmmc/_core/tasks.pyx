"""Deal pieces into tasks, and tasks to threads.

The tasks depend on the work alone. Each has its own statistics, and they are added in order, so
the result has the same bits whichever thread took which task, and however many there were.
"""

from hmmc._threads import share, thread_count

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy, memset

from hmmc._core.arrays cimport reserve, reserve_bytes
from hmmc._core.rows cimport add, fill
from hmmc._core.sweep cimport LEAD_IN, RESULTS, Piece, Purpose, Sweep, Tile
from hmmc._core.vector cimport flush_denormals, restore_float_mode, take_ticket

cnp.import_array()

cdef enum:
    BUCKETS = 64 * 32


cdef inline Py_ssize_t bucket(Py_ssize_t steps) noexcept nogil:
    """Grows with the log of a length, 32 to the octave: the leading bits of it as a double."""
    cdef double length = steps + 1
    cdef long long bits = 0
    memcpy(&bits, &length, sizeof(double))
    return (bits >> 47) - 1023 * 32


cdef Py_ssize_t sort_pending(Piece** order, Piece* pieces, Py_ssize_t n, Py_ssize_t longest) noexcept nogil:
    """List the pending pieces, roughly longest first, so that a tile's rows end together."""
    cdef Py_ssize_t place[BUCKETS]
    cdef Py_ssize_t i, size, top = bucket(longest), n_pending = 0
    if n == 1:
        order[0], n_pending, pieces.pending = pieces, pieces.pending and not pieces.dropped, False
        return n_pending
    memset(place, 0, (top + 1) * sizeof(Py_ssize_t))
    for i in range(n):
        place[bucket(pieces[i].steps)] += pieces[i].pending and not pieces[i].dropped
    for i in range(top, -1, -1):
        size, place[i] = place[i], n_pending
        n_pending += size
    for i in range(n):
        if pieces[i].pending and not pieces[i].dropped:
            order[place[bucket(pieces[i].steps)]] = pieces + i
            place[bucket(pieces[i].steps)] += 1
        pieces[i].pending = False
    return n_pending


cdef void seat(Tile* tile, Piece** pieces, Py_ssize_t n) noexcept nogil:
    """Put pieces into a tile, exactly longest first."""
    cdef Py_ssize_t i, row
    tile.n_pieces = n
    for i in range(n):
        row = i
        while row and tile.pieces[row - 1].steps < pieces[i].steps:
            tile.pieces[row] = tile.pieces[row - 1]
            row -= 1
        tile.pieces[row] = pieces[i]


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
        cdef double most = steps * sweep.cost / max(GRAIN, 2.0 * self.n_statistics)
        most = min(most, min(n_pieces, max(2, n_pieces // max(sweep.chain.least_rows, sweep.most_rows // 2))))
        self.n_tasks = 1
        while 2 * self.n_tasks <= min(most, MAX_TASKS):
            self.n_tasks *= 2
        cdef double portion = <double>steps / self.n_tasks
        for i in range(n_pieces):
            while task < self.n_tasks and dealt + pieces[i].steps / 2.0 >= portion * task:
                self.edges[task] = i
                task += 1
            dealt += pieces[i].steps + 1
        for i in range(task, self.n_tasks + 1):
            self.edges[i] = n_pieces
        for i in range(self.n_tasks):
            self.rows = max(self.rows, min(sweep.most_rows, self.edges[i + 1] - self.edges[i]))

        self.order = <Piece**>reserve_bytes(sweep.memory, n_pieces * sizeof(Piece*))
        if self.n_statistics:
            self.statistics = reserve(sweep.memory, self.n_tasks * self.n_statistics)
        return 0

    cdef double run(self, n_jobs) except -1:
        """Walk the pending pieces. Returns how many steps that was."""
        cdef Py_ssize_t task, i, steps = 0, busy = 0
        cdef bint pending
        for task in range(self.n_tasks):
            pending = False
            for i in range(self.edges[task], self.edges[task + 1]):
                pending |= self.pieces[i].pending
            busy += pending
            for i in range(self.edges[task], self.edges[task + 1]):
                if pending and self.n_statistics:  # one piece's share cannot be taken back out
                    self.pieces[i].pending = True
                steps += self.pieces[i].pending * (self.pieces[i].steps + 1)
        self.ticket = 0
        if busy > 1:
            share(self.work, min(busy, thread_count(n_jobs)), self.stop)
        elif busy:
            self.take_tasks()
        self.sweep.source.check()
        return steps

    def stop(self):
        self.sweep.stopped = True

    def work(self):
        self.take_tasks()

    cdef int take_tasks(self) except -1:
        cdef Tile tile
        cdef Py_ssize_t task
        cdef list memory = []
        self.sweep.equip(&tile, memory, self.rows, 0 if self.purpose == LEAD_IN else self.longest)
        tile.purpose = self.purpose
        cdef unsigned mode = flush_denormals()
        try:
            with nogil:
                while not self.sweep.stopped:
                    task = take_ticket(&self.ticket)
                    if task >= self.n_tasks:
                        break
                    self.do_task(&tile, task)
        finally:
            restore_float_mode(mode)
        return 0

    cdef int do_task(self, Tile* tile, Py_ssize_t task) except -1 nogil:
        cdef Py_ssize_t first = self.edges[task], n = self.edges[task + 1] - first, tiles, rows
        cdef Piece** order = self.order + first
        if n == 0:
            return 0
        if self.n_statistics:
            if not self.pieces[first].pending:
                return 0
            tile.statistics = self.statistics + task * self.n_statistics
            fill(tile.statistics, 0, self.n_statistics)
        n = sort_pending(order, self.pieces + first, n, self.longest)
        while n and not self.sweep.stopped:
            tiles = (n + self.rows - 1) // self.rows
            rows = min(n, self.rows, ((n + tiles - 1) // tiles + 3) // 4 * 4)  # even shares, in fours
            seat(tile, order, rows)
            self.sweep.walk(tile)
            order += rows
            n -= rows
        return 0

    cdef void add_statistics(self) noexcept:
        cdef Py_ssize_t task
        for task in range(self.n_tasks):
            if not self.n_statistics or self.edges[task + 1] == self.edges[task]:
                continue
            if self.sweep.totals == NULL:
                self.sweep.totals = self.statistics + task * self.n_statistics
            else:
                add(self.sweep.totals, self.statistics + task * self.n_statistics, self.n_statistics)
