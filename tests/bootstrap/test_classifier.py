import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from easyadapt import EasyAdapt, EasyAdaptClassifier
from easyadapt.bootstrap import CWBPPClassifier, noisy_prior, partial_prior

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, TRUTH = make_blobs(150, centers=[[0, 0], [2, 0], [0, 2]], random_state=0)
GOLD = np.arange(150) < 15
Y = np.where(GOLD, TRUTH, np.nan)
NOISY = np.where(np.arange(150) % 5 == 0, (TRUTH + 1) % 3, TRUTH)
PRIOR = noisy_prior(NOISY, range(3), 0.2)


class Recorder(GaussianNB):
    """Remembers what it was taught."""

    def fit(self, X, y, sample_weight=None):
        self.y_, self.weights_ = y, sample_weight
        return super().fit(X, y, sample_weight)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([CWBPPClassifier(LogisticRegression(tol=1e-8))])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("rule", ["product", "sum"])
def test_matches_algorithm_1_written_out(rule):
    weights = np.random.default_rng(0).uniform(0.5, 2, 150)
    expected = GaussianNB().fit(X[GOLD], TRUTH[GOLD], weights[GOLD])
    for _ in range(5):
        p = expected.predict_proba(X)
        scores = p + PRIOR if rule == "sum" else p * PRIOR / (p * PRIOR).sum(axis=1)[:, None]
        labels = np.where(GOLD, TRUTH, scores.argmax(axis=1))
        expected.fit(X, labels, weights * np.where(GOLD, 1, 0.5 * scores.max(axis=1)))
    model = CWBPPClassifier(GaussianNB(), rule=rule, weak_weight=0.5)
    model.fit(X, Y, weights, label_prior=PRIOR)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X))


def test_authors_rule_trusts_known_labels_and_uses_the_model_elsewhere():
    prior = np.ones((150, 3))
    prior[15:60], prior[60:100] = [0, 0, 1], [1, 1, 0]
    taught = CWBPPClassifier(Recorder(), rule="sum", n_rounds=1).fit(X, Y, label_prior=prior)
    p = GaussianNB().fit(X[GOLD], TRUTH[GOLD]).predict_proba(X)
    expected = np.r_[np.ones(60), p[60:100, :2].max(axis=1), p[100:].max(axis=1)]
    assert_allclose(taught.estimator_.weights_, expected, atol=1e-12)


def test_complete_labels_equal_supervised_training_after_one_round():
    # A tree gives wrong labels probability 0, which must not veto the prior.
    tree = DecisionTreeClassifier(random_state=0)
    model = CWBPPClassifier(tree).fit(X, Y, label_prior=partial_prior(TRUTH, range(3)))
    assert_array_equal(model.predict(X + 0.3), clone(tree).fit(X, TRUTH).predict(X + 0.3))
    assert len(model.history_) == 1


@pytest.mark.parametrize("options", [{"n_rounds": 0}, {"weak_weight": 0}])
def test_can_be_reduced_to_gold_only(options):
    model = CWBPPClassifier(LogisticRegression(), **options).fit(X, Y, label_prior=PRIOR)
    expected = LogisticRegression().fit(X[GOLD], TRUTH[GOLD])
    assert_allclose(model.decision_function(X), expected.decision_function(X))
    assert model.history_ == []


def test_history_describes_each_round():
    one, two = (
        CWBPPClassifier(Recorder(), n_rounds=n).fit(X, Y, label_prior=PRIOR) for n in (1, 2)
    )
    last = two.estimator_
    assert two.history_[0]["n_changed"] == 135
    assert two.history_[1] == {
        "round": 2,
        "n_changed": (one.estimator_.y_ != last.y_).sum(),
        "n_used": 135,
        "mean_confidence": pytest.approx(last.weights_[15:].mean()),
        "class_shares": pytest.approx(np.bincount(last.y_[15:]) / 135),
    }


@pytest.mark.parametrize(
    ("shares", "counts"),
    [
        ([0.6, 0.2, 0.2], [81, 27, 27]),
        ({2: 0.6, 0: 0.4, 1: 0}, [54, 0, 81]),
        (pd.Series({2: 0.6, 0: 0.2, 1: 0.2}), [27, 27, 81]),
        ("gold", 9 * np.bincount(TRUTH[GOLD])),
    ],
)
def test_inferred_labels_are_held_to_the_shares(shares, counts):
    model = CWBPPClassifier(Recorder(), class_shares=shares).fit(X, Y, label_prior=PRIOR)
    assert_array_equal(np.bincount(model.estimator_.y_[15:]), counts)


