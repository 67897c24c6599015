"""Random hostile models against a high-precision oracle. `--cases` and `--first-seed` choose others."""

import shutil
from functools import partial

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from soundness import hostile, outliers, properties, wide

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).maxexp < 16384 or not shutil.which("cc"),
    reason="the oracle needs a C compiler, and a long double that is wider than a double",
)


def test_the_wide_oracle_agrees_with_sixty_digits():
    cases = (hostile.draw_case(np.random.default_rng(seed)) for seed in range(150))
    for case in (case for case in cases if len(case.start) < 5):
        problem = case.start, case.transmat, case.logs[:40].astype(float)
        got, expected = wide.Oracle(*problem[:2]).solve(problem[2]), oracle.exact(*problem)
        if expected is None:
            assert oracle.exact(*problem[:2], problem[2][: got + 1]) is None
            assert got == 0 or oracle.exact(*problem[:2], problem[2][:got])
            continue
        assert_allclose([got[0], got[-1]], [expected[0], expected[-1]], rtol=3e-16, atol=1e-17)
        for mine, theirs in zip(got[1:-1], expected[1:-1], strict=True):
            assert_allclose(mine, theirs, rtol=5e-16, atol=1e-220)


def test_the_oracles_densities_agree_with_scipy():
    rng = np.random.default_rng(0)
    X, means, roots = rng.normal(size=(9, 4)), rng.normal(size=(3, 4)), rng.normal(size=(3, 4, 9))
    expected = [multivariate_normal(*state).logpdf(X) for state in zip(means, roots @ roots.mT, strict=True)]
    assert_allclose(hostile.log_densities(X, means, roots @ roots.mT).T, expected, rtol=1e-13)


def test_hostile_models(check_seeds):
    check_seeds(partial(properties.check, hostile.draw_case), 500)


def test_a_few_outliers_in_long_sequences(check_seeds):
    check_seeds(partial(properties.check, outliers.draw_case), 40)
