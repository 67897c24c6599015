"""A two-state chain to play with in a notebook."""

import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hmmc._arguments import Seed, as_generator, check_integer
from hmmc._estimators import GaussianHMM
from hmmc.plot._timeline import probabilities, states

VARIANCE_EXPONENTS = (-8, 1)


def explorer(n_steps: int = 200, *, random_state: Seed = 0) -> Any:
    """A notebook widget with sliders for a two-state chain's switch probability and its noise.

    The states emit 0 and 1, plus Gaussian noise with a variance from 1e-8 to 10. The picture shows the
    true states, the decoded ones and the posterior. The random numbers stay the same as the sliders move.

    Parameters
    ----------
    n_steps : int, default=200
    random_state : int, RandomState or Generator, default=0

    Returns
    -------
    ipywidgets.VBox
        Its children are the two sliders, a line that counts the errors, and the picture.
    """
    try:
        import ipywidgets as widgets
    except ImportError as error:
        raise ImportError("the explorer needs ipywidgets: run `pip install ipywidgets`") from error
    rng, n_steps = as_generator(random_state), check_integer(n_steps, "n_steps", 1)
    luck, noise = rng.random(n_steps), rng.standard_normal(n_steps)
    shared = {"continuous_update": False, "style": {"description_width": "9em"}, "layout": {"width": "36em"}}
    switch = widgets.FloatSlider(0.05, min=0, max=1, step=0.01, description="switch probability", **shared)
    least, most = VARIANCE_EXPONENTS
    variance = widgets.FloatLogSlider(0.25, min=least, max=most, description="noise variance", **shared)
    summary, picture = widgets.Label(), widgets.Image(format="png")

    def refresh(change: object = None) -> None:
        summary.value, picture.value = _render(switch.value, variance.value, luck, noise)

    switch.observe(refresh, "value")
    variance.observe(refresh, "value")
    refresh()
    return widgets.VBox([switch, variance, summary, picture])


def _render(switch: float, variance: float, luck: np.ndarray, noise: np.ndarray) -> tuple[str, bytes]:
    model = GaussianHMM(2)
    model.startprob_, model.transmat_ = [0.5, 0.5], [[1 - switch, switch], [switch, 1 - switch]]
    model.means_, model.covars_ = [[0], [1]], [[variance], [variance]]
    truth = np.cumsum(luck < np.append(0.5, np.full(len(luck) - 1, switch))) % 2
    X = truth + np.sqrt(variance) * noise
    decoded = model.predict(X)

    figure = Figure((8, 5.5), layout="constrained")  # unknown to pyplot, so that figures do not pile up
    axes = figure.subplots(3, sharex=True)
    for ax, path, title in zip(axes, (truth, decoded), ("true states", "decoded states"), strict=False):
        states(path, X, state_names=["state 0", "state 1"], ax=ax).set(title=title, xlabel="")
    probabilities(model, X, ax=axes[2]).set_title("posterior")
    figure.savefig(png := io.BytesIO(), format="png", dpi=90)
    n_wrong, n_wrong_alone = np.count_nonzero(decoded != truth), np.count_nonzero((X > 0.5) != truth)
    summary = f"Wrong at {n_wrong} of {len(X)} steps; taking the nearer mean is wrong at {n_wrong_alone}."
    return summary, png.getvalue()
