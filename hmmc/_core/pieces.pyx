"""Cut long sequences into pieces that advance side by side, in a tile's rows and on threads.

A filter forgets how it began. So the belief at a seam can be guessed by a short lead-in from a flat
start, and the backward message by a short lead-out. A probe measures how long "short" must be.

No guess is taken on trust. Each piece reports the vectors with which it reached its ends, and a
seam holds only if they match what its neighbour assumed; otherwise the neighbour is redone from
them. A chain that does not forget, or whose seams do not settle, runs in order.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY

from hmmc._core.arrays cimport indices, reserve_bytes
from hmmc._core.chain cimport CHUNK, DUST
from hmmc._core.forgetting cimport choose_margin, set_guess
from hmmc._core.rows cimport copy
from hmmc._core.sweep cimport (
    ARRIVED, CLOSING, ENTRY, LEAD_IN, LEAD_OUT, RESULTS, RETURNED, SEAM_ROWS, Piece, Sweep, new_piece,
    new_seams,
)
from hmmc._core.tasks cimport MAX_TASKS, TASK_NANOSECONDS, Tasks, deal
from hmmc._core.team cimport GRAIN
from hmmc._core.windows cimport Windows, widen

cnp.import_array()

cdef double SEAM_TOLERANCE = 1e-12  # relative, in every state
cdef double MAX_DOUBT = 1e-14
cdef Py_ssize_t CACHED_DOUBLES = 1 << 17  # what a tile should keep for its way back


@cython.final
@cython.no_gc
cdef class Plan:
    """The pieces of some sequences, in order."""

    cdef Sweep sweep
    cdef const Py_ssize_t* bounds
    cdef const Py_ssize_t* sequences  # NULL for all of them
    cdef Py_ssize_t n_sequences, n_pieces, n_steps
    cdef Py_ssize_t margin  # steps of lead-in and lead-out
    cdef double span  # steps that a piece should have
    cdef Piece* pieces
    cdef Windows windows  # None until there are some
    cdef list memory

    cdef inline Py_ssize_t sequence(self, Py_ssize_t i) noexcept:
        return i if self.sequences == NULL else self.sequences[i]

    cdef inline Py_ssize_t length(self, Py_ssize_t sequence) noexcept:
        return self.bounds[sequence + 1] - self.bounds[sequence]

    cdef int choose_span(self) except -1:
        """Leaves `span` at 0 if cutting would not pay."""
        cdef Sweep sweep = self.sweep
        cdef Py_ssize_t i, longest = self.sequence(0)
        for i in range(self.n_sequences):
            self.n_steps += self.length(self.sequence(i))
            if self.length(self.sequence(i)) > self.length(longest):
                longest = self.sequence(i)
        cdef double steps = self.n_steps, length = self.length(longest), work = steps * sweep.cost
        cdef double needed = sweep.least_rows * (2 if work >= 4 * GRAIN and not sweep.splits else 1)
        cdef double wanted = max(needed, sweep.most_rows * min(work / (2 * TASK_NANOSECONDS), MAX_TASKS))
        cdef double cached = CACHED_DOUBLES / (2.0 * sweep.most_rows * sweep.width)
        if length < (2 * CHUNK if sweep.splits else 8 * CHUNK if work >= 4 * GRAIN else 64 * CHUNK):
            return 0
        if length * needed < 1.5 * steps and length < 24 * CHUNK:
            return 0
        if length * wanted < 1.5 * steps and not (sweep.goes_back and length > 2 * cached):
            return 0

        self.margin = choose_margin(sweep, self.bounds[longest], self.length(longest), steps, needed)
        if not self.margin:
            return 0
        cdef double affordable = steps / (12 * self.margin)
        if sweep.goes_back:
            wanted = max(wanted, steps / cached)
        cdef double pieces = max(min(wanted, affordable), min(needed, steps / (0.9 * self.margin)))
        self.span = steps
        while 2 * steps / self.span <= pieces:  # a power of two divides evenly among tasks and tiles
            self.span /= 2
        # Long pieces can afford longer leads. One seam that fails costs a whole task its statistics.
        cdef Py_ssize_t spare = <Py_ssize_t>(self.span / (CHUNK * (16 if sweep.n_statistics else 48))) * CHUNK
        self.margin = max(self.margin, min(spare, 3 * self.margin))
        return 0

    cdef inline Py_ssize_t count_pieces(self, Py_ssize_t sequence) noexcept:
        return max(1, <Py_ssize_t>(self.length(sequence) / self.span + 0.5)) if self.span else 1

    cdef int cut(self) except -1:
        """Seams fall on whole chunks, so that a lead-in rescales where the true pass does."""
        cdef Py_ssize_t i, part, parts, sequence, steps, chunks, begin, end
        cdef Py_ssize_t seam_size = SEAM_ROWS * self.sweep.width
        cdef double* seam = NULL
        for i in range(self.n_sequences):
            self.n_pieces += self.count_pieces(self.sequence(i))
        cdef Piece* piece = <Piece*>reserve_bytes(self.memory, self.n_pieces * sizeof(Piece))
        self.pieces = piece
        if self.n_pieces > self.n_sequences:
            seam = new_seams(self.sweep, self.memory, self.n_pieces - self.n_sequences)
        for i in range(self.n_sequences):
            sequence = self.sequence(i)
            parts, steps, end = self.count_pieces(sequence), self.length(sequence) - 1, 0
            chunks = (steps + CHUNK - 1) // CHUNK
            for part in range(1, parts + 1):
                begin, end = end, steps if part == parts else chunks * part // parts * CHUNK
                piece[0] = new_piece(self.bounds[sequence] + begin, end - begin, NULL, NULL)
                piece.sequence = sequence
                if part > 1:
                    piece.head = (piece - 1).tail = seam
                    seam += seam_size
                piece += 1
        return 0

    cdef int guess_seams(self) except -1:
        cdef Sweep sweep = self.sweep
        cdef Py_ssize_t width = sweep.width, n_seams = self.n_pieces - self.n_sequences, i, n = 0, steps
        cdef Piece* leads = <Piece*>reserve_bytes(self.memory, 2 * n_seams * sizeof(Piece))
        cdef Piece* piece
        cdef double* flat = new_seams(sweep, self.memory, 1)
        set_guess(sweep, flat + ENTRY * width, 0)
        for i in range(1, self.n_pieces):
            piece = self.pieces + i
            if piece.head != NULL:
                steps = min(self.margin, (piece - 1).steps)
                leads[n] = new_piece(piece.first - steps, steps, flat, piece.head)
                leads[n_seams + n] = new_piece(piece.first, min(self.margin, piece.steps), piece.head, NULL)
                leads[n].sequence = leads[n_seams + n].sequence = piece.sequence
                n += 1
        deal(sweep, leads, n_seams, LEAD_IN).run()
        for n in range(n_seams):
            copy(leads[n].tail + ENTRY * width, leads[n].tail + ARRIVED * width, width)
        if sweep.goes_back:
            deal(sweep, leads + n_seams, n_seams, LEAD_OUT).run()
            for n in range(n_seams):
                copy(leads[n].tail + CLOSING * width, leads[n].tail + RETURNED * width, width)
        return 0

    cdef inline Py_ssize_t count_parts(self, Py_ssize_t first) noexcept:
        cdef Py_ssize_t last = first
        while self.pieces[last].tail != NULL:
            last += 1
        return last + 1 - first

    cdef bint mend_seams(self, Piece* pieces, Py_ssize_t n) noexcept:
        """Correct the guesses that did not hold, and mark the pieces that relied on them."""
        cdef Py_ssize_t width = self.sweep.width, i
        cdef double* seam
        cdef bint mended = False
        for i in range(1, n):
            seam = pieces[i].head
            if pieces[i].handed_over and pieces[i - 1].handed_over:
                continue
            if self.sweep.goes_back and not self.sweep.messages_agree(seam, SEAM_TOLERANCE):
                copy(seam + CLOSING * width, seam + RETURNED * width, width)
                pieces[i - 1].pending = mended = True
            if not self.sweep.beliefs_agree(seam + ARRIVED * width, seam + ENTRY * width, SEAM_TOLERANCE):
                copy(seam + ENTRY * width, seam + ARRIVED * width, width)
                pieces[i].pending = mended = True
        return mended

    cdef int review(self, double* log_probs, bint last_round, list doubted, list unsettled) except -1:
        """Sum each sequence's pieces, and drop those that must be done another way."""
        cdef Py_ssize_t first = 0, n, i
        cdef double log_prob, doubt
        cdef Piece* pieces
        while first < self.n_pieces:
            pieces, n, log_prob, doubt = self.pieces + first, self.count_parts(first), 0, 0
            first += n
            if pieces.dropped:
                continue
            for i in range(n):
                log_prob += pieces[i].log_prob
                doubt += pieces[i].doubt
            log_probs[pieces.sequence] = log_prob
            if not doubt <= MAX_DOUBT:
                if self.sweep.goes_back and not last_round and widen(pieces, n, MAX_DOUBT):
                    if self.windows is None and not self.sweep.in_logs:
                        self.windows = Windows(self.sweep)
                    continue
                (unsettled if self.sweep.in_logs else doubted).append(pieces.sequence)
            elif n > 1 and (not log_prob > -INFINITY or self.mend_seams(pieces, n) and last_round):
                unsettled.append(pieces.sequence)
            else:
                if doubt and self.sweep.out != NULL:
                    for i in range(n):
                        self.erase_leak(pieces + i, doubt)
                continue
            for i in range(n):
                pieces[i].dropped, pieces[i].pending = True, self.sweep.n_statistics > 0
        return 0

    cdef void erase_leak(self, const Piece* piece, double doubt) noexcept:
        """An impossible state holds only what leaked from the floor; give it its exact zero."""
        cdef Py_ssize_t n_states = self.sweep.n_states, i
        cdef double* out = self.sweep.out
        if piece.doubt and not piece.in_window and 2 * doubt < DUST:  # its walk has done so
            return
        for i in range(piece.first * n_states, (piece.first + piece.steps + 1) * n_states):
            out[i] = out[i] if out[i] > 2 * doubt else 0


