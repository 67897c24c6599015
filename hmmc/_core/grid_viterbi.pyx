"""The Viterbi recursion on a grid, in log space and without back pointers.

A plane's values are scores here, and its `total_exponent` is the best of them, which each step takes
away. Tracing back needs one cell's best source a step, so that is worked out again from the scores.
"""

from libc.math cimport INFINITY, log
from libc.stdint cimport uint32_t

from hmmc._core.grid_block cimport BLOCK, VECTORS, pick, prefetch_ahead
from hmmc._core.grid_likelihood cimport ARRAY, Likelihood, read_block
from hmmc._core.grid_plane cimport Plane
from hmmc._core.grid_stencil cimport Span, Stencil, Term
from hmmc._core.grid_sweep cimport Step, Summary, Sweep
from hmmc._core.vector cimport LANES, hmax, load, splat, store, vec, vlog, vmax

import numpy as np


cdef inline void best_moves(const Step* step, Py_ssize_t block, vec* best) noexcept nogil:
    cdef const double* source = step.source + block * BLOCK
    cdef Span span = step.spans[block]
    cdef const Term* term
    cdef int i
    for term in step.terms[span.whole:span.partial]:
        for i in range(VECTORS):
            best[i] = vmax(best[i], load(source + term.shift + i * LANES) + term.weight.shared)
    for term in step.terms[span.partial:span.varying]:
        for i in range(VECTORS):
            best[i] = vmax(best[i], load(source + term.shift + i * LANES)
                           + pick(term.cells, i, splat(term.weight.shared), splat(-INFINITY)))
    for term in step.terms[span.varying:span.end]:
        for i in range(VECTORS):
            best[i] = vmax(best[i], load(source + term.shift + i * LANES)
                           + load(step.cell_weights + term.weight.first + i * LANES))


cdef Summary step_scores(const Step* shared, Py_ssize_t first_block, Py_ssize_t end_block) noexcept nogil:
    cdef Step step = shared[0]  # a copy, which the stores cannot alias
    cdef vec scores[VECTORS]
    cdef vec likelihood[VECTORS]
    cdef vec top = splat(-INFINITY)
    cdef Py_ssize_t block
    cdef uint32_t free
    cdef int i
    for block in range(first_block, end_block):
        free = step.free[block]
        if not free:  # no term reads these cells
            continue
        for i in range(VECTORS):
            scores[i] = pick(free, i, splat(step.jump), splat(-INFINITY))
        prefetch_ahead(step.source + block * BLOCK + step.lead)
        best_moves(&step, block, scores)
        read_block(&step.likelihood, block, free, likelihood)
        if step.likelihood.form == ARRAY:
            for i in range(VECTORS):
                likelihood[i] = vlog(likelihood[i])
        for i in range(VECTORS):
            scores[i] = (scores[i] + step.keep) + likelihood[i]
            top = vmax(top, scores[i])
            store(step.target + block * BLOCK + i * LANES, scores[i])
    return Summary(0, hmax(top), 0)


cdef double best_jump(Sweep sweep, Stencil logs, Plane scores) noexcept:
    """The score with which a kidnapped robot arrives in any free cell."""
    if not logs.kidnapping:
        return -INFINITY
    return scores.total_exponent + (log(logs.kidnapping) - log(sweep.n_free))


def start(Plane belief):
    """A plane of the belief's logs."""
    cdef Plane scores = Plane(belief.n_cells)
    scores.total_exponent = belief.export(np.asarray(<double[:scores.n_cells]>scores.values), True).max()
    return scores


def advance(Sweep sweep, Stencil logs, Likelihood likelihood, Plane source, Plane target,
            Py_ssize_t centre, Py_ssize_t radius):
    """Fill `target` with the next step's scores, at least within `radius` of the cell `centre`."""
    cdef Summary summary
    sweep.aim(logs, likelihood, source, target)
    sweep.first_block = max(0, centre - radius) // BLOCK
    sweep.end_block = min(sweep.n_blocks, (centre + radius) // BLOCK + 1)
    if likelihood.log_table != NULL:
        sweep.step.likelihood.values = likelihood.log_table
    sweep.step.keep, sweep.step.jump = -source.total_exponent, best_jump(sweep, logs, source)
    sweep.run(step_scores, 1, &summary)
    if summary.exponent == -INFINITY:
        raise ValueError("the reading is impossible in every cell where the robot can be")
    target.total_exponent = summary.exponent


cpdef Py_ssize_t best_cell(Sweep sweep, Plane scores) noexcept:
    """The first free cell with the best score."""
    cdef Py_ssize_t cell
    for cell in range(scores.n_cells):
        if scores.values[cell] == scores.total_exponent:
            if (sweep.step.free[cell // BLOCK] >> (cell % BLOCK)) & 1:
                return cell
    return 0


def best_source(Sweep sweep, Stencil logs, Plane scores, Py_ssize_t cell):
    """Where the best path to `cell` was a step earlier, given that step's scores."""
    cdef Span span = logs.spans[cell // BLOCK]
    cdef Py_ssize_t k, source = cell
    cdef double score, best = -INFINITY
    for k in range(span.whole, span.end):
        score = scores.values[cell + logs.terms[k].shift] + logs.weight_at(logs.terms + k, cell, -INFINITY)
        if score > best:
            best, source = score, cell + logs.terms[k].shift
    return best_cell(sweep, scores) if best_jump(sweep, logs, scores) > best else source
