import matplotlib
import pytest
from matplotlib import pyplot

import hmmc

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def levels():
    """Two sticky states that emit 0 and 5, with unit noise."""
    model = hmmc.GaussianHMM(2, random_state=0)
    model.startprob_, model.transmat_ = [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]]
    model.means_, model.covars_ = [[0], [5]], [[1], [1]]
    return model


@pytest.fixture
def texts_of():
    """Draws a figure, checks that its texts are apart and on the page, and gives them."""

    def draw(ax):
        figure = ax.figure
        figure.draw_without_rendering()
        legend = ax.get_legend()
        texts = [*ax.texts, *(legend.get_texts() if legend else ()), ax.title]
        if ax.axison:
            for axis in ax.xaxis, ax.yaxis:
                low, high = sorted(axis.get_view_interval())
                texts += [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
                texts.append(axis.label)
        texts = [text for text in texts if text.get_visible() and text.get_text()]
        boxes = [text.get_window_extent().padded(-1) for text in texts]
        for text, box in zip(texts, boxes, strict=True):
            assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), text
            if text.get_rotation() % 90 == 0:  # the box of a slanted text is far larger than the text
                assert box.count_overlaps(boxes) <= 1, text
        return [text.get_text() for text in texts]

    return draw
