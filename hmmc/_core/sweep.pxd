from libc.math cimport fabs

from hmmc._core.arrays cimport reserve
from hmmc._core.chain cimport Chain, Run
from hmmc._core.rows cimport dot, fill, total
from hmmc._core.source cimport Source
from hmmc._core.team cimport Team

cdef enum:
    MAX_ROWS = 32
    MAX_SLICES = 4
    APART = 32  # doubles between what two threads write, or each would take cache lines from the other

# Why a piece is walked: for its results, or to guess one of the vectors at a seam.
cdef enum Purpose:
    RESULTS
    LEAD_IN   # forward only
    LEAD_OUT  # forward and back, for the message that it returns

# The four rows of a seam between two pieces.
cdef enum:
    ARRIVED   # the belief that the earlier piece ended with
    ENTRY     # the belief that the later piece began with
    RETURNED  # the backward message that the later piece ended with
    CLOSING   # the backward message that the earlier piece began with
    SEAM_ROWS

# Observations first + 1 .. first + steps of a sequence, and also `first` if it opens the sequence.
ctypedef struct Piece:
    Py_ssize_t first, steps, sequence
    double* head  # the seam before it, or NULL if it opens the sequence
    double* tail  # the seam after it, or NULL if it closes the sequence
    double log_prob
    double doubt  # a bound on the share of the result that underflow may have changed
    bint pending  # whether it must be walked, or walked again
    bint dropped  # whether its sequence is to be redone whole
    bint in_window  # whether it needs a walk with no floor; Viterbi makes that itself
    bint handed_over  # to the log-space pass, which makes that walk for the smoother

# Pieces that one thread advances together, and its working space.
ctypedef struct Tile:
    Piece* pieces[MAX_ROWS]  # longest first
    Py_ssize_t n_pieces
    Purpose purpose
    double log_probs[MAX_ROWS]
    double least_prediction
    double* messages  # a row for each piece
    double* statistics
    double* scratch  # the source's, for each thread that works on this tile
    double* spare[2]  # laid out as `beliefs`
    double* workspace  # the subclass's own
    double* ring  # beliefs and evidence of the latest chunks
    double* checkpoints  # the beliefs with which each lap of the ring began
    Py_ssize_t ring_size
    double unpolled  # nanoseconds of work since the clock was last read
    bint polls  # whether this is the caller's thread
    Py_ssize_t slices  # of each row's evidence, if threads may share the reading of it; or 0
    # The chunk in hand. Slot s of row r belongs to observation times[r] + s.
    Py_ssize_t chunk, rows
    Py_ssize_t steps[MAX_ROWS]
    Py_ssize_t times[MAX_ROWS]
    double* beliefs
    double* evidence
    double apart[APART]


cdef class Sweep:
    cdef Chain chain
    cdef Source source
    cdef Py_ssize_t n_states, width, stride, least_rows, most_rows, n_workspace
    cdef Team team
    cdef bint in_logs, goes_back
    cdef bint splits  # whether threads do better to share the steps of a tile than to take a tile each
    cdef double cost  # rough nanoseconds a step
    cdef Py_ssize_t n_statistics  # start counts, then the chain's, then the source's; 0 if not gathering
    cdef double* totals
    cdef const double* weights  # one for each sequence, or NULL
    cdef double* out  # (n_steps, n_states), or NULL
    cdef Py_ssize_t first_out  # the observation that `out` begins with
    cdef double ceiling  # on what `out` gets, since rounding can carry a probability past 1
    cdef Sweep stand_in  # the pass that has redone some windows for this one, or None
    cdef list memory

    cdef int bind(self, Chain chain, Source source, bint in_logs, bint goes_back, bint gathering) except -1
    cdef int equip(self, Tile* tile, list owner, Py_ssize_t rows, Py_ssize_t longest, int threads) except -1
    cdef void walk(self, Tile* tile) noexcept nogil
    cdef void advance(self, Tile* tile, double* latest) noexcept nogil
    cdef void focus(self, Tile* tile, Py_ssize_t chunk) noexcept nogil
    cdef void read_evidence(self, Tile* tile) noexcept nogil
    cdef void publish(self, Tile* tile, Py_ssize_t row, double* probabilities) noexcept nogil
    cdef double weight(self, Tile* tile, Py_ssize_t row) noexcept nogil

    cdef void forward(self, Tile* tile) noexcept nogil
    cdef bint gives_up(self, Tile* tile) noexcept nogil
    cdef double level(self, const double* belief) noexcept nogil
    cdef double conclude(self, Piece* piece, double* belief) noexcept nogil
    cdef void backward(self, Tile* tile) noexcept nogil
    cdef bint beliefs_agree(self, const double* a, const double* b, double tolerance) noexcept nogil
    cdef bint messages_agree(self, const double* seam, double tolerance) noexcept nogil


cdef inline Piece new_piece(Py_ssize_t first, Py_ssize_t steps, double* head, double* tail) noexcept:
    return Piece(first, steps, 0, head, tail, 0, 0, True, False, False, False)


cdef inline double* new_seams(Sweep sweep, list owner, Py_ssize_t n_seams) except NULL:
    cdef double* seams = reserve(owner, n_seams * SEAM_ROWS * sweep.width)
    fill(seams, 0, n_seams * SEAM_ROWS * sweep.width)
    return seams


cdef inline double posterior_gap(const double* seam, const double* alpha, Py_ssize_t width) noexcept nogil:
    """Between the posteriors that a seam's two messages give. With no `alpha`, they are posteriors."""
    cdef Py_ssize_t j
    cdef const double* returned = seam + RETURNED * width
    cdef const double* closing = seam + CLOSING * width
    cdef double a = 1 / (total(returned, width) if alpha == NULL else dot(alpha, returned, width))
    cdef double b = 1 / (total(closing, width) if alpha == NULL else dot(alpha, closing, width))
    cdef double gap = 0
    for j in range(width):
        gap += (1 if alpha == NULL else alpha[j]) * fabs(a * returned[j] - b * closing[j])
    return gap


cdef inline Py_ssize_t first_slot(const Tile* tile, Py_ssize_t row) noexcept nogil:
    """Slot 0 repeats the previous chunk's last, except where a sequence opens."""
    return 0 if tile.chunk == 0 and tile.pieces[row].head == NULL else 1


cdef inline Run run_of(const Tile* tile, double* vectors, const double* weights) noexcept nogil:
    return Run(vectors, weights, NULL, NULL, tile.rows, &tile.steps[0], &tile.times[0])
