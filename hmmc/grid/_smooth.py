"""The forward-backward algorithm on a grid.

The backward pass is the filter itself, run on the transposed motions. The result holds the filtered
beliefs until then, as logs where doubles would underflow, and each is weighed in like a reading.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmc._core.grid_likelihood import from_array
from hmmc._memory import require_memory
from hmmc.grid._model import Model, at_step

TERMS_WORTH_A_PASS = 6  # a motion with more gets a pass of its own, and is not redone in the next two


def smooth(model: Model, actions: list[Any], readings: list[Any]) -> NDArray[np.float64]:
    request = "smoothing {} steps on this grid, unlike decoding them,"
    require_memory(8 * len(actions) * model.geometry.n_cells, request, len(actions))
    beliefs = np.empty((len(actions), *model.geometry.shape))
    motion_for, likelihood_for = model.motions.find, model.sensor.find

    state, is_log = model.belief(model.prior), []
    for step, (action, reading) in enumerate(zip(actions, readings, strict=True)):
        try:
            state.step(motion_for(action).forward, likelihood_for(reading))
        except ValueError as error:
            raise at_step(step, error) from None
        is_log.append(not state.current.fits_doubles())
        state.export(beliefs[step], is_log[step])

    state.current.assign_evenly(model.geometry.free_bits, model.geometry.n_free)
    back = still = motion_for(None).forward
    for step in reversed(range(len(actions))):
        if back.layout.terms_per_block > TERMS_WORTH_A_PASS:
            state.step(back, model.sensor.silence)
            back = still
        belief = beliefs[step]
        state.preview(back, from_array(belief, is_log[step]), state.current, belief)
        state.step(back, likelihood_for(readings[step]))
        back = motion_for(actions[step]).backward
    return beliefs
