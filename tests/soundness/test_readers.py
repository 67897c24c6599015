"""Fuzzing of the readers. `--cases` and `--first-seed` choose other damage."""

import pytest
from soundness import readers

from hmmc.grid import load_map


def test_saved_models(check_seeds):
    check_seeds(readers.check_saved_model, 300)


def test_json_models(check_seeds):
    check_seeds(readers.check_json_model, 200)


def test_tagged_corpora(check_seeds):
    check_seeds(readers.check_tagged_corpus, 200)


def test_maps(check_seeds):
    check_seeds(readers.check_map, 200)


def test_a_map_whose_image_has_too_long_a_name(tmp_path):
    (tmp_path / "map.yaml").write_text(readers.MAP_FIELDS.format("raw").replace("map.img", "x" * 3000))
    with pytest.raises(FileNotFoundError, match="image"):
        load_map(tmp_path / "map.yaml")
