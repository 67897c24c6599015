"""Evidence that is the product of independent parts."""

cimport numpy as cnp
from cpython.ref cimport PyObject

from hmmc._core.arrays cimport reserve_bytes
from hmmc._core.chain cimport CHUNK
from hmmc._core.rows cimport add
from hmmc._core.source cimport Source

cnp.import_array()


cdef class Joint(Source):
    """Parts that are independent given the state. Each keeps its own `totals`."""

    cdef readonly tuple parts
    cdef Py_ssize_t n_parts, block
    cdef PyObject** part  # `parts`, to be read without the GIL

    def __cinit__(self, parts):
        cdef Source source
        self.parts = tuple(parts)
        self.n_parts = len(self.parts)
        self.set_shape(self.parts[0].n_steps, self.parts[0].n_states)
        self.part = <PyObject**>reserve_bytes(self.memory, self.n_parts * sizeof(PyObject*))
        for i, source in enumerate(self.parts):
            if source.n_steps != self.n_steps or source.n_states != self.n_states:
                raise ValueError(
                    f"the emissions disagree: {self.n_steps} steps and {self.n_states} states in one part, "
                    f"and {source.n_steps} and {source.n_states} in another"
                )
            self.part[i] = <PyObject*>source
            self.n_statistics += source.n_statistics
            self.n_scratch = max(self.n_scratch, source.n_scratch)
            self.cost += source.cost + self.width / 2.0
        self.block = (CHUNK + 1) * self.width
        self.n_scratch += self.block

    cdef int prepare(self, bint logs, bint gathering) except -1:
        for source in self.parts:
            (<Source>source).team = self.team
            (<Source>source).prepare(True, gathering)
        return 0

    cdef int check(self) except -1:
        errors = []
        for source in self.parts:  # all of them, so that none is left marked as faulty
            try:
                (<Source>source).check()
            except ValueError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return 0

    def take_origins(self, other):
        for mine, theirs in zip(self.parts, other.parts):
            mine.take_origins(theirs)

    cdef int keep_totals(self, const double* statistics) except -1:
        for source in self.parts:
            (<Source>source).keep_totals(statistics)
            statistics += (<Source>source).n_statistics
        return 0

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t i
        (<Source>self.part[0]).log_rows(time, n, out, scratch)
        for i in range(1, self.n_parts):
            (<Source>self.part[i]).log_rows(time, n, scratch, scratch + self.block)
            add(out, scratch, n * self.width)

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_parts):
            (<Source>self.part[i]).gather(time, n, posteriors, statistics, scratch)
            statistics += (<Source>self.part[i]).n_statistics
