"""A reading's likelihood in each cell, as the kernels take it. No array is copied."""

cimport numpy as cnp

import numpy as np

cnp.import_array()


cdef class Likelihood:
    """Made by `from_table` or `from_array`."""

    def __reduce__(self):
        if self.classes is None:
            return from_array, (self.values, self.is_log)
        return from_table, (self.values, self.classes)

    @property
    def is_log(self):
        return self.field.form == LOG_ARRAY


def from_table(cnp.ndarray table, cnp.ndarray classes):
    """A contiguous table over classes, which are a bit set (uint32) or whole blocks of bytes."""
    cdef Likelihood made = Likelihood()
    cdef cnp.ndarray logs = np.log(table, out=np.full(len(table), -np.inf), where=table > 0)
    made.field.form = TWO_CLASSES if classes.dtype == np.uint32 else CLASSES
    made.field.values, made.log_table = <double*>cnp.PyArray_DATA(table), <double*>cnp.PyArray_DATA(logs)
    made.field.classes = cnp.PyArray_DATA(classes)
    made.least, made.field.mild = table.min(initial=1, where=table > 0), table.min() > 1e-30
    made.values, made.logs, made.classes = table, logs, classes
    return made


def from_array(values, bint is_log=False):
    """A value for each cell. The kernels find out whether the values are valid."""
    cdef Likelihood made = Likelihood()
    cdef cnp.ndarray array = cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE,
                                                  cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)
    made.field.form = LOG_ARRAY if is_log else ARRAY
    made.field.values, made.field.n_cells = <double*>cnp.PyArray_DATA(array), cnp.PyArray_SIZE(array)
    made.values = array
    return made
