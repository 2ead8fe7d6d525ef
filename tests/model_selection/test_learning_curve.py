import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from easyadapt.model_selection import compare_methods, target_learning_curve

ERROR = {"scoring": lambda model, X, y: -np.abs(model.predict(X) - y).mean(), "cv": 2}


def test_the_ends_are_source_only_and_the_full_comparison(make_problem):
    data = make_problem(n_classes=0)
    # A step that reads labels must not see the hidden ones either.
    learner = make_pipeline(SelectKBest(lambda X, y: np.abs(y @ X), k=2), Ridge())
    curve = target_learning_curve(
        learner, *data, n_labels=[12, 0], methods=["pooled", "target only"], **ERROR
    )
    full = compare_methods(learner, *data, methods=["pooled"], **ERROR)[0]
    assert curve.fold_scores["pooled"][1].tolist() == list(full.fold_scores)
    assert curve.intervals["pooled"][1] == pytest.approx([full.low, full.high])
    X, y, _ = data
    source_only = ERROR["scoring"](learner.fit(X[:40], y[:40]), X[40:64], y[40:64])
    assert curve.scores["pooled"][0] == pytest.approx(source_only)
    assert curve.gain("pooled")[0] == pytest.approx(full.score - source_only)
    assert np.isnan(curve.gain("target only")).all()
    assert "'target only' was not run at 0 labels" in repr(curve)
    assert curve.to_frame()["reason"].notna().tolist() == [False, False, True, False]


def test_labelled_rows_are_nested_and_keep_their_class_shares(make_problem):
    X, y, domain = make_problem(n_target=48)
    y[40:88], seen = np.arange(48) % 4 == 0, []
    X[:, 0] = np.arange(len(y))

    class Spy(LinearSVC):
        def fit(self, X, y):
            seen.append((set(X[:, 0]), y.mean()))
            return super().fit(X / 100, y)

    options = {"methods": ["target only"], "n_labels": [4, 8, 24]}
    target_learning_curve(Spy(), X, y, domain, **options, **ERROR)
    assert [(len(rows), share) for rows, share in seen] == [(4, 0.25), (8, 0.25), (24, 0.25)] * 2
    assert seen[0][0] < seen[1][0] < seen[2][0]
    assert not seen[2][0] & seen[5][0]


def test_the_verdict_tells_a_rising_curve_from_a_flat_one(make_problem):
    data = make_problem(n_classes=0, n_features=20, n_target=80)
    rising, flat = (
        target_learning_curve(Ridge(), *data, methods=[method], n_labels=[5, 40], **ERROR)
        for method in ("target only", "source only")
    )
    assert "still rising" in repr(rising)
    assert "cannot show that more labels would help" in flat._repr_html_()
    with pytest.raises(ValueError, match="two of n_labels"):
        rising.gain("target only", 6)


@pytest.mark.parametrize("n_labels", [5, [], [0.5], [-1], [13], [[2]]])
def test_impossible_sizes_are_refused_with_the_limit(make_problem, n_labels):
    with pytest.raises(ValueError, match="from 0 to 12"):
        target_learning_curve(LinearSVC(), *make_problem(), cv=2, n_labels=n_labels)
