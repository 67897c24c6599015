"""The compiled kernels.

Each is built once for each instruction set, into a folder of that name. One folder joins this
package's path, so ``hmmc._core.forward`` is the best build that the processor runs, or the one that
the environment variable ``HMMC_ISA`` names.
"""

import os

import hmmc


def _find_builds() -> str:
    for package in hmmc.__path__:
        if os.path.isdir(os.path.join(package, "_core", "portable")):
            return os.path.join(package, "_core")
    raise ImportError("hmmc's kernels are not compiled: run `pip install .` in its source folder")


_builds = _find_builds()
__path__.append(os.path.join(_builds, "portable"))

from hmmc._core.cpu import instruction_sets  # noqa: E402

AVAILABLE = [name for name in instruction_sets() if os.path.isdir(os.path.join(_builds, name))]
ISA = os.environ.get("HMMC_ISA") or AVAILABLE[-1]
if ISA not in AVAILABLE:
    raise ImportError(f"HMMC_ISA is {ISA!r}, but this machine runs only {', '.join(AVAILABLE)}")
__path__.append(os.path.join(_builds, ISA))
