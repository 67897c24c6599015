"""A motion's transition matrix: a layout, and the weights in its slots. New weights need no new layout."""

cimport numpy as cnp
from libc.math cimport log2

from hmmc._core.grid_block cimport BLOCK, VECTORS, pick
from hmmc._core.grid_layout cimport Addend, Span
from hmmc._core.vector cimport LANES, choose, equal, splat, vec, vectors, vlog

cnp.import_array()


cdef class Stencil:
    """Made by `weighted`."""

    def __cinit__(self, Layout layout not None, double kidnapping):
        cdef cnp.npy_intp size = layout.n_slots + LANES
        self.layout, self.kidnapping = layout, kidnapping
        self.memory = cnp.PyArray_ZEROS(1, &size, cnp.NPY_DOUBLE, 0)
        self.weights = <double*>cnp.PyArray_DATA(self.memory)

    cdef double weight_at(self, const Term* term, Py_ssize_t cell, double absent) noexcept:
        if term.cells == 0:
            return self.weights[term.slot + cell % BLOCK]
        return self.weights[term.slot] if term.cells >> (cell % BLOCK) & 1 else absent

    def logarithm(self, Py_ssize_t n_free):
        """A copy that holds the log of each transition probability, its share of kidnapping included."""
        cdef Stencil logs = Stencil(self.layout, self.kidnapping)
        cdef double keep = 1 - self.kidnapping, jump = self.kidnapping / n_free
        cdef vec weights
        cdef Py_ssize_t k
        for k in range(self.layout.n_slots // LANES + 1):
            weights = vectors(self.weights)[k]
            vectors(logs.weights)[k] = vlog(choose(equal(weights, splat(0)), weights, weights * keep + jump))
        return logs

    def draw(self, Py_ssize_t cell, double uniform):
        """Where a robot goes from `cell`, given a number in [0, 1). For a transposed stencil."""
        cdef Span span = self.layout.spans[cell // BLOCK]
        cdef Py_ssize_t destination = cell
        cdef const Term* term
        cdef double weight
        for term in self.layout.terms[span.whole:span.end]:
            weight = self.weight_at(term, cell, 0)
            if weight > 0 and uniform >= 0:
                destination = cell + term.shift
                uniform -= weight
        return destination


def weighted(Layout layout not None, list probabilities, double total, double kidnapping):
    """The stencil whose moves have these positive probabilities, divided by their total."""
    cdef Stencil stencil = Stencil(layout, kidnapping)
    cdef double* weights = stencil.weights
    cdef double least = 1
    cdef vec sums[VECTORS]
    cdef Py_ssize_t move, slot
    cdef int i
    for move in range(layout.n_moves):
        weights[move] = <double>probabilities[move] / total
        least = min(least, weights[move])
    stencil.log2_least = log2(least)
    cdef const Addend* addend = layout.addends
    cdef const Addend* end = layout.addends + layout.n_addends
    while addend < end:
        slot = addend.slot
        if not addend.cells:
            weights[slot] += weights[addend.move]
            addend += 1
            continue
        for i in range(VECTORS):
            sums[i] = splat(0)
        while addend < end and addend.slot == slot:
            for i in range(VECTORS):
                sums[i] += pick(addend.cells, i, splat(weights[addend.move]), splat(0))
            addend += 1
        for i in range(VECTORS):
            vectors(weights + slot)[i] = sums[i]
    return stencil
