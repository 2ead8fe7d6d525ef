"""Sphinx settings."""

import easyadapt

project = "easyadapt"
author = "The easyadapt developers"
release = easyadapt.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_show_copyright = False

myst_enable_extensions = ["dollarmath"]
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
