"""Pickle names a class by its module, so the modules of earlier releases must still be found."""

import importlib
import sys
from functools import partial
from types import ModuleType

#: Classes that old files seek in modules that are gone: where each is now, if it still exists.
_GONE: dict[str, dict[str, str | None]] = {
    "_core.meta._numbered": {"NumberedClassifier": "easyadapt._core.meta._calls"},
    "_features._records": {"RecordFeatures": "easyadapt._features"},
    "_features._kinds": dict.fromkeys(["Numbers", "Ranks", "Dates", "Levels"]),
    "_features._table": {"TableFeatures": "easyadapt._features", "_Feature": None},
    "_features._tuned": {"TunedFeatures": "easyadapt._features"},
    "auto._estimators": dict.fromkeys(["AutoAdaptClassifier", "AutoAdaptRegressor"], "easyadapt"),
    "auto._model_estimators": dict.fromkeys(
        ["ModelAdaptClassifier", "ModelAdaptRegressor"], "easyadapt"
    ),
    "auto._intervals": {"Misses": None},
    "auto._tables": {},
    "auto._tables._correction": dict.fromkeys(["_Corrected", "_Terms"]),
    "auto._tables._estimators": dict.fromkeys(
        ["EnsembleAdaptClassifier", "EnsembleAdaptRegressor"], "easyadapt"
    ),
    "auto._tables._family": dict.fromkeys(["_OneShared", "_OwnTrees"]),
    "auto._tables._inputs": {"InputMaker": None},
    "auto._tables._learners": dict.fromkeys(
        ["Boosting", "Bumps", "Constant", "Forest", "Smooth", "Space"]
    ),
    "auto._tables._linear": {"_Hypotheses": None},
    "auto._tables._outcome": {"OutcomeScale": None},
    "auto._tables._shared": {"SharedModel": None},
    "bootstrap._priors": {
        f"{kind}_prior": "easyadapt.bootstrap"
        for kind in ("coarse", "detection", "kgram", "noisy", "partial")
    },
    "labeling._review": {"review_threshold": "easyadapt.labeling"},
    "pabi._concepts": {"concept_probabilities": "easyadapt.pabi"},
    "datasets._review_generator": {"make_reviews": "easyadapt.datasets"},
    "datasets._shift_generator": {"make_shifted_domains": "easyadapt.datasets"},
    "pabi._sequences": dict.fromkeys(["kgram_uniqueness", "partial_bio_labels"], "easyadapt.pabi"),
}


def _find_class(classes: dict[str, str | None], name: str) -> type:
    """The class as it is now, or else an empty one that takes the old attributes."""
    if name not in classes:
        raise AttributeError(name)
    home = classes[name]
    return getattr(importlib.import_module(home), name) if home else type(name, (), {})


for _name, _classes in _GONE.items():
    _module = sys.modules[f"easyadapt.{_name}"] = ModuleType(f"easyadapt.{_name}")
    vars(_module)["__getattr__"] = partial(_find_class, _classes)
