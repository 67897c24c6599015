"""Which builds of the kernels this processor can run."""

cdef extern from "cpu.h":
    bint cpu_has_avx2()
    bint cpu_has_avx512()


def instruction_sets():
    """Their names, slowest first."""
    return ["baseline"] + ["avx2"] * bool(cpu_has_avx2()) + ["avx512"] * bool(cpu_has_avx512())
