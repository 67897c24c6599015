import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from hmmc import plot
from hmmc.text import JsonModel, Tagger

WORDS = ["fish", "$\\bad{$", "fish", "swim", "$"]


def random_model(n_states):
    rng, words = np.random.default_rng(0), sorted(set(WORDS))
    moves = rng.dirichlet(np.ones(n_states + 1), n_states + 1)
    names = ["$", "$^$", *(f"T{state}" for state in range(2, n_states))]
    return JsonModel(names, words, moves, rng.dirichlet(np.ones(len(words)), n_states))


def numbers(ax, n_states):
    return np.array([text.get_text().strip("<>") for text in ax.texts], float).reshape(-1, n_states)


def highlighted(ax):
    boxes = [segment for segment in ax.collections[-1].get_segments() if len(segment) == 5]
    return [round(box[:4, 1].mean()) for box in boxes]


def test_25_tags_are_readable_and_the_scores_are_the_models(texts_of):
    model = random_model(25)
    ax = plot.trellis(model, WORDS)
    assert {*WORDS, *model.states, "(end)"} <= set(texts_of(ax))
    assert min(text.get_fontsize() for text in ax.texts) >= 7
    assert_allclose(numbers(ax, 25)[:-1], model.trellis(WORDS).log_viterbi, atol=0.0501)
    log_prob, path = model.decode(WORDS)
    assert numbers(ax, 25)[-1].max() == round(log_prob, 1)
    assert [model.states[state] for state in highlighted(ax)] == [*path, path[-1]]


def test_forward_beliefs():
    model = random_model(3)
    expected = [list(beliefs.values()) for beliefs in model.forward(WORDS)]
    assert_allclose(numbers(plot.trellis(model, WORDS, scores="forward"), 3)[:-1], expected, atol=0.01)


def test_impossible_nodes_are_left_out():
    tagger = Tagger(plain=True).fit([[("dogs", "N"), ("bark", "V")]])
    positions = [text.get_position() for text in plot.trellis(tagger, ["dogs", "bark"]).texts]
    assert positions == [(0, 0), (1, 1), (2, 1)]


def test_each_frame_has_the_best_path_so_far(levels, tmp_path):
    X = [0, 3, -1, 3, 6]
    animation, seen = plot.animate_trellis(levels, X), []
    ax = animation._fig.axes[0]

    def look(frame, total):
        seen.append((highlighted(ax), sum(text.get_visible() for text in ax.texts)))

    animation.save(tmp_path / "trellis.gif", "pillow", dpi=30, progress_callback=look)
    assert seen == [(levels.predict(X[:n]).tolist(), 2 * n) for n in range(1, 6)]
    with Image.open(tmp_path / "trellis.gif") as gif:
        assert gif.n_frames == 5


def test_bad_input_is_named(levels):
    for call, message in [
        (lambda: plot.trellis(levels, np.zeros(101)), "100 steps"),
        (lambda: plot.trellis(levels, [[0, 1], [0, 1, 2]]), "one sequence"),
        (lambda: plot.trellis(levels, [0], scores="backward"), "scores must be"),
        (lambda: plot.trellis(random_model(2), "fish swim"), "list of words"),
        (lambda: plot.trellis(Tagger().fit([[("a", "N")]]), ["a"]), "plain=True"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
