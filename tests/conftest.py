import os
from pathlib import Path

import pytest
from soundness import seeds

TESTS = Path(__file__).resolve().parent
SHARED = TESTS.parents[1] / "shared"
# Their subjects lie outside the kernels, so each instruction set would tell the same.
BESIDE_THE_KERNELS = (
    "estimators/test_sklearn.py",
    "grid/test_maps.py",
    "models/test_dask.py",
    "plot",
    "soundness/test_memory.py",
    "soundness/test_readers.py",
    "soundness/test_team.py",
    "test_storage.py",
    "text/test_tagged_files.py",
)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the repository."""
    folder = SHARED / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared/data is absent")
    return folder


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, help="how many random cases each test in tests/soundness tries")
    parser.addoption("--first-seed", type=int, default=0, help="the seed of the first of them")
    parser.addoption("--kernels", action="store_true", help="only tests that the instruction set can affect")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("kernels") and collection_path in map(TESTS.joinpath, BESIDE_THE_KERNELS):
        return True


@pytest.fixture
def check_seeds(request):
    """Runs `check(seed)` on a sample of seeds, or on those that the command line asks for."""

    def run(check, sample):
        first, asked = request.config.getoption("first_seed"), request.config.getoption("cases")
        runner = seeds.failures_on_every_core if (asked or 0) > seeds.BATCH else seeds.failures
        if found := runner(check, range(first, first + (asked or sample))):
            pytest.fail("\n".join([f"{len(found)} failed:", *found[:50]]), pytrace=False)

    return run
