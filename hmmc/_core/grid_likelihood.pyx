"""A reading's likelihood in each cell, as the kernels take it. No array is copied."""

cimport numpy as cnp

from hmmc._core.grid_block cimport BLOCK

import numpy as np

cnp.import_array()

cdef enum:
    MAX_FEW_CLASSES = 16

# The class in each place of a table for `look_up_nibbles`.
NIBBLE_TABLE = np.append(np.arange(16), np.arange(256)[:, None] >> [0, 4] & 15)


cdef class Likelihood:
    """Made by `from_table` or `from_array`."""

    def __reduce__(self):
        if self.classes is None:
            return from_array, (self.values, self.is_log)
        return from_table, (self.values, self.classes)

    @property
    def is_log(self):
        return self.field.form == LOG_ARRAY


def packed_classes(cnp.ndarray classes, Py_ssize_t n_classes):
    """For `from_table`: up to 256 classes, as whole blocks of bytes."""
    codes = np.pad(classes.ravel(), (0, BLOCK + classes.size % 2))
    return codes[::2] | codes[1::2] << 4 if n_classes <= MAX_FEW_CLASSES else codes


def from_table(cnp.ndarray table, cnp.ndarray classes):
    """A contiguous table over classes, which are a bit set if there are two, or else `packed_classes`."""
    cdef Likelihood made = Likelihood()
    made.field.form, entries = TWO_CLASSES if len(table) == 2 else CLASSES, table
    if 2 != len(table) <= MAX_FEW_CLASSES:
        made.field.form, entries = FEW_CLASSES, table.take(NIBBLE_TABLE, mode="clip")
    made.tables = entries, np.log(entries, out=np.full(len(entries), -np.inf), where=entries > 0)
    made.field.values = <double*>cnp.PyArray_DATA(made.tables[0])
    made.log_table = <double*>cnp.PyArray_DATA(made.tables[1])
    made.field.classes = cnp.PyArray_DATA(classes)
    made.least, made.field.mild = table.min(initial=1, where=table > 0), table.min() > 1e-30
    made.values, made.classes = table, classes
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
