"""Other libraries' boosting as a shared learner of EnsembleAdapt, with the same depth and steps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from easyadapt._core import meta
from easyadapt.auto._tabular import Inputs
from easyadapt.auto._tabular._inputs import TableLearner

_SHARED: dict[str, Any] = {"learning_rate": 0.06, "max_depth": 5}
_FEWEST_TO_STOP = 200


@dataclass(eq=False, repr=False)
class ScikitLearnBoosting(TableLearner):
    def _features(self, data: Inputs) -> np.ndarray:
        return data.coded[:, self.columns_]

    def _fit_rows(self, data: Inputs, y: np.ndarray, weights: np.ndarray) -> Any:
        # Binning fails on an empty column. Categories come first, as the model would put them.
        columns = np.flatnonzero((~np.isnan(data.coded)).sum(axis=0) >= min(10, len(y)))
        self.columns_ = columns[np.argsort(~data.is_category[columns], kind="stable")]
        stops = len(y) >= _FEWEST_TO_STOP and not (self.n_classes_ and np.bincount(y).min() == 1)
        model, gains = self._boost(
            self._features(data), y, weights, data.is_category[self.columns_], stops
        )
        self.importances_ = np.bincount(
            self.columns_, gains / (gains.sum() or 1), data.coded.shape[1]
        )
        return model

    def _predict(self, data: Inputs) -> np.ndarray:
        X = self._features(data)
        if self.n_classes_:
            return self._of_all_classes(self.model_.predict_proba(X))
        return self.model_.predict(X)[:, None]

    def _boost(self, X: Any, y: Any, weights: Any, is_category: Any, stops: bool) -> Any:
        kind = HistGradientBoostingClassifier if self.n_classes_ else HistGradientBoostingRegressor
        model = kind(
            max_iter=1000 if stops else 60,
            max_features=0.5,
            min_samples_leaf=10,
            l2_regularization=1.0,
            categorical_features=is_category,
            early_stopping=stops,
            n_iter_no_change=30,
            random_state=self.random_state,
            **_SHARED,
        ).fit(X, y, weights)
        nodes = np.concatenate([tree.nodes for trees in model._predictors for tree in trees])
        nodes = nodes[nodes["is_leaf"] == 0]
        return model, np.bincount(nodes["feature_idx"], nodes["gain"], X.shape[1])


@dataclass(eq=False, repr=False)
class LightGBMBoosting(ScikitLearnBoosting):
    def _boost(self, X: Any, y: Any, weights: Any, is_category: Any, stops: bool) -> Any:
        from lightgbm import LGBMClassifier, LGBMRegressor

        model = (LGBMClassifier if self.n_classes_ else LGBMRegressor)(
            n_estimators=1000 if stops else 60,
            feature_fraction_bynode=0.5,
            min_child_samples=10,
            reg_lambda=1.0,
            early_stopping_round=30 if stops else 0,
            importance_type="gain",
            random_state=self.random_state,
            n_jobs=1,
            verbose=-1,
            **_SHARED,
        )
        meta.declare_categories(model, is_category)
        meta.fit_model(model, X, y, sample_weight=weights)
        return model, model.feature_importances_
