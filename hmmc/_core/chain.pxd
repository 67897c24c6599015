from libc.math cimport INFINITY

from hmmc._core.team cimport Team

cdef enum:
    CHUNK = 32  # steps between rescalings

cdef enum Move:
    FORWARD   # vectors[s + 1] = (vectors[s] A + FLOOR) * weights[s + 1]
    BACKWARD  # beta = A vectors[s + 1]; vectors[s] = beta * weights[s]; posteriors[s] = beta * beliefs[s]
    MAXIMISE  # vectors[s + 1, j] = max_i(vectors[s, i] + log A[i, j]) + weights[s + 1, j]

cdef extern from *:
    """
    #define HMMC_FLOOR 1e-280
    #define HMMC_TRUSTED 1e-250
    #define HMMC_DUST 1e-220
    """
    const double FLOOR "HMMC_FLOOR"  # added to every prediction; far above what underflow can lose
    const double TRUSTED "HMMC_TRUSTED"  # a prediction this large owes nothing to the floor
    const double DUST "HMMC_DUST"  # where the floor is felt, smaller probabilities are given as 0

# Rows that advance together. Each buffer is (row, CHUNK + 1 slots, width).
ctypedef struct Run:
    double* vectors
    const double* weights
    const double* beliefs
    double* posteriors
    Py_ssize_t rows
    const Py_ssize_t* steps  # each row's last slot, longest first
    const Py_ssize_t* times  # the observation at each row's slot 0

# The possible moves into one state.
ctypedef struct Edges:
    Py_ssize_t size
    const Py_ssize_t* origins
    const double* probabilities
    const double* logs


cdef class Chain:
    cdef readonly Py_ssize_t n_states
    cdef Py_ssize_t width
    cdef Py_ssize_t n_statistics  # doubles that `count` or `count_edge` adds to
    cdef Py_ssize_t least_rows, most_rows  # the range of rows over which `move` runs near its peak
    cdef double cost  # rough nanoseconds a step
    cdef bint splits  # whether a step is long enough for the team's threads to share it
    cdef bint varies  # whether the edges' probabilities depend on the time
    cdef double stickiness  # the greatest probability of any move, once FORWARD is prepared; or 1
    cdef double* start
    cdef Team team
    cdef list memory

    cdef int set_start(self, startprob, str name, Py_ssize_t n_states) except -1
    cdef int prepare(self, Move move) except -1
    cdef int prepare_edges(self) except -1
    cdef double move(
        self, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps
    ) noexcept nogil
    cdef double move_all(self, Move move, const Run* run) noexcept nogil
    cdef void trace(self, const Run* run, Py_ssize_t* paths) noexcept nogil
    cdef void count(self, const Run* run, double* statistics) noexcept nogil
    cdef Edges edges(self, Py_ssize_t time, Py_ssize_t state) noexcept nogil
    cdef void count_edge(
        self, Py_ssize_t time, Py_ssize_t state, Py_ssize_t edge, double mass, double* statistics
    ) noexcept nogil
    cdef object expected_transitions(self, const double* statistics)
    cdef object counted_transitions(self, const double* statistics)


cdef inline double no_watch(Move move) noexcept nogil:
    return -INFINITY if move == MAXIMISE else INFINITY


cdef inline double watching(Move move, double a, double b) noexcept nogil:
    """What `Chain.move` would return for two stretches together."""
    return max(a, b) if move == MAXIMISE else min(a, b)
