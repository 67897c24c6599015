# A square matrix laid out for the tile product: in panels of a few columns, each read from top to bottom.

from hmmc._core.tile cimport PANEL
from hmmc._core.vector cimport LANES, hmax, load, load_strided, splat, vec, vectors, vmax

cdef enum:
    GROUP = 6  # panels that are handled together; the product takes 1, 2 or 3 at a time
    BLOCK = 64  # rows that are packed together

# Entry (i, j) of the matrix lies at i * down + j * across.
ctypedef struct Packing:
    double* out
    const double* matrix
    Py_ssize_t n, width, down, across
    double padding
    double* greatest  # entry of each group


cdef inline Py_ssize_t count_panels(Py_ssize_t width) noexcept nogil:
    return (width // LANES + PANEL - 1) // PANEL


cdef inline Py_ssize_t count_groups(Py_ssize_t width) noexcept nogil:
    return (count_panels(width) + GROUP - 1) // GROUP


cdef inline vec pack_rows(
    Packing p, Py_ssize_t panel, Py_ssize_t begin, Py_ssize_t end, Py_ssize_t across, vec greatest
) noexcept nogil:
    cdef Py_ssize_t span = PANEL * LANES, first = panel * span, i, j
    cdef Py_ssize_t whole = min(span, max(p.n - first, 0)) // LANES, used = min(span, p.width - first)
    cdef double* out
    cdef const double* row
    for i in range(begin, end):
        out, row = p.out + (panel * p.n + i) * span, p.matrix + i * p.down + first * across
        for j in range(whole):
            vectors(out)[j] = load(row + j * LANES) if across == 1 else load_strided(
                row + j * LANES * across, across
            )
            greatest = vmax(greatest, vectors(out)[j])
        for j in range(whole * LANES, used):
            out[j] = row[j * across] if first + j < p.n else p.padding
            greatest = vmax(greatest, splat(out[j]))
    return greatest


cdef inline void pack_group(void* context, Py_ssize_t group, int _seat) noexcept nogil:
    cdef Packing p = (<Packing*>context)[0]
    cdef Py_ssize_t block, panel, end
    cdef vec greatest = splat(0)
    for block in range((p.n + BLOCK - 1) // BLOCK):
        end = min(p.n, (block + 1) * BLOCK)
        for panel in range(group * GROUP, min((group + 1) * GROUP, count_panels(p.width))):
            if p.across == 1:
                greatest = pack_rows(p, panel, block * BLOCK, end, 1, greatest)
            else:
                greatest = pack_rows(p, panel, block * BLOCK, end, p.across, greatest)
    p.greatest[group] = hmax(greatest)
