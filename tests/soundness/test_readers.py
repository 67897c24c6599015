"""Fuzzing of the readers. `--cases` and `--first-seed` choose other damage."""

from soundness import readers


def test_saved_models(check_seeds):
    check_seeds(readers.check_saved_model, 300)


def test_json_models(check_seeds):
    check_seeds(readers.check_json_model, 200)


def test_tagged_corpora(check_seeds):
    check_seeds(readers.check_tagged_corpus, 200)


def test_maps(check_seeds):
    check_seeds(readers.check_map, 200)