def test_gold_shares_are_the_targets():
    domain = np.where(np.arange(150) < 60, "source", "target")
    y = np.r_[TRUTH[:60], [0, 0, 0, 0, 0, 0, 1, 1, 1, 2], [np.nan] * 80]
    model = CWBPPClassifier(GaussianNB(), class_shares="gold").fit(X, y, sample_domain=domain)
    assert model.history_[-1]["class_shares"] == pytest.approx([0.6, 0.3, 0.1])


def test_keep_fraction_trains_on_part_of_each_class():
    model = CWBPPClassifier(Recorder(), class_shares=[0.6, 0.2, 0.2], keep_fraction=1 / 3)
    assert_array_equal(np.bincount(model.fit(X, Y).estimator_.y_[15:]), [27, 9, 9])


@pytest.mark.parametrize("gold_classes", [[0, 2], [1]])
@pytest.mark.parametrize("in_fit", [False, True])
def test_learns_classes_that_the_gold_rows_lack(gold_classes, in_fit):
    y, classes = np.where(np.isin(TRUTH, gold_classes), Y, np.nan), {"classes": [0, 1, 2]}
    model = CWBPPClassifier(LogisticRegression(), **({} if in_fit else classes))
    model.fit(X, y, label_prior=PRIOR, **(classes if in_fit else {}))
    assert model.score(X, TRUTH) > LogisticRegression().fit(X, TRUTH).score(X, TRUTH) - 0.07


def test_a_class_never_met_keeps_its_column():
    y = np.where(TRUTH == 1, np.nan, Y)
    model = CWBPPClassifier(LogisticRegression(), classes=[0, 1, 2]).fit(X, y)
    assert_array_equal(model.predict_proba(X).any(axis=0), [True, False, True])
    assert_array_equal(model.decision_function(X).argmax(axis=1), model.predict(X))


def test_rows_without_any_evidence_sit_out():
    prior = partial_prior([None] * 140 + [1] * 10, [0, 1])
    model = CWBPPClassifier(GaussianNB(), classes=[0, 1], n_rounds=1)
    assert model.fit(X, Y * 0, label_prior=prior).history_[0]["n_used"] == 10


def test_prior_is_read_by_column_name_unscaled_and_not_on_gold_rows():
    frame = pd.DataFrame(np.where(GOLD[:, None], np.nan, 7 * PRIOR))[[2, 0, 1]]
    before = frame.copy()
    found, expected = (
        CWBPPClassifier(GaussianNB()).fit(X, Y, label_prior=p) for p in (frame, PRIOR)
    )
    assert_allclose(found.predict_proba(X), expected.predict_proba(X))
    assert frame.equals(before)


def test_keeps_no_training_rows():
    model = CWBPPClassifier(GaussianNB())
    small = len(pickle.dumps(model.fit(X, Y)))
    assert len(pickle.dumps(model.fit(np.tile(X, (20, 1)), np.tile(Y, 20)))) < small + 50


@pytest.mark.parametrize("as_preprocessor", [False, True])
def test_learns_new_words_from_raw_text(as_preprocessor):
    texts, y = ["good", "bad", "superb", "awful"], ["pos", "neg", "?", "?"]
    model = CWBPPClassifier(make_pipeline(CountVectorizer(), MultinomialNB()), unlabeled_label="?")
    if as_preprocessor:
        model.set_params(estimator=MultinomialNB(), preprocessor=CountVectorizer())
    model.fit(texts, y, label_prior=noisy_prior([None, None, "pos", "neg"], ["neg", "pos"], 0.2))
    assert model.predict(["superb", "awful"]).tolist() == ["pos", "neg"]


# Domains

DOMAIN = np.where(np.arange(150) < 60, "old", "new")
FLIPPED = np.where(DOMAIN == "old", X[:, 0] > 1, X[:, 0] <= 1).astype(int)
FEW = np.where(np.arange(150) < 70, FLIPPED, np.nan)
KNOWN = partial_prior(FLIPPED, [0, 1])


@pytest.mark.parametrize("inside", [False, True])
def test_source_gold_and_weak_rows_train_one_adapted_model(inside):
    expected = EasyAdaptClassifier(LogisticRegression(), target_domain="new")
    model = CWBPPClassifier(clone(expected))
    if not inside:
        model.set_params(target_domain="new", estimator__target_domain=None)
    model.fit(X, FEW, sample_domain=DOMAIN, label_prior=KNOWN)
    expected.fit(X, FLIPPED, sample_domain=DOMAIN)
    for domain in (None, "old", DOMAIN):
        found = model.predict_proba(X, sample_domain=domain)
        assert_allclose(found, expected.predict_proba(X, sample_domain=domain))


