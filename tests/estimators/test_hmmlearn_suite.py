"""hmmlearn's own tests, on our classes. tests/hmmlearn_plugin.py lists those left out, and why."""

import os
import re
import subprocess
import sys
from pathlib import Path

import hmmlearn

TESTS = Path(__file__).resolve().parents[1]


def test_hmmlearns_tests_pass(tmp_path):
    folder = Path(hmmlearn.__file__).parent / "tests"
    files = sorted(folder.glob("test_*_hmm*.py"))
    (tmp_path / "pytest.ini").touch()
    # A process of its own, because those tests change NumPy's error handling when they are imported.
    options = [
        "-q",
        "-c",
        tmp_path / "pytest.ini",
        "-p",
        "hmmlearn_plugin",
        "-p",
        "no:cacheprovider",
        "--tb=short",
    ]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *files],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(TESTS), *sys.path])},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) >= 70