cdef list settle(Sweep sweep, cnp.ndarray bounds, cnp.ndarray sequences, double* log_probs, bint cut):
    cdef Plan plan = Plan.__new__(Plan)
    plan.sweep, plan.bounds, plan.memory = sweep, indices(bounds), sweep.memory
    plan.n_sequences = cnp.PyArray_SIZE(bounds) - 1
    if sequences is not None:
        plan.sequences, plan.n_sequences = indices(sequences), cnp.PyArray_SIZE(sequences)
    if cut:
        plan.choose_span()
    plan.cut()
    if plan.n_pieces > plan.n_sequences:
        plan.guess_seams()

    cdef Tasks tasks = deal(sweep, plan.pieces, plan.n_pieces, RESULTS)
    cdef list doubted = [], unsettled = []
    cdef double spent = 0, steps = tasks.run()
    while steps:
        spent += max(steps, plan.n_steps / 64.0)
        plan.review(log_probs, spent > 3 * plan.n_steps, doubted, unsettled)
        steps = 0 if plan.windows is None else plan.windows.run(plan.pieces, plan.n_pieces)
        steps += tasks.run()
    tasks.add_statistics()
    if plan.windows is not None:
        plan.windows.add_statistics()
    if unsettled:
        doubted += settle(sweep, bounds, np.array(sorted(unsettled), np.intp), log_probs, False)
    return doubted


cdef cnp.ndarray solve(Sweep sweep, cnp.ndarray bounds, cnp.ndarray sequences, double* log_probs):
    """Run a sweep over some sequences (None for all). Returns those that it doubts, or None."""
    cdef list doubted = settle(sweep, bounds, sequences, log_probs, True)
    return np.array(sorted(doubted), np.intp) if doubted else None
