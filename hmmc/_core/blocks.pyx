"""Large blocks of working memory, kept from one call to the next.

The system hands out fresh pages more slowly than a recursion fills them, and malloc gives large blocks
straight back to it.
"""

cimport cython
cimport numpy as cnp

from hmmc._core.arrays cimport SANITIZED, new_vector

cnp.import_array()

cdef Py_ssize_t MOST_IDLE_BYTES = 0 if SANITIZED else 64 << 20
cdef list idle = []  # oldest first


@cython.final
@cython.no_gc
cdef class Lease:
    cdef cnp.ndarray block

    def __dealloc__(self):
        if self.block is None or idle is None or cnp.PyArray_SIZE(self.block) > MOST_IDLE_BYTES:
            return
        idle.append(self.block)
        cdef Py_ssize_t size = 0
        for block in idle:
            size += cnp.PyArray_SIZE(block)
        while size > MOST_IDLE_BYTES:
            size -= cnp.PyArray_SIZE(idle.pop(0))


cdef char* lease(list owner, Py_ssize_t size) except NULL:
    """At least `size` bytes, for as long as `owner` lives."""
    cdef Lease held = Lease.__new__(Lease)
    cdef Py_ssize_t i
    for i in range(len(idle) - 1, -1, -1):
        if size <= cnp.PyArray_SIZE(idle[i]) <= 2 * size:
            held.block = idle.pop(i)
            break
    else:  # NumPy asks for huge pages, whose first touch is far cheaper
        held.block = new_vector(size, cnp.NPY_UINT8)
    owner.append(held)
    return <char*>cnp.PyArray_DATA(held.block)


def release_idle():
    """For measuring memory, which would otherwise depend on what earlier calls left."""
    idle.clear()
