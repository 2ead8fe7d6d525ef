"""Many adapters of one source model: sharing it, and saving each without it."""

from copy import copy
from typing import Any, TypeVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import as_rows, copy_alone, count_rows
from easyadapt.auto._base import SelfTuning
from easyadapt.auto._source_model import AnswerFormat

Self = TypeVar("Self", bound="SharesSourceModel")
#: Another processor rounds otherwise: by this share of the answers' range, and of their size.
_SHARE_OF_RANGE, _SHARE_OF_SIZE = 1e-4, 2e-7


class SharesSourceModel(SelfTuning):
    source_model: Any
    _answer_format: AnswerFormat
    #: While it is detached: the rows that will test a source model, and the answers to expect.
    _probe: tuple[Any, np.ndarray] | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get parameters. Those inside ``source_model`` are not among them, as it never changes."""
        parameters = super().get_params(deep)
        return {k: value for k, value in parameters.items() if not k.startswith("source_model__")}

    def set_params(self, **params: Any) -> Any:
        """Set parameters. With another ``source_model``, the adapter must be fitted again."""
        if inner := [name for name in params if name.startswith("source_model__")]:
            raise ValueError(f"The source_model is never changed, so {inner[0]} cannot be set.")
        if params.get("source_model", self.source_model) is not self.source_model:
            self._forget_fit()
            self._probe = None
        return super().set_params(**params)

    def detach(self: Self, X: Any) -> Self:
        """Return the adapter without its source model, to be saved alone.

        Parameters
        ----------
        X : texts, data frame, array-like or sparse matrix
            A few dozen varied rows. The result keeps them with the source model's answers of
            now, for :meth:`attach` to check. Use this customer's own rows, or made-up ones.

        Returns
        -------
        part : the same kind of estimator, whose ``source_model`` is ``None``
        """
        check_is_fitted(self)
        X, part = as_rows(X), copy(self)
        if not count_rows(X):
            raise ValueError("X has no rows, so attach could check nothing. Give a few dozen.")
        part.source_model, part._probe = None, (copy_alone(X), self._ask(X))
        if _differ(self._ask(part._probe[0]), part._probe[1]).any():
            raise ValueError(
                "The source_model answers these rows otherwise when it is asked again, or without "
                "the levels of their categories that they do not use, which may be other "
                "customers'. Give rows that use every level, or save the adapter whole."
            )
        return part

    def attach(self: Self, source_model: Any) -> Self:
        """Return a detached adapter joined to ``source_model``, if that still answers as it did."""
        if self._probe is None:
            raise ValueError("This adapter is not detached. To change its source_model, refit it.")
        (X, before), whole = self._probe, copy(self)
        whole.source_model, whole._probe = source_model, None
        if n_changed := _differ(whole._ask(X), before).sum():
            raise ValueError(
                f"This source_model answers {n_changed} of the {len(before)} "
                "rows given to detach otherwise than the one that the adapter was fitted on. "
                "Attach that one, or fit the adapter again."
            )
        return whole

    def _ask(self, X: Any) -> np.ndarray:
        if self._probe is not None:
            raise ValueError("This adapter is detached. Use adapter.attach(source_model) instead.")
        return self._answer_format.ask(self.source_model, X)


def _differ(now: np.ndarray, before: np.ndarray) -> np.ndarray:
    tolerance = _SHARE_OF_RANGE * np.ptp(before) + _SHARE_OF_SIZE * np.abs(before).max()
    return np.any(np.abs(now - before) > tolerance, axis=1)
