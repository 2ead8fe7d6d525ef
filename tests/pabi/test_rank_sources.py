import dataclasses
import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from scipy import sparse
from scipy.optimize import minimize
from scipy.stats import entropy
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_score
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from easyadapt import EasyAdapt, EasyAdaptClassifier, pabi, stack_domains
from easyadapt.bounds import proxy_a_distance
from easyadapt.datasets import make_reviews
from easyadapt.model_selection import TargetKFold
from easyadapt.pabi._evidence import score_with_resamples

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

rank = partial(pabi.rank_sources, n_resamples=20, n_splits=2)


def draw(seed, n_rows, degrees=0, threshold=0):
    """Two classes, split by a line that is turned by some degrees from the target's."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n_rows, 2))
    margin = X @ [np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]
    return X, (margin + 0.3 * generator.normal(size=n_rows) > threshold).astype(int)


def problem(n_target=150, **angles):
    sources = {name: draw(i + 1, 200, angle) for i, (name, angle) in enumerate(angles.items())}
    return stack_domains(source=sources, target=draw(0, n_target))


def names(ranking):
    return [source.domain for source in ranking]


def text(ranking):
    return " ".join(str(ranking).split())


X, y, DOMAINS = problem(near=0, far=60)


@pytest.fixture(scope="module")
def plain():
    return rank(GaussianNB(), X, y, DOMAINS)


@pytest.fixture(scope="module")
def reviews():
    sources = {name: make_reviews(150, domain=name, random_state=0) for name in ("dvd", "kitchen")}
    return stack_domains(source=sources, target=make_reviews(100, random_state=0))


def test_sources_come_in_order_of_their_angle_and_a_flipped_one_is_misleading():
    ranking = rank(GaussianNB(), *problem(a=180, b=90, c=0, d=45))
    assert names(ranking) == ["c", "d", "b", "a"]
    assert ranking.order_is_sure
    assert ranking[2].low < 0 < ranking[2].high
    assert ranking[3].score == pytest.approx(-ranking[0].score, abs=0.05)
    assert "The order is clear" in text(ranking)
    assert "Misleading: 'a'." in text(ranking)


def test_a_poor_source_with_a_perfect_raw_score_still_ranks_last():
    poor_X, poor_y = draw(2, 600, degrees=65)
    poor_y ^= np.random.default_rng(0).random(600) < 0.4
    sources = {"good": draw(1, 600, degrees=35), "poor": (poor_X, poor_y)}
    good, poor = ranking = rank(GaussianNB(), *stack_domains(source=sources, target=draw(0, 300)))
    assert (poor.domain, poor.pabi, poor.clipped) == ("poor", 1, True)
    assert good.pabi < 1
    assert not good.clipped
    assert "1.000*" in text(ranking)
    assert "was clipped" in text(ranking)


def test_a_source_with_the_wrong_threshold_ranks_below_one_with_the_right_one():
    same_X, same_y = draw(1, 200)
    sources = {"moved": (same_X + np.array([2, 0]), same_y), "same": (same_X, same_y)}
    ranking = rank(RidgeClassifier(), *stack_domains(source=sources, target=draw(0, 100)))
    assert names(ranking) == ["same", "moved"]
    assert ranking[1].low > 0


def test_errors_and_distance_match_direct_measurements():
    source, target = draw(1, 40, degrees=50), draw(0, 150)
    pool = draw(2, 300)[0] + 3
    data = stack_domains(source=source, target=target, unlabeled=pool)
    (record,) = rank(GaussianNB(), *data, n_splits=1000)
    held_out = cross_val_score(GaussianNB(), *source, cv=LeaveOneOut()).mean()
    assert record.source_error == pytest.approx(1 - held_out)
    assert record.target_error == pytest.approx(1 - GaussianNB().fit(*source).score(*target))
    assert record.pabi == pytest.approx(pabi.cross_domain(1 - held_out, record.target_error, 2))
    distance = proxy_a_distance(source[0], np.vstack([target[0], pool]))
    assert record.a_distance == pytest.approx(distance, abs=0.25)
    assert record.n_rows == 40


def test_the_score_is_the_kl_form_of_the_best_penalised_calibration():
    generator = np.random.default_rng(0)
    gold = generator.choice(3, size=80, p=[0.6, 0.3, 0.1])
    z = np.eye(3)[gold] + generator.normal(size=(80, 3))
    z -= z.mean(axis=1, keepdims=True)
    z /= np.linalg.norm(z.std(axis=0))
    shares = np.bincount(gold) / 80

    def cost(p):
        odds = shares * np.exp(p[0] * z + p[1:])
        loss = log_loss(gold, odds / odds.sum(axis=1, keepdims=True), normalize=False)
        return loss + (p[0] / 5) ** 2 / 2 + p[1:] @ p[1:] / 2

    expected = 1 - minimize(cost, np.zeros(4)).fun / (80 * entropy(shares))
    assert score_with_resamples(7 * z.T, gold, np.arange(80), 0, 0)[0] ** 2 == pytest.approx(
        expected, abs=1e-6
    )


def test_resampling_spreads_as_fresh_target_labels_do():
    def scores(seed, n_resamples):
        features, labels = draw(seed, 150, degrees=40)
        return score_with_resamples(
            np.outer([-1, 1], features[:, 0]), labels, np.arange(150), n_resamples, 0
        )

    fresh = np.std([scores(seed, 0)[0] for seed in range(100)])
    resampled = np.mean([scores(seed, 25)[1].std(ddof=1) for seed in range(4)])
    assert resampled == pytest.approx(fresh, rel=0.3)


def test_intervals_narrow_with_more_labels_and_less_confidence():
    def width(n_target, **options):
        (record,) = rank(GaussianNB(), *problem(n_target, a=40), **options)
        assert record.low < record.score < record.high
        return record.high - record.low

    assert width(1000) < width(100) / 2
    assert width(100, confidence=0.5) < width(100) / 2


def test_equally_good_sources_are_seldom_told_apart():
    features, labels = draw(1, 100, degrees=30)
    sources = {"a": (features, labels), "mirror": (features * [1, -1], labels)}
    data = (stack_domains(source=sources, target=draw(seed, 60)) for seed in range(10, 18))
    unsure = [r for r in (rank(GaussianNB(), *d) for d in data) if not r.best_is_sure]
    assert len(unsure) >= 6
    assert all("The order is unsure" in text(ranking) for ranking in unsure)


def test_identical_sources_tie_exactly():
    source = draw(1, 200, degrees=30)
    data = stack_domains(source={"a": source, "b": source}, target=draw(0, 150))
    a, b = rank(GaussianNB(), *data)
    assert (a.score, a.tied_with, b.tied_with) == (b.score, ("b",), ("a",))


def test_a_clear_winner_can_lead_an_unsure_rest():
    ranking = rank(GaussianNB(), *problem(a=0, b=60, c=-60))
    assert ranking.best_is_sure
    assert not ranking.order_is_sure
    assert "'a' clearly scores best. The order below it is unsure" in text(ranking)


def test_a_handful_of_labels_is_never_sure():
    ranking = rank(GaussianNB(), *problem(12, same=0, flipped=180))
    assert names(ranking) == ["same", "flipped"]
    assert not ranking.best_is_sure
    assert "label at least 10" in text(ranking)


def test_a_model_that_ignores_the_features_scores_zero():
    ranking = rank(DummyClassifier(), X, y, DOMAINS)
    assert [source.score for source in ranking] == [0, 0]
    assert "No source is shown to help" in text(ranking)


@pytest.mark.parametrize(
    "estimator",
    [
        LinearSVC(),
        SVC(decision_function_shape="ovo"),
        DecisionTreeClassifier(),
        OutputCodeClassifier(GaussianNB(), code_size=4),
    ],
    ids=["margins", "pairwise margins", "hard probabilities", "labels only"],
)
def test_any_classifier_ranks_three_classes(estimator):
    def sectors(seed, degrees, n_classes=3):
        features = np.random.default_rng(seed).normal(size=(150, 2))
        sector = ((np.degrees(np.arctan2(*features.T)) + degrees) % 360 // 120).astype(int)
        return features[sector < n_classes], np.array(["x", "y", "z"])[sector[sector < n_classes]]

    sources = {"turned": sectors(1, 70), "lacks z": sectors(2, 0, 2), "same": sectors(3, 0)}
    ranking = rank(estimator, *stack_domains(source=sources, target=sectors(0, 0)))
    assert names(ranking) == ["same", "lacks z", "turned"]
    assert ranking[0].score > 0.8


def test_a_class_that_the_target_lacks_is_reported():
    with pytest.warns(UserWarning, match="lack the classes 2"):
        ranking = rank(GaussianNB(), X, np.where(np.arange(len(y)) < 5, 2, y), DOMAINS)
    assert names(ranking) == ["near", "far"]


def test_a_source_of_one_class_warns_and_scores_zero():
    with pytest.warns(UserWarning, match="'near' hold only one class"):
        ranking = rank(LinearSVC(), X, np.where(DOMAINS == "near", 1, y), DOMAINS)
    assert (ranking[-1].domain, ranking[-1].score) == ("near", 0)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), EasyAdaptClassifier(LinearSVC())),
        make_pipeline(EasyAdapt(domain_scale={"near": 0.5}), LinearSVC()),
        GridSearchCV(EasyAdaptClassifier(LinearSVC()), {"target_weight": [1]}, cv=TargetKFold(2)),
    ],
    ids=["last step", "first step", "search"],
)
def test_estimators_that_take_domains_rank_as_plain_ones(estimator, routing):
    plain = rank(LinearSVC(), X, y, DOMAINS)
    with config_context(enable_metadata_routing=routing):
        ranking = rank(estimator, X, y, DOMAINS)
    assert names(ranking) == names(plain)
    assert [s.score for s in ranking] == pytest.approx([s.score for s in plain], abs=0.01)


def test_the_estimators_own_settings_are_the_defaults():
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(site=np.char.replace(DOMAINS, "target", "t"))
    estimator = EasyAdaptClassifier(
        LinearSVC(), target_domain="t", domain_column="site", unlabeled_label=-1
    )
    ranking = rank(estimator, frame, np.append(y[:-50], [-1] * 50))
    assert (names(ranking), ranking.n_target_labels) == (["near", "far"], 100)
    assert set(names(rank(estimator, frame, y, target_domain="far"))) == {"near", "t"}


def test_a_search_may_read_the_domain_column_itself():
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(site=DOMAINS)
    estimator = EasyAdaptClassifier(LinearSVC(), domain_column="site")
    search = GridSearchCV(
        estimator, {"target_weight": [1]}, cv=TargetKFold(2, domain_column="site")
    )
    assert names(rank(search, frame, y)) == ["near", "far"]
    assert search.cv.domain_column == "site"


@pytest.mark.parametrize("library", [pd, pl])
def test_a_text_column_beside_a_domain_column_reads_as_a_list_of_texts(library, reviews):
    texts, labels, domains = reviews
    model = make_pipeline(TfidfVectorizer(), MultinomialNB())
    frame = library.DataFrame({"site": domains, "text": texts})
    ranking = rank(model, frame, labels, domain_column="site")
    assert ranking == rank(model, texts, labels, domains)
    assert names(ranking) == ["dvd", "kitchen"]


def test_mixed_columns_and_gaps_are_read_by_the_estimator(reviews):
    texts, labels, domains = reviews
    stars = np.where(domains == "kitchen", 5.0, np.nan)
    columns = make_column_transformer(
        (TfidfVectorizer(), "text"),
        (SimpleImputer(strategy="constant", keep_empty_features=True), ["stars"]),
    )
    frame = pd.DataFrame({"text": texts, "stars": stars})
    dvd, kitchen = rank(make_pipeline(columns, LinearSVC()), frame, labels, domains)
    assert dvd.domain == "dvd"
    assert kitchen.a_distance == 2


def test_sparse_rows_and_signed_integer_domains():
    codes = np.select([DOMAINS == "near", DOMAINS == "far"], [7, 3], -1)
    assert names(rank(LinearSVC(), sparse.coo_matrix(X), y, codes)) == [7, 3]


def test_empty_sparse_columns_change_nothing():
    wide = sparse.hstack([X, sparse.csr_array((len(y), 10_000))])
    assert rank(LinearSVC(dual=False), wide, y, DOMAINS)[0].a_distance == pytest.approx(
        rank(LinearSVC(dual=False), X, y, DOMAINS)[0].a_distance
    )


def test_the_result_repeats_and_nothing_else_changes():
    estimator, features = SGDClassifier(), X.copy()
    before = pickle.dumps((np.random.get_state(), estimator))  # noqa: NPY002
    first = rank(estimator, features, y, DOMAINS)
    assert rank(estimator, features, y, DOMAINS) == first
    assert rank(estimator, features, y, DOMAINS, random_state=None) != first
    assert pickle.dumps((np.random.get_state(), estimator)) == before  # noqa: NPY002
    np.testing.assert_array_equal(features, X)


def test_parallel_work_gives_the_same_result(plain):
    with parallel_config(backend="threading"):
        assert rank(GaussianNB(), X, y, DOMAINS, n_jobs=2) == plain


def test_a_record_does_not_depend_on_the_other_sources(plain):
    keep = DOMAINS != "far"
    assert list(rank(GaussianNB(), X[keep], y[keep], DOMAINS[keep])) == [plain[0]]


def test_the_ranking_is_a_frozen_sequence_that_pickles_and_tabulates(plain):
    assert plain[:1] == (plain[0],)
    assert pickle.loads(pickle.dumps(plain)) == plain
    assert pd.DataFrame(plain)["domain"].tolist() == ["near", "far"]
    assert "np." not in repr(plain[0])
    with pytest.raises(dataclasses.FrozenInstanceError):
        plain[0].score = 1


def test_odd_names_stay_text_on_one_line():
    printed = str(rank(GaussianNB(), *problem(**{"<b>$x$": 0, "two\nlines": 60})))
    table = printed.splitlines()[2:5]
    assert [line.split()[0] for line in table] == ["source", "<b>$x$", r"'two\nlines'"]
    assert len(set(map(len, table))) == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"estimator": StandardScaler()}, "must be a scikit-learn classifier"),
        ({"estimator": GaussianNB}, "must be a scikit-learn classifier"),
        ({"estimator": SVC(kernel="precomputed")}, "precomputed"),
        (
            {"estimator": make_pipeline(EasyAdaptClassifier(LinearSVC(), domain_column=0))},
            "position in its own input",
        ),
        ({"sample_domain": None}, "needs each row's domain"),
        ({"sample_domain": "target"}, "no source to rank"),
        ({"sample_domain": np.char.add(DOMAINS, "s")}, "Name it with target_domain"),
        ({"sample_domain": ["lone", *DOMAINS[1:]]}, "'lone' have a single row"),
        ({"y": np.where(DOMAINS == "target", np.nan, y)}, "no labelled rows"),
        ({"y": np.where(DOMAINS == "far", np.nan, y)}, "Only target rows may be unlabelled"),
        ({"y": y[1:]}, "length"),
        ({"y": X[:, 0]}, "continuous"),
        ({"X": np.where(X > 2, np.nan, X)}, "NaN"),
        ({"confidence": 95}, "confidence"),
        ({"n_splits": 1}, "n_splits"),
        ({"n_resamples": 5}, "n_resamples"),
        ({"n_resamples": 10**10}, "over the limit"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": "a"}, "random_state"),
    ],
)
def test_bad_input_names_its_cause(changes, message):
    arguments = {"estimator": GaussianNB(), "X": X, "y": y, "sample_domain": DOMAINS}
    with pytest.raises(ValueError, match=message):
        rank(**arguments | changes)


def test_a_target_of_one_class_is_an_error():
    with pytest.warns(UserWarning, match="lack"), pytest.raises(ValueError, match="only the class"):
        rank(GaussianNB(), X, np.where(DOMAINS == "target", 1, y), DOMAINS)
