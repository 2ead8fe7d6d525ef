"""A target whose classes are renamed, merged, split, new or absent."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from easyadapt import AutoAdaptClassifier, EnsembleAdaptClassifier, ModelAdaptClassifier
from easyadapt.auto._stacking._label_mapping import Relabeller, learn_mapping
from easyadapt.labeling import flag_threshold
from easyadapt.model_selection import compare_methods

SOURCE_NAMES = np.array(["s0", "s1", "s2", "s3"], dtype=object)
KINDS = [AutoAdaptClassifier, EnsembleAdaptClassifier, ModelAdaptClassifier]


def blobs(n, seed, kinds=4):
    """Up to five kinds of row, each around its own corner."""
    rng = np.random.default_rng(seed)
    kind = rng.integers(kinds, size=n)
    return rng.normal(size=(n, 8)) + 3 * np.eye(8)[kind], kind


X_OLD, KIND_OLD = blobs(240, 0)
SOURCE_MODEL = LogisticRegression().fit(X_OLD, SOURCE_NAMES[KIND_OLD])


def stack(X, y):
    domain = np.repeat(["source", "target"], [240, len(y)])
    return np.vstack([X_OLD, X]), np.r_[SOURCE_NAMES[KIND_OLD], y], domain


def fit(kind, X, y, **settings):
    if kind is ModelAdaptClassifier:
        return kind(SOURCE_MODEL, **settings).fit(X, y)
    X, y, domain = stack(X, y)
    return kind(**settings).fit(X, y, sample_domain=domain)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("names", "is_listed"),
    [("c a d b", False), ("b b a a", False), ("s0 s1 x x new", True), ("s1 s0 s2", True)],
    ids=["renamed", "merged", "partly shared, and new", "swapped, and absent"],
)
def test_the_mapping_is_found_and_nothing_else_is_predicted(kind, names, is_listed):
    names = np.array(names.split(), dtype=object)
    (X, own), (X_new, new) = blobs(90, 1, len(names)), blobs(500, 2, len(names))
    model = fit(kind, X, names[own], target_classes=set(names) if is_listed else None)
    assert model.classes_.tolist() == sorted(set(names))
    for source, name in zip(SOURCE_NAMES, names, strict=False):
        assert max(model.class_mapping_[source], key=model.class_mapping_[source].get) == name
    assert model.score(X_new, names[new]) > 0.87
    assert any("map the source's classes" in sentence for sentence in model.decisions_)


@pytest.mark.parametrize("kind", KINDS)
def test_a_class_that_is_split_goes_to_both_parts(kind):
    def label(X, own):
        return np.array([*"abcde"], dtype=object)[np.where((own == 3) & (X[:, 7] > 0), 4, own)]

    train, test = blobs(160, 1), blobs(500, 2)
    model = fit(kind, train[0], label(*train))
    assert set(model.class_mapping_["s3"]) == {"d", "e"}
    assert model.score(test[0], label(*test)) > 0.85


@pytest.mark.parametrize("kind", KINDS[:2])
def test_listing_the_same_classes_changes_nothing(kind):
    X, own = blobs(70, 1)
    plain, listed = (
        fit(kind, X, SOURCE_NAMES[own], target_classes=c) for c in (None, SOURCE_NAMES)
    )
    assert_allclose(listed.predict_proba(X), plain.predict_proba(X))
    assert plain.class_mapping_ is None


@pytest.mark.parametrize("kind", KINDS)
def test_without_labels_the_names_decide_or_it_is_refused(kind):
    (X, own), y = blobs(30, 1, 2), np.full(30, None)
    assert fit(kind, X, y, target_classes=["s0", "s1"]).score(X, SOURCE_NAMES[own]) > 0.9
    with pytest.raises(ValueError, match="Label some"):
        fit(kind, X, y, target_classes=["a", "b"])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("listed", "message"), [(["s0", "s1"], "hold 's2', 's3', but target_cl"), ("s0", "must list")]
)
def test_a_wrong_list_is_refused(kind, listed, message):
    X, own = blobs(30, 1)
    with pytest.raises(ValueError, match=message):
        fit(kind, X, SOURCE_NAMES[own], target_classes=listed)


def test_shared_names_keep_all_classes_and_the_warning_names_the_setting():
    X, own = blobs(30, 1, 2)
    with pytest.warns(UserWarning, match="target_classes"):
        model = fit(AutoAdaptClassifier, X, np.array(["s0", "x"], dtype=object)[own])
    assert model.classes_.tolist() == [*SOURCE_NAMES, "x"]


@pytest.mark.parametrize("kind", KINDS[:2])
def test_each_fold_learns_its_mapping_without_the_rows_that_it_tests(kind, monkeypatch):
    n_labels, relabel = [], Relabeller.relabel

    def counted(self, weights):
        n_labels.append(np.count_nonzero(weights[240:]))
        return relabel(self, weights)

    monkeypatch.setattr(Relabeller, "relabel", counted)
    X, own = blobs(60, 1)
    fit(kind, X, np.array([*"abcd"], dtype=object)[own])
    assert n_labels.count(48) == 5
    assert n_labels.count(45) == 4 * (kind is EnsembleAdaptClassifier)


@pytest.mark.parametrize("seed", range(10))
def test_other_class_shares_are_not_taken_for_other_meanings(seed):
    rng = np.random.default_rng(seed)
    order, kind = rng.permutation(3), rng.choice(3, 300, p=[0.8, 0.12, 0.08])
    evidence = 2 * (rng.normal(size=(300, 3)) + 2 * np.eye(3)[kind])
    proba = softmax(evidence + np.log([0.05, 0.15, 0.8]), axis=1)
    mapping = learn_mapping(proba, order[kind], np.ones(300), np.zeros((3, 3), dtype=bool))
    assert_array_equal(mapping.argmax(axis=1), order)


def test_scores_and_thresholds_are_about_the_targets_classes():
    X, own = blobs(60, 1)
    data, model = stack(X, np.where(own == 2, "yes", "no")), AutoAdaptClassifier(scoring="f1")
    flags = flag_threshold(model, *data, pos_label="yes", recall=0.7)
    proba = model.fit(*data[:2], sample_domain=data[2]).predict_proba(X)
    assert model.pos_label_ == "yes"
    assert_array_equal(flags.is_flagged(proba), proba[:, 1] >= flags.threshold)
    comparison = compare_methods(model, *data, methods=["pooled", "target only", "auto"], cv=2)
    assert comparison["auto"].score > 0.8
    assert comparison.reference == "target only"


@pytest.mark.parametrize("seed", range(3))
def test_a_dozen_labels_overrule_names_that_are_all_wrong(seed):
    (X, own), (X_new, new) = blobs(14, seed + 1), blobs(300, 9)
    model = fit(ModelAdaptClassifier, X, SOURCE_NAMES[(own + 1) % 4])
    assert model.score(X_new, SOURCE_NAMES[(new + 1) % 4]) > 0.8


def test_weights_of_zero_change_no_class():
    X, own = blobs(40, 1)
    X, y, domain = stack(X, np.array([*"abcd"], dtype=object)[own])
    model = AutoAdaptClassifier(class_prior=[0.25] * 4)
    for weights in domain == "target", y != "d":
        assert model.fit(X, y, weights, sample_domain=domain).classes_.tolist() == [*"abcd"]


def test_a_listed_class_without_rows_is_not_favoured_as_rare():
    X, own = blobs(60, 1)
    settings = {"target_classes": [*SOURCE_NAMES, "x"], "scoring": "balanced_accuracy"}
    assert "x" not in fit(AutoAdaptClassifier, X, SOURCE_NAMES[own], **settings).predict(X_OLD)


def test_a_class_that_is_taken_for_its_neighbour_keeps_its_name():
    y = np.repeat([0, 1, 2], 40)
    proba = np.where(y[:, None] == 0, [0.5, 0.45, 0.05], [0.05, 0.05, 0.9])
    assert_array_equal(learn_mapping(proba, y, np.ones(120), np.eye(3, dtype=bool)), np.eye(3))
