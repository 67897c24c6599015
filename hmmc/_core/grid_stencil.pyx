"""A motion's transition matrix, stored by blocks of its diagonals.

On the flattened grid, a move is a constant shift that only some cells may make. So each block of 32
cells lists its terms: a shift, a weight, and a bit for each cell that takes part. Dimensions, walls,
edges, wrapping and headings all end up in those bits, and no kernel knows of them. Moves with the same
shift are summed, so that a pair of cells has one weight, as the decoder needs.
"""

from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.math cimport log
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from hmmc._core.grid_block cimport ALL_CELLS, BLOCK, VECTORS, pick
from hmmc._core.vector cimport LANES, choose, equal, load, splat, store, vec, vlog


cdef void* resized(void* memory, size_t n_bytes) except NULL:
    memory = PyMem_Realloc(memory, n_bytes)
    if memory == NULL:
        raise MemoryError(f"cannot allocate {n_bytes:,} bytes for a motion on this grid")
    return memory


cdef void* copied(const void* memory, size_t n_bytes) except NULL:
    cdef void* copy = resized(NULL, n_bytes)
    return memcpy(copy, memory, n_bytes) if n_bytes else copy


cdef class Stencil:
    """Empty until `grid_assemble` fills it."""

    def __cinit__(self, Py_ssize_t n_blocks, double kidnapping):
        self.n_blocks, self.kidnapping = n_blocks, kidnapping
        self.spans = <Span*>resized(NULL, n_blocks * sizeof(Span))

    def __dealloc__(self):
        PyMem_Free(self.spans)
        PyMem_Free(self.terms)
        PyMem_Free(self.cell_weights)

    cdef int add_term(self, int32_t shift, uint32_t cells, double weight) except -1:
        if self.n_terms == self.term_room:
            self.terms = <Term*>resized(self.terms, (2 * self.n_terms + 16) * sizeof(Term))
            self.term_room = 2 * self.n_terms + 16
        cdef Term* term = self.terms + self.n_terms
        term.shift, term.cells, term.weight.shared = shift, cells, weight
        self.n_terms += 1
        return 0

    cdef int add_summed_terms(self, int32_t shift, const uint32_t* cells, const double* weights,
                              Py_ssize_t count) except -1:
        """Add one or more moves of the same shift, as terms that share no cell."""
        cdef uint32_t both = cells[0] & cells[1] if count == 2 else 0
        cdef vec sums[VECTORS]
        cdef Py_ssize_t move
        cdef int i
        if count <= 2:
            for move in range(count):
                if cells[move] != both:
                    self.add_term(shift, cells[move] & ~both, weights[move])
            return self.add_term(shift, both, weights[0] + weights[1]) if both else 0

        if self.n_cell_weights == self.cell_weight_room:
            self.cell_weights = <double*>resized(self.cell_weights, (2 * self.n_cell_weights + BLOCK) * 8)
            self.cell_weight_room = 2 * self.n_cell_weights + BLOCK
        for i in range(VECTORS):
            sums[i] = splat(0)
        for move in range(count):
            for i in range(VECTORS):
                sums[i] += pick(cells[move], i, splat(weights[move]), splat(0))
        for i in range(VECTORS):
            store(self.cell_weights + self.n_cell_weights + i * LANES, sums[i])
        self.add_term(shift, 0, 0)
        self.terms[self.n_terms - 1].weight.first = self.n_cell_weights
        self.n_cell_weights += BLOCK
        return 0

    cdef Span sort_terms(self, Py_ssize_t first) noexcept:
        """Sort the newest terms by kind, so that a kernel's loops need no branch."""
        cdef Span span = Span(first, first, self.n_terms, self.n_terms)
        cdef Term* terms = self.terms
        cdef Py_ssize_t k = first
        while k < span.varying:
            if terms[k].cells == 0:
                span.varying -= 1
                terms[k], terms[span.varying] = terms[span.varying], terms[k]
                continue
            if terms[k].cells == ALL_CELLS:
                terms[k], terms[span.partial] = terms[span.partial], terms[k]
                span.partial += 1
            k += 1
        return span

    cdef double weight_at(self, const Term* term, Py_ssize_t cell, double absent) noexcept:
        if term.cells == 0:
            return self.cell_weights[term.weight.first + cell % BLOCK]
        return term.weight.shared if term.cells >> (cell % BLOCK) & 1 else absent

    def logarithm(self, Py_ssize_t n_free):
        """A copy that holds the log of each transition probability, its share of kidnapping included."""
        cdef Stencil logs = Stencil(self.n_blocks, self.kidnapping)
        cdef double keep = 1 - self.kidnapping, jump = self.kidnapping / n_free
        cdef vec weights
        cdef Py_ssize_t k
        memcpy(logs.spans, self.spans, self.n_blocks * sizeof(Span))
        logs.terms = <Term*>copied(self.terms, self.n_terms * sizeof(Term))
        logs.cell_weights = <double*>copied(self.cell_weights, self.n_cell_weights * sizeof(double))
        logs.terms_per_block, logs.lead, logs.reach = self.terms_per_block, self.lead, self.reach
        for k in range(self.n_terms):
            if self.terms[k].cells:
                logs.terms[k].weight.shared = log(keep * self.terms[k].weight.shared + jump)
        for k in range(self.n_cell_weights // LANES):
            weights = load(self.cell_weights + k * LANES)
            weights = choose(equal(weights, splat(0)), weights, weights * keep + jump)
            store(logs.cell_weights + k * LANES, vlog(weights))
        return logs

    def draw(self, Py_ssize_t cell, double uniform):
        """Where a robot goes from `cell`, given a number in [0, 1). For a transposed stencil."""
        cdef Span span = self.spans[cell // BLOCK]
        cdef Py_ssize_t k, destination = cell
        cdef double weight
        for k in range(span.whole, span.end):
            weight = self.weight_at(self.terms + k, cell, 0)
            if weight > 0 and uniform >= 0:
                destination = cell + self.terms[k].shift
                uniform -= weight
        return destination
