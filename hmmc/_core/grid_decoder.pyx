"""The most probable path on a grid, in bounded memory and without back pointers.

Tracing back needs one cell's best source a step, which is worked out again from that step's scores. When
those do not all fit, the run is cut into pieces, only the scores before each piece are kept, and the pieces
are traced in the same way, last first. By then the path's end is known, so only the cells that can reach
it in time are worked out again.

A plane's values are scores here, and its `total_exponent` is the best of them, which each step takes away.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, log

from hmmc._core.grid_belief cimport Belief
from hmmc._core.grid_block cimport BLOCK
from hmmc._core.grid_layout cimport Span, Term
from hmmc._core.grid_likelihood cimport Likelihood
from hmmc._core.grid_plane cimport Plane
from hmmc._core.grid_stencil cimport Stencil
from hmmc._core.grid_sweep cimport Summary, Sweep
from hmmc._core.grid_viterbi cimport step_scores

import numpy as np

cdef enum:
    UNKNOWN = -1


cdef class Decoder:
    """For a run of one step or more, which each level cuts into at most `pieces`."""

    cdef object model, motion_for, likelihood_for
    cdef list actions, readings, unused
    cdef Sweep sweep
    cdef Py_ssize_t pieces
    cdef Py_ssize_t reach  # of the longest move so far
    cdef Py_ssize_t[::1] path
    cdef readonly Py_ssize_t step  # in hand, which an error is about

    def __cinit__(self, model, list actions, list readings, Py_ssize_t pieces):
        self.model, self.actions, self.readings, self.pieces = model, actions, readings, pieces
        self.motion_for, self.likelihood_for = model.motions.find, model.sensor.find
        self.path = np.empty(len(actions), np.intp)

    def decode(self):
        """The path, as indices into the flattened grid."""
        scores = self.first_scores()
        if len(self.actions) == 1:
            self.path[0] = self.best_cell(scores)
        else:
            self.path[0] = self.trace(1, len(self.actions), scores, UNKNOWN)
        return self.path.base

    cdef Plane first_scores(self):
        """The path starts after the first move, so the cell before it is summed over, as the filter does."""
        cdef Belief belief = self.model.belief(self.model.prior)
        belief.step(self.motion_for(self.actions[0]).forward, self.likelihood_for(self.readings[0]))
        cdef Plane scores = belief.previous
        logs = np.asarray(<double[:scores.n_cells]>scores.values)
        belief.export(logs, True)
        scores.total_exponent = logs.max()
        self.sweep, self.unused = belief.sweep, [belief.spare, belief.current]
        return scores

    cdef Plane advance(self, Py_ssize_t first, Py_ssize_t end, Plane before, Py_ssize_t last,
                       Py_ssize_t cell):
        """The scores after the steps from `first` to `end`, for a path at `cell` after step `last`."""
        cdef Plane source = before, target
        cdef Py_ssize_t step, radius
        for step in range(first, end):
            PyErr_CheckSignals()
            self.step = step
            target = self.unused.pop() if self.unused else Plane(before.n_cells)
            radius = before.n_cells if cell == UNKNOWN else self.reach * (last - step)
            self.take_step(source, target, cell, radius)
            if source is not before:
                self.unused.append(source)
            source = target
        return source

    cdef int take_step(self, Plane source, Plane target, Py_ssize_t centre, Py_ssize_t radius) except -1:
        """Fill `target` with the next scores, at least within `radius` of the cell `centre`."""
        cdef Stencil logs = self.motion_for(self.actions[self.step]).logs
        cdef Likelihood likelihood = self.likelihood_for(self.readings[self.step])
        cdef Sweep sweep = self.sweep
        cdef Summary summary
        sweep.aim(logs, likelihood, source, target)
        sweep.first_block = max(0, centre - radius) // BLOCK
        sweep.end_block = min(sweep.n_blocks, (centre + radius) // BLOCK + 1)
        if likelihood.log_table != NULL:
            sweep.step.likelihood.values = likelihood.log_table
        sweep.step.keep, sweep.step.jump = -source.total_exponent, self.best_jump(logs, source)
        sweep.run(step_scores, 1, &summary)
        if summary.least < 0:
            raise ValueError("the likelihood must be finite and not negative in every free cell")
        if summary.exponent == -INFINITY:
            raise ValueError("the reading is impossible in every cell where the robot can be")
        target.total_exponent = summary.exponent
        self.reach = max(self.reach, source.n_cells if logs.kidnapping else logs.layout.reach)
        return 0

    cdef Py_ssize_t trace(self, Py_ssize_t first, Py_ssize_t end, Plane before, Py_ssize_t cell) except -1:
        """Fill in the path from `first` to `end`, where it is at `cell`. Returns the cell before."""
        if end - first == 1:
            if cell == UNKNOWN:
                cell = self.best_cell(self.advance(first, end, before, first, UNKNOWN))
            self.path[first] = cell
            return self.best_source(self.motion_for(self.actions[first]).logs, before, cell)

        cdef Py_ssize_t length = (end - first + self.pieces - 1) // self.pieces, start = first
        cdef list saved = [before]
        while start + length < end:
            saved.append(self.advance(start, start + length, saved[len(saved) - 1], end - 1, cell))
            start += length
        while start > first:
            scores = saved.pop()
            cell = self.trace(start, min(start + length, end), scores, cell)
            self.unused.append(scores)
            start -= length
        return self.trace(first, first + length, before, cell)

    cdef double best_jump(self, Stencil logs, Plane scores) noexcept:
        """The score with which a kidnapped robot arrives in any free cell."""
        if not logs.kidnapping:
            return -INFINITY
        return scores.total_exponent + (log(logs.kidnapping) - log(self.sweep.n_free))

    cdef Py_ssize_t best_cell(self, Plane scores) noexcept:
        """The first free cell with the best score."""
        cdef Py_ssize_t cell
        for cell in range(scores.n_cells):
            if scores.values[cell] == scores.total_exponent:
                if (self.sweep.step.free[cell // BLOCK] >> (cell % BLOCK)) & 1:
                    return cell
        return 0

    cdef Py_ssize_t best_source(self, Stencil logs, Plane scores, Py_ssize_t cell) noexcept:
        """Where the best path to `cell` was a step earlier, given that step's scores."""
        cdef Span span = logs.layout.spans[cell // BLOCK]
        cdef Py_ssize_t source = cell
        cdef const Term* term
        cdef double score, best = -INFINITY
        for term in logs.layout.terms[span.whole:span.end]:
            score = scores.values[cell + term.shift] + logs.weight_at(term, cell, -INFINITY)
            if score > best:
                best, source = score, cell + term.shift
        return self.best_cell(scores) if self.best_jump(logs, scores) > best else source
