"""Information criteria, and choosing the number of states."""

import numpy as np
import pandas as pd
import pytest
from models import blank, draw, random_model

import hmmc

# Of three states with three columns or five symbols, and two components in a mixture.
EMISSION_PARAMETERS = {
    "categorical": 12,
    "poisson": 9,
    "multinomial": 6,
    "spherical": 9 + 3,
    "diag": 9 + 9,
    "full": 9 + 18,
    "tied": 9 + 6,
    "mixture-spherical": 3 + 18 + 6,
    "mixture-diag": 3 + 18 + 18,
    "mixture-full": 3 + 18 + 36,
    "mixture-tied": 3 + 18 + 18,
}


def test_criteria_count_the_free_parameters(kind):
    model, X = random_model(kind), draw(kind, 50)[0]
    for letters, count in (model.params, 2 + 6 + EMISSION_PARAMETERS[kind]), ("t", 6), ("", 0):
        model.set_params(params=letters)
        assert model.aic(X) == pytest.approx(2 * count - 2 * model.score(X))
        assert model.bic([X, X]) == pytest.approx(np.log(100) * count - 4 * model.score(X))


@pytest.mark.parametrize("criterion", ["bic", "aic", "heldout"])
@pytest.mark.parametrize("parts", [1, 6])
def test_the_planted_number_wins(criterion, parts):
    X, template = np.split(draw("diag", 600, spread=5)[0], parts), blank("diag", random_state=0, tol=0.1)
    table, best = hmmc.select_model(template, X, (n for n in (1, 3, 2)), criterion)
    assert pd.DataFrame(table)["n_components"].tolist() == [1, 3, 2]
    assert best.score(X) == template.fit(X).score(X)


def test_bic_turns_down_spare_states():
    X = draw("poisson", 600, n=2, spread=5)[0]
    table, best = hmmc.select_model(template := blank("poisson", random_state=0, tol=0.01), X, range(1, 5))
    assert (best.n_components, best.bic(X)) == (2, table["bic"].min())
    assert not hasattr(template, "lambdas_")


@pytest.mark.parametrize(
    "options", [{"criterion": "best"}, {"n_components": []}, {"n_components": [0]}, {"heldout": 1}], ids=str
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        hmmc.select_model(blank("diag"), draw("diag", 20)[0], **{"criterion": "heldout"} | options)
