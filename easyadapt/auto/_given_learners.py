"""The parameter ``estimators``: its learners' names and parameters, and their checks."""

from typing import Any

from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from easyadapt._core import list_values, meta
from easyadapt.auto._base import SelfTuning


class TakesLearners(SelfTuning):
    """Makes each learner and its hyperparameters a parameter, as the steps of a Pipeline are."""

    estimators: Any = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Include those of each of the ``estimators``, as ``<name>__<parameter>``.

        Returns
        -------
        dict
            Parameter names and their values.
        """
        parameters = super().get_params(deep)
        for name, learner in _with_names(self.estimators) if deep else ():
            inner = learner.get_params() if meta.is_estimator(learner) else {}
            nested = {f"{name}__{key}": value for key, value in inner.items()}
            parameters = {name: learner} | nested | parameters
        return parameters

    def set_params(self, **params: Any) -> Any:
        """Set parameters.

        The name of one of the ``estimators`` replaces that learner.

        Parameters
        ----------
        **params : dict
            Parameter names and their new values.

        Returns
        -------
        self
            This estimator.
        """
        if "estimators" in params:
            super().set_params(estimators=params.pop("estimators"))
        named, taken = _with_names(self.estimators), self.get_params(deep=False)
        if replaced := {
            name: params.pop(name) for name, _ in named if name in params.keys() - taken
        }:
            self.estimators = [(name, replaced.get(name, learner)) for name, learner in named]
        return super().set_params(**params)

    def _check_learners(self) -> dict[str, Any]:
        """The learners by name."""
        named = _with_names(self.estimators)
        if not (self.estimators is None or isinstance(self.estimators, list | tuple)):
            raise ValueError(
                "estimators must be a list of learners, or of (name, learner) pairs; got "
                f"{self.estimators!r:.60}. Put a single one in a list."
            )
        names, taken = [name for name, _ in named], self.get_params(deep=False)
        if bad := {
            name for name in names if names.count(name) > 1 or "__" in name or name in taken
        }:
            raise ValueError(
                f"In estimators, {list_values(sorted(bad))} cannot be a name. Each must differ "
                "from the others and from the parameters, and have no '__'."
            )
        kind, is_right = "classifier", is_classifier
        if not is_classifier(self):
            kind, is_right = "regressor", is_regressor
        for name, learner in named:
            if not (meta.is_estimator(learner) and is_right(learner)):
                raise ValueError(
                    f"Each learner in estimators= must be an instance of a scikit-learn {kind} "
                    f"(with {kind.title()}Mixin and BaseEstimator), or a Pipeline that ends in "
                    f"one; but {name!r} is {learner!r:.60}."
                )
            if meta.takes_domains(learner):
                raise ValueError(
                    f"The learner {name!r} in estimators= adapts already. Pass the one inside it."
                )
            if isinstance(meta.final_step(learner), FrozenEstimator):
                raise ValueError(
                    f"The learner {name!r} in estimators= is frozen, so it cannot be kept from "
                    f"held-out rows. Adapt a fitted model with ModelAdapt{kind.title()}."
                )
        return dict(named)


def _with_names(estimators: Any) -> list[tuple[str, Any]]:
    """It must take anything, since scikit-learn sets parameters without checking them."""
    if not isinstance(estimators, list | tuple):
        return []
    bare = [entry for entry in estimators if not _is_pair(entry)]
    steps = iter(make_pipeline(*bare).steps if bare else ())
    return [tuple(entry) if _is_pair(entry) else next(steps) for entry in estimators]


def _is_pair(entry: Any) -> bool:
    return isinstance(entry, list | tuple) and len(entry) == 2 and isinstance(entry[0], str)
