"""Sphinx's settings. The build needs no network; examples whose corpus is absent are shown but not run."""

import os
from pathlib import Path

import nltk

import hmmc

MODULES = hmmc, hmmc.emissions, hmmc.inference, hmmc.text, hmmc.grid, hmmc.plot

project, release = "hmmc", hmmc.__version__
author = copyright = "The hmmc developers"
extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.doctest",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
default_role = "literal"

# autosummary's own list of members would pass over names that are imported lazily.
autosummary_context = {"public_names": {module.__name__: module.__all__ for module in MODULES}}
autodoc_typehints = "none"
autodoc_member_order = "groupwise"
numpydoc_show_class_members = False
# A docstring's example may use the public names of its own module.
doctest_global_setup = "import numpy as np\n" + "\n".join(
    f"from hmmc.{module} import *" for module in ("grid", "inference", "plot", "text")
)
doctest_global_cleanup = "from matplotlib import pyplot; pyplot.close('all')"

html_theme = "pydata_sphinx_theme"
html_title = f"hmmc {release}"
html_copy_source = False
html_sidebars = {"getting_started": [], "hmmlearn": []}
html_theme_options = {
    "header_links_before_dropdown": 7,
    "navbar_align": "left",
    "secondary_sidebar_items": ["page-toc"],
    "show_toc_level": 2,
}


def has_brown() -> bool:
    try:
        nltk.corpus.brown.tagged_sents(tagset="universal")[0]
    except LookupError:
        return False
    return True


# A relative path is taken from the source folder; the examples run in their own.
data = Path(__file__).resolve().parents[1] / os.environ.get("HMMC_DATA", "data")
os.environ["HMMC_DATA"] = str(data)
has_corpus = {"brown": has_brown(), "tweets": (data / "twitter_ark").is_dir()}
not_run = "".join(rf"(?!.*{name}\.py$)" for name, found in has_corpus.items() if not found)

sphinx_gallery_conf = {
    "examples_dirs": "../examples/gallery",
    "gallery_dirs": "gallery",
    "filename_pattern": f"^{not_run}",
    "within_subsection_order": "FileNameSortKey",
    "matplotlib_animations": True,
    "capture_repr": (),
    "remove_config_comments": True,
    "write_computation_times": False,
    "download_all_examples": False,
    "min_reported_time": 60,
}