def test_adapting_learner_sees_unused_weak_rows_as_unlabelled():
    expected = EasyAdaptClassifier(LogisticRegression(), target_domain="new")
    model = CWBPPClassifier(expected, n_rounds=0).fit(X, FEW, sample_domain=DOMAIN)
    assert_allclose(model.estimator_.coef_, expected.fit(X, FEW, sample_domain=DOMAIN).coef_)


@pytest.mark.parametrize("library", [pd, pl])
def test_domain_column_reaches_a_transformer_inside(library):
    frame = library.DataFrame({"a": X[:, 0], "site": DOMAIN.tolist(), "b": X[:, 1]})
    learner = make_pipeline(EasyAdapt(), LogisticRegression())
    model = CWBPPClassifier(learner, domain_column="site", target_domain="new")
    model.fit(frame, FEW, label_prior=KNOWN)
    learner.set_params(easyadapt__target_domain="new")
    learner.fit(X, FLIPPED, easyadapt__sample_domain=DOMAIN)
    assert_allclose(model.predict_proba(frame)[60:], learner.predict_proba(X[60:]))
    assert_array_equal(model.predict(frame[["a", "b"]])[60:], model.predict(frame)[60:])


@pytest.mark.parametrize("learner", [GaussianNB(), EasyAdaptClassifier(LogisticRegression())])
def test_unknown_domains_are_refused_unless_shared(learner):
    model = CWBPPClassifier(learner, target_domain="new", n_rounds=1)
    with pytest.raises(ValueError, match="Unknown domain 'other'"):
        model.fit(X, FEW, sample_domain=DOMAIN).predict(X, sample_domain="other")
    model.set_params(handle_unknown="shared").fit(X, FEW, sample_domain=DOMAIN)
    assert model.predict(X, sample_domain="other").shape == (150,)


def test_adapting_learner_still_warns_about_forgotten_domains():
    with pytest.warns(UserWarning, match="No sample_domain"):
        CWBPPClassifier(EasyAdaptClassifier(LogisticRegression()), n_rounds=1).fit(X, Y)


# Sentences

TAGS = np.tile(["O", "B-X", "I-X", "B-Y", "I-Y"], 30)
IDS = np.arange(150) // 5
TOKENS = np.tile(np.eye(5), (30, 1)) + np.random.default_rng(0).normal(0, 0.6, (150, 5))
SOME_TAGS = np.where(IDS < 8, TAGS, None)


def count_illegal(tags):
    before = np.where(np.arange(len(tags)) % 5 == 0, "O", np.roll(tags, 1))
    return sum(b[0] == "I" and a[2:] != b[2:] for a, b in zip(before, tags, strict=True))


@pytest.mark.parametrize("rule", ["product", "sum"])
def test_inferred_and_predicted_tags_are_legal(rule):
    model = CWBPPClassifier(Recorder(), rule=rule).fit(TOKENS, SOME_TAGS, sequence_id=IDS)
    free = clone(model).set_params(constraint=None).fit(TOKENS, SOME_TAGS, sequence_id=IDS)
    assert count_illegal(model.estimator_.y_) == 0 < count_illegal(free.estimator_.y_)
    decoded = model.predict(TOKENS, sequence_id=IDS)
    assert count_illegal(decoded) == 0 < count_illegal(model.predict(TOKENS))
    assert model.score(TOKENS, TAGS, sequence_id=IDS) == np.mean(decoded == TAGS)


def test_a_gold_tag_settles_its_weak_neighbour():
    y = np.where((IDS < 8) | (TAGS == "I-X"), TAGS, None)
    model = CWBPPClassifier(Recorder(), n_rounds=1).fit(TOKENS, y, sequence_id=IDS)
    assert set(model.estimator_.y_[1::5]) <= {"B-X", "I-X"}


def test_tags_in_another_spelling_are_refused():
    with pytest.raises(ValueError, match="Spell them"):
        CWBPPClassifier(GaussianNB()).fit(TOKENS, np.char.lower(TAGS), sequence_id=IDS)


def test_unsorted_classes_are_refused_beside_anything_in_their_order():
    model, rows, y = CWBPPClassifier(GaussianNB(), classes=[1, 0]), np.c_[:5], [0, 0, 1, 1, None]
    with pytest.raises(ValueError, match="label_prior could be in either order"):
        model.fit(rows, y, label_prior=np.ones((5, 2)))
    with pytest.raises(ValueError, match="class_shares could be in either order"):
        model.set_params(class_shares=[0.9, 0.1]).fit(rows, y)
    for shares in "gold", {0: 0.1, 1: 0.9}:
        assert model.set_params(class_shares=shares).fit(rows, y).classes_.tolist() == [0, 1]


