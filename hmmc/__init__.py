"""Fast, exact hidden Markov models."""

from pkgutil import extend_path

# In a source folder this package shadows the installed one, which holds the compiled kernels.
__path__ = extend_path(__path__, __name__)
