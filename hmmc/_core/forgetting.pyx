"""How many steps a filter takes to forget how it began, found by starting two filters apart."""

cimport numpy as cnp
from libc.math cimport INFINITY, ceil, exp, fmod, log

from hmmc._core.chain cimport CHUNK
from hmmc._core.rows cimport copy
from hmmc._core.sweep cimport ARRIVED, ENTRY, LEAD_IN, SEAM_ROWS, Piece, Sweep, new_piece, new_seams
from hmmc._core.tasks cimport deal

cnp.import_array()

cdef double PROBE_TOLERANCE = 1e-13
cdef Py_ssize_t MAX_MARGIN = 1 << 15


cdef void set_guess(Sweep sweep, double* belief, double skew) noexcept:
    """A belief that gives every state a chance: flat, or skewed with no two states alike."""
    cdef Py_ssize_t j
    for j in range(sweep.width):
        belief[j] = -skew * fmod(0.6180339887498949 * j, 1) if j < sweep.n_states else -INFINITY
        if not sweep.in_logs:
            belief[j] = exp(belief[j])


cdef Py_ssize_t probe(Sweep sweep, Py_ssize_t first, Py_ssize_t length) except -1:
    """Steps after which filters that began apart agree, at one or two places; 0 if they never do."""
    cdef Piece[4] pieces
    cdef list memory = []
    cdef Py_ssize_t width = sweep.width, n = 4 if length >= 8192 else 2, i, steps, done = 0
    cdef Py_ssize_t affordable = length // (8 * max(1, n // sweep.least_rows))
    cdef Py_ssize_t limit = min(MAX_MARGIN, length // 3, max(4 * CHUNK, affordable))
    cdef double* seams = new_seams(sweep, memory, n)
    cdef double* seam
    cdef bint agreed = False
    for i in range(n):
        set_guess(sweep, seams + (i * SEAM_ROWS + ARRIVED) * width, 8 * (i % 2))
    while not agreed:
        steps = CHUNK * max(1, done // (4 * CHUNK))
        if done + steps > limit:
            return 0
        for i in range(n):
            seam = seams + i * SEAM_ROWS * width
            copy(seam + ENTRY * width, seam + ARRIVED * width, width)
            pieces[i] = new_piece(first + i // 2 * (length // 2) + done, steps, seam, seam)
        deal(sweep, pieces, n, LEAD_IN).run()
        done, agreed = done + steps, True
        for i in range(0, n, 2):
            agreed &= sweep.beliefs_agree(
                pieces[i].tail + ARRIVED * width, pieces[i + 1].tail + ARRIVED * width, PROBE_TOLERANCE
            )
    return done


cdef Py_ssize_t choose_margin(
    Sweep sweep, Py_ssize_t first, Py_ssize_t length, double n_steps, double n_pieces
) except -1:
    """Steps of lead-in for `n_pieces` or more in `n_steps`, judged on one sequence; 0 if none would do."""
    # Where a probe would take long, guess from how long the chain alone keeps mass in one place.
    cdef double guess = 8 * ceil(log(1e-12) / log(min(sweep.chain.stickiness, 0.999)) / 8)
    if sweep.splits and guess <= min(4 * CHUNK, length / 3.0) and n_steps < 256 * CHUNK:
        return max(<Py_ssize_t>guess, CHUNK // 2)
    cdef Py_ssize_t margin = probe(sweep, first, length)
    # Many seams meet slower stretches than the probe did, and one that fails costs a whole piece.
    if margin and n_steps > (16 if sweep.in_logs else 4) * n_pieces * margin:
        return margin + max(CHUNK, margin // (2 * CHUNK) * CHUNK)
    return margin + margin // (4 * CHUNK) * CHUNK
