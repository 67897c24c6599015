"""Files that version 1 of the format wrote must open in every later release. Never rewrite them."""

from pathlib import Path

import numpy as np
import pytest

import hmmc

FOLDER = Path(__file__).resolve().parents[1] / "fixtures" / "version1"
STEPS = np.arange(60)
SERIES = np.sin(STEPS * 1.7) + 3 * (STEPS // 10 % 2)
COLUMNS = {
    "flag": STEPS % 3 // 2,
    "count": STEPS * 7 % 11,
    "wait": np.exp(SERIES),
    "angle": np.cos(STEPS),
    "level": SERIES,
}
ARGUMENTS = {
    "mixed": {"X": COLUMNS},
    "autoregressive": {"X": SERIES},
    "stationary": {"X": SERIES},
    "sparse": {"X": SERIES},
    "covariates": {"X": SERIES, "covariates": (STEPS % 4)[:, None]},
}
SCORES = {
    "mixed": -494.8080883158,
    "autoregressive": -79.978600512,
    "stationary": -81.542465345,
    "sparse": -79.4121029039,
    "covariates": -77.8411563572,
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_version_1_file_scores_as_it_did(name):
    assert hmmc.load(FOLDER / f"{name}.hmmc").score(**ARGUMENTS[name]) == pytest.approx(
        SCORES[name], rel=1e-9
    )
