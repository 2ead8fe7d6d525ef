"""EA and EA++ by the native solver: a support vector machine, or ridge regression."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from easyadapt._core import Rows
from easyadapt._features import CHARACTERS, WORDS
from easyadapt.auto._families._linear import (
    AS_GIVEN,
    C_LADDER,
    EQUALIZED,
    NAIVE_BAYES,
    SHARING_LADDER,
    LinearFamily,
    one_hot,
    outcomes_of,
    solve_roughly,
)
from easyadapt.auto._family import Lesson, Setting
from easyadapt.auto._sources import Sources
from easyadapt.auto._views import View

#: The characters' share of a row's square length, beside the words'.
_CHARACTER_SHARES = [0.25, 0.65, 0.9]
#: With many sources and a large pool, agreement would take most of the time for little gain.
_MOST_AGREEMENTS_PER_LABEL = 3
#: A row's own pull moves its score by about this much, once the other rows have made up for it.
_OWN_INFLUENCE = 0.6
#: Embeddings are smooth and much alike, so they want far more regularisation than words.
_C_OF_VECTORS = C_LADDER[4]
_PRIOR_ROWS = 20
#: The solver fits this many outputs at the price of one.
_CHEAP_OUTPUTS = 16


@dataclass(frozen=True)
class _Model:
    fit: Any
    offset: float
    scales: np.ndarray | None  # of the columns, if they were applied before the fit

    @property
    def converged(self) -> bool:
        return self.fit.converged


class CoRegularized(LinearFamily):
    """Shared weights plus each domain's own.

    Given ``sources``, it leads: the other families take over what its search finds.
    """

    def __init__(
        self, rows: Rows, view: View, sources: Sources | None, scaling: str | None = None
    ) -> None:
        super().__init__(rows, view)
        self.sources, self.scaling = sources, scaling
        self.name = "ridge regression" if rows.classes is None else "support vector machine"
        self.ladders = {"C": C_LADDER, "domain_scale": SHARING_LADDER}
        if WORDS in view.blocks and CHARACTERS in view.blocks:
            self.ladders["character_share"] = _CHARACTER_SHARES
        if not view.blocks:  # features made from raw text are well scaled already
            self.choices = {
                "scaling": list(dict.fromkeys([scaling or AS_GIVEN, AS_GIVEN, EQUALIZED]))
            }
        if view.is_sparse:
            # Here the default is strong and a fit is dear, so a change has to show promise early.
            self.step_cost, self.patience, self.reach = 1.0, -0.3, 0.0
            self.most_moves = 3
            if rows.n_classes > _CHEAP_OUTPUTS:
                self.most_moves = 1
                if view.blocks:  # on our own features, C matters least
                    del self.ladders["C"]
        elif sources is None:
            self.name += " on vectors"
            self.choices, self.step_cost, self.patience = {}, 0.7, 0.5
        self.tunes_on_sources = sources is not None and not view.is_sparse
        if scaling == NAIVE_BAYES:
            self.name += " on telling features"
            X = view.X
            self._presence = sparse.csr_matrix(
                ((X.data > 0).astype(np.float32), X.indices, X.indptr), shape=X.shape
            )

    def default(self, sources: tuple[int, ...]) -> Setting:
        setting = super().default(sources)
        setting["scaling"] = self.scaling or setting["scaling"]
        # With few features, a few target rows soon overfit their own block, so share more.
        setting["domain_scale"] = SHARING_LADDER[3 if self.view.is_sparse else 2]
        if "character_share" in self.ladders:
            setting["character_share"] = _CHARACTER_SHARES[1]
        return setting

    def starts(self, leader: Setting | None) -> list[Setting]:
        if self.sources is None:
            assert leader is not None
            own = self.default(leader["sources"])
            if not self.view.is_sparse:  # embeddings, whose settings owe nothing to the words'
                return [own | {"C": _C_OF_VECTORS, "domain_scale": SHARING_LADDER[3]}]
            self.ladders = self.choices = {}
            return [leader | {name: own[name] for name in ("scaling", "unlabeled_weight")}]
        default, alone = self.default(self.sources.kept), self.default(())
        if self.view.is_sparse:
            return [default, alone]
        # Strong regularisation with much sharing, and the reverse, can both be local optima.
        apart = [default | {"domain_scale": SHARING_LADDER[-1]}] * bool(self.sources.kept)
        return [default, alone, self.default(self.sources.useful), *apart]

    def afterthoughts(self, best: Setting) -> list[Setting]:
        """Only the sources that clearly help; and EA++, where they must agree on the pool."""
        if self.sources is None or not best["sources"]:
            return []
        settings = [best | {"sources": self.sources.useful}] * bool(self.sources.useful)
        n_sources, n_labeled = self.rows.n_sources, int(self.rows.labeled.sum())
        n_unlabeled = len(self.rows.labeled) - n_labeled
        is_cheap = n_sources * n_unlabeled <= _MOST_AGREEMENTS_PER_LABEL * n_labeled + n_unlabeled
        is_cheap &= self.most_moves > 1
        if n_unlabeled and is_cheap and len(best["sources"]) == n_sources:
            # Spread over the sources, and no heavier in all than the labelled rows.
            settings.append(
                best | {"unlabeled_weight": min(1, n_labeled / n_unlabeled) / n_sources}
            )
        return settings

    def fit(self, setting: Setting, lesson: Lesson, memo: Any) -> tuple[Any, Any]:
        rows, weights = self.rows, self.weights_for(setting, lesson)
        scales: Any = self._scales(setting, lesson.y, weights)
        if lesson.inferred:
            rows = replace(rows, labeled=np.ones_like(rows.labeled))
        else:
            weights = weights + setting["unlabeled_weight"] * rows.weights * ~rows.labeled
        costs, sharing = setting["C"] * weights, setting["domain_scale"]
        if lesson.y.ndim == 2:
            # A label's few rows weigh half as much as all the others, and the target's count most.
            positive = 0.5 / _label_shares(lesson.y, weights * rows.labeled)
            costs = costs * np.where(rows.labeled_target, 0.9, 0.3)
            costs = costs[:, None] * np.where(lesson.y, positive, 1)
        applied = None
        if self.view.is_sparse and scales.shape[1] == 1 and rows.n_classes > 2:
            # Scaling the entries once is quicker than scaling each class's update.
            applied, scales = scales[:, 0], None
        fit, offset = solve_roughly(
            _scaled(self.view.X, applied), rows, lesson.y, costs, sharing, scales, memo
        )
        return _Model(fit, offset, applied), fit.duals

    def scores(self, model: Any, positions: np.ndarray) -> np.ndarray:
        X = _scaled(self.view.X[positions], model.scales)
        return model.fit.scores(X, self.rows.codes[positions]) + model.offset

    def second_opinion(
        self, model: Any, setting: Setting, lesson: Lesson, positions: np.ndarray
    ) -> np.ndarray:
        scores = self.scores(model, positions)
        if not self.view.is_sparse:  # with few features, no row has much say in its own score
            return scores
        signs = outcomes_of(lesson.y[positions], self.rows.classes)
        pulls = 2 * signs * np.maximum(1 - signs * scores, 0)
        return scores - _OWN_INFLUENCE * setting["C"] * lesson.weights[positions, None] * pulls

    def weights(self, model: Any) -> np.ndarray:
        weights = model.fit.weights()
        weights[..., -1] += model.offset
        if model.scales is not None:
            weights[..., :-1] *= model.scales
        return weights

    def _scales(self, setting: Setting, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        squares = self.column_scales(setting)[:, None] ** 2
        if setting["scaling"] == NAIVE_BAYES:
            # What a word tells differs between domains, so the target's rows count double.
            squares = self._evidence(y, weights * np.where(self.rows.is_target, 1, 0.5))
        lengths = self.view.mean_squares[:, None] * squares
        if "character_share" in setting:
            share = setting["character_share"]
            for block, wanted in (WORDS, 1 - share), (CHARACTERS, share):
                columns = self.view.blocks[block]
                factors = wanted * lengths.sum(axis=0) / (lengths[columns].sum(axis=0) + 1e-30)
                squares[columns] *= factors
        total = self.view.mean_squares @ squares
        return np.sqrt(squares / np.where(total > 0, total, 1)).astype(np.float32)

    def _evidence(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """How much each feature's presence tells, for each output or for all."""
        n_classes = self.rows.n_classes
        if y.ndim == 2 or n_classes == 2:
            truth = np.c_[y, np.ones(len(y))] * weights[:, None]
            counts = self._presence.T @ truth.astype(np.float32)
            positive, negative = counts[:, :-1], counts[:, -1:] - counts[:, :-1]
            if y.ndim == 1:
                return np.abs(log_count_ratio(positive, negative))
            # Each of several labels is rare, so a feature's odds are shrunk to the label's own.
            shares = _label_shares(y, weights)
            odds = (positive + _PRIOR_ROWS * shares) / (negative + _PRIOR_ROWS * (1 - shares))
            return np.abs(np.log(odds) - logit(shares))
        counts = (one_hot(y, weights, n_classes) @ self._presence).toarray()
        return np.sqrt(information_gain(counts))[:, None].astype(np.float64)


def _scaled(X: Any, scales: np.ndarray | None) -> Any:
    if scales is None:
        return X
    return sparse.csr_matrix((X.data * scales.take(X.indices), X.indices, X.indptr), shape=X.shape)


def _label_shares(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (weights @ y + 0.5) / (weights.sum() + 1)


def log_count_ratio(positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
    """Naive Bayes' evidence in each feature, as Wang and Manning (2012) scale features by."""
    positive, negative = positive + 0.5, np.maximum(negative, 0) + 0.5
    return np.log(positive / negative * (negative.sum(axis=0) / positive.sum(axis=0)))


def information_gain(counts: np.ndarray) -> np.ndarray:
    """How far the classes of the rows with each feature diverge from those of all rows.

    ``counts`` is (classes, features). With many classes, ratios for each would be mostly noise.
    """
    totals = counts.sum(axis=1, keepdims=True) + np.float32(0.5)
    overall = totals / totals.sum()
    given = (counts + overall) / (counts.sum(axis=0) + 1)
    return np.maximum(np.einsum("kf,kf->f", given, np.log(given / overall)), 0)
