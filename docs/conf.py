"""Sphinx settings."""

import re

import easyadapt

project = html_title = "easyadapt"
author = "The easyadapt developers"
release = easyadapt.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_copyright = False

myst_heading_anchors = 3

_REQUESTS = "fit partial_fit predict predict_log_proba predict_proba decision_function score"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,_MetadataRequester,_SetOutputMixin,Sequence",
    "exclude-members": ",".join(
        f"set_{method}_request" for method in [*_REQUESTS.split(), "transform", "split"]
    ),
}
autodoc_typehints = "none"
napoleon_use_ivar = True
strip_signature_backslash = True  # or napoleon drops the underscore of coef_
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "generated/gallery",
    "ignore_pattern": r"(^|[\\/])(?!plot_)\w+\.py$",
    "within_subsection_order": "FileNameSortKey",
    "capture_repr": (),
    "download_all_examples": False,
    "notebook_extensions": set(),
    "write_computation_times": False,
}


def _link_to_gallery(app, page, source):
    """A page links to an example's script, which on the site is that example's page."""
    source[0] = re.sub(
        r"\]\([./]*examples/(plot_\w+)\.py\)", r"](/generated/gallery/\1.rst)", source[0]
    )


def setup(app):
    app.connect("source-read", _link_to_gallery)