@pytest.mark.parametrize("adapts", [False, True])
def test_xgboost_learns_a_class_that_the_gold_rows_lack(adapts):
    learner = pytest.importorskip("xgboost").XGBClassifier(n_estimators=9, n_jobs=1)
    learner = EasyAdaptClassifier(learner, unlabeled_weight=0) if adapts else learner
    truth = np.arange(180) % 3
    y = np.where((np.arange(180) < 90) & (truth != 1), truth, np.nan)
    for n_rounds, expected in (0, [0, 2]), (2, [0, 1, 2]):
        model = CWBPPClassifier(learner, classes=[0, 1, 2], n_rounds=n_rounds)
        model.fit(np.c_[truth], y, label_prior=np.eye(3)[truth], sample_domain="target")
        assert model.predict(np.c_[expected]).tolist() == expected


def test_sentences_without_bio_tags_warn():
    with pytest.warns(UserWarning, match="sequence_id has no effect"):
        CWBPPClassifier(GaussianNB()).fit(X, Y, sequence_id=IDS)


@pytest.mark.parametrize("routing", [False, True])
def test_searches_slice_the_prior_and_the_sentences(routing):
    prior = noisy_prior(np.random.default_rng(0).permutation(TAGS), np.unique(TAGS), 0.7)
    train, test = np.flatnonzero(IDS >= 3), np.flatnonzero(IDS < 3)
    pipeline = make_pipeline(StandardScaler(), CWBPPClassifier(GaussianNB()))
    grid = {"cwbppclassifier__n_rounds": [2]}

    def scorer(model, X, y):
        return model.predict_proba(X)[:, 0].sum()

    prefix = "" if routing else "cwbppclassifier__"
    with config_context(enable_metadata_routing=routing):
        search = GridSearchCV(pipeline, grid, cv=[(train, test)], scoring=scorer)
        search.fit(
            TOKENS, SOME_TAGS, **{f"{prefix}label_prior": prior, f"{prefix}sequence_id": IDS}
        )
    pipeline.set_params(cwbppclassifier__n_rounds=2).fit(
        TOKENS[train],
        SOME_TAGS[train],
        cwbppclassifier__label_prior=prior[train],
        cwbppclassifier__sequence_id=IDS[train],
    )
    assert search.best_score_ == pytest.approx(scorer(pipeline, TOKENS[test], None))


def test_routing_carries_sentences_to_predict():
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), CWBPPClassifier(GaussianNB()))
        pipeline.fit(TOKENS, SOME_TAGS, sequence_id=IDS)
        assert count_illegal(pipeline.predict(TOKENS, sequence_id=IDS)) == 0


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"estimator": LinearSVC()}, {}, "predict_proba"),
        ({"estimator": KNeighborsClassifier()}, {}, "sample_weight"),
        ({"rule": "max"}, {}, "rule"),
        ({"n_rounds": -1}, {}, "n_rounds"),
        ({"keep_fraction": 0}, {}, "keep_fraction"),
        ({"weak_weight": -1}, {}, "weak_weight"),
        ({"constraint": "BIO"}, {}, "constraint"),
        ({"class_shares": "equal"}, {}, "class_shares"),
        ({"class_shares": [1, 1, 1]}, {}, "summing to 1"),
        ({"class_shares": {0: 0.5, 1: 0.5}}, {}, "class_shares"),
        ({"classes": [0, 1]}, {}, "y holds 2"),
        ({"classes": [0, 1]}, {"y": Y * 0}, "only one class"),
        ({"classes": [0, 1]}, {"y": Y * np.nan}, "one labelled row"),
        ({}, {"y": Y * 0, "label_prior": PRIOR}, "one class.*classes="),
        ({}, {"label_prior": PRIOR[15:]}, r"shape \(150, 3\)"),
        ({}, {"label_prior": np.ones((150, 4))}, "classes="),
        ({}, {"label_prior": PRIOR * 0}, "row 15"),
        ({}, {"label_prior": PRIOR * np.nan}, "finite"),
        ({}, {"label_prior": np.log(PRIOR)}, "not negative"),
        ({}, {"sample_domain": np.repeat(["source", "target"], 75)}, "Only target rows"),
        (
            {"estimator": EasyAdaptClassifier(LogisticRegression(), target_domain="a")}
            | {"target_domain": "b"},
            {},
            "disagree on target_domain",
        ),
    ],
)
def test_bad_input_is_refused(options, arguments, message):
    model = CWBPPClassifier(GaussianNB()).set_params(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(**({"X": X, "y": Y} | arguments))
