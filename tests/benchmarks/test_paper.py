import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import add_dummy_feature
from sklearn.svm import LinearSVC

from benchmarks import paper, paper_sgd
from benchmarks._common import make_vectorizer
from benchmarks._protocols import paper_split
from easyadapt.datasets import make_reviews

pytestmark = pytest.mark.filterwarnings("ignore:.*differs from the published file")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Generated reviews in the layout of the HATN and FDU editions."""
    home = tmp_path_factory.mktemp("data")
    for domain in ("dvd", "kitchen"):
        texts, y = make_reviews(1000, domain=domain, random_state=0)
        texts, fdu = np.array(texts), domain.replace("kitchen", "kitchen_housewares")
        files = {
            f"amazon_hatn/{domain}/review_negative": texts[y == 0],
            f"amazon_hatn/{domain}/review_positive": texts[y == 1],
            f"amazon_fdu_mtl/{fdu}.task.train": [f"{y[0]}\t{texts[0]}"],
            f"amazon_fdu_mtl/{fdu}.task.test": [f"{y[1]}\t{texts[1]}"],
            f"amazon_fdu_mtl/{fdu}.task.unlabel": texts[:5],
        }
        for name, lines in files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text("\n".join(lines))
    return home


def run(home, output, arguments):
    paper.main([*arguments.split(), "--jobs=1", f"--data-home={home}", f"--output={output}"])


@pytest.fixture(scope="module")
def grid(home, tmp_path_factory):
    output = tmp_path_factory.mktemp("grid")
    run(home, output, "--grid --pair dvd kitchen --sizes 200 --seeds 1")
    return pd.read_csv(output / "paper_grid_runs.csv").set_index(
        ["features", "intercept", "passes"]
    )


def test_any_pair_gives_tables_a_figure_and_the_sizes_not_reached(home, tmp_path, capsys):
    run(home, tmp_path, "--pair dvd kitchen --sizes 200 2000 --seeds 2")
    printed = capsys.readouterr().out
    assert "n = 2,000 not reached: needs 2,000 source reviews, has 1,000" in printed
    assert printed.encode("cp1252", "replace").decode("cp1252") == printed
    assert (tmp_path / "paper.png").read_bytes().startswith(b"\x89PNG")
    runs = pd.read_csv(tmp_path / "paper_runs.csv")
    assert runs[list(paper.METHODS)].notna().sum().tolist() == [4] * 6

    split = paper_split("dvd", "kitchen", 200, 1, data_home=home)
    binary = CountVectorizer(analyzer=make_vectorizer().build_analyzer(), min_df=2, binary=True)
    for name, vectorizer in [("Averaged perceptron", binary), ("LinearSVC", make_vectorizer())]:
        learner = paper.LEARNERS[name][0]
        learner = clone(learner).set_params(fit_intercept=False, random_state=1)
        errors = runs[runs["learner"] == name].set_index("seed")
        for method, texts, y in [
            ("All", split.X, split.y[:220]),
            ("TargetOnly-Full", split.X_full, split.y_full),
        ]:
            vectorizer.fit(texts)
            X, X_test = (add_dummy_feature(vectorizer.transform(t)) for t in (texts, split.X_test))
            accuracy = learner.fit(X[: len(y)], y).score(X_test, split.y_test)
            assert errors[method][1] == pytest.approx(100 * (1 - accuracy))
        table = (tmp_path / "paper_errors.md").read_text("utf-8")
        assert f"{errors['All'].mean():.1f} ± {errors['All'].sem():.1f}" in table


@pytest.mark.parametrize(("intercept", "n_augmented"), [("bias", 1), ("column", 3), ("none", 0)])
def test_every_method_learns_from_the_same_columns(home, monkeypatch, intercept, n_augmented):
    seen = []

    class Spy(LinearSVC):
        def fit(self, X, y, sample_weight=None):
            seen.append((X.shape[1], self.fit_intercept))
            return super().fit(X, y, sample_weight)

    monkeypatch.setattr(paper, "LEARNERS", {"spy": (Spy(), "TF-IDF", "column")})
    (planned,), _ = paper.plan([("dvd", "kitchen")], [200], 1, home)
    paper.measure(planned, intercept)
    split = paper_split("dvd", "kitchen", 200, 0, data_home=home)
    shared, full = (len(make_vectorizer().fit(t).vocabulary_) for t in (split.X, split.X_full))
    n_plain = min(n_augmented, 1)
    widths = [shared + n_plain] * 3 + [3 * shared + n_augmented] * 2 + [full + n_plain]
    assert seen == [(width, False) for width in widths]


def test_the_unequal_setting_changes_the_baselines_but_not_ea(home):
    (planned,), _ = paper.plan([("dvd", "kitchen")], [200], 1, home)
    default, column = (pd.DataFrame(paper.measure(planned, way)) for way in ("default", "column"))
    assert column["EA"].tolist() == pytest.approx(default["EA"].tolist(), abs=0.2)
    assert column["All"].tolist() != default["All"].tolist()


@pytest.mark.parametrize("cell", [("binary", "bias", 20), ("counts", "none", 1)])
def test_a_cell_of_the_grid_is_the_papers_recipe_by_hand(home, grid, cell):
    features, intercept, passes = cell
    split = paper_split("dvd", "kitchen", 200, 0, data_home=home)
    vectorizer = CountVectorizer(
        analyzer=make_vectorizer().build_analyzer(), min_df=2, binary=features == "binary"
    )
    X, T = vectorizer.fit_transform(split.X), vectorizer.transform(split.X_test)
    S, L, U = X[:200], X[200:220], X[np.repeat(np.arange(220, 440), 2)]
    rows = sparse.bmat([[S, S, None], [L, None, L], [None, U, -U]], format="csr")
    y, T = np.r_[split.y[:220], [0, 1] * 220], sparse.hstack([T, 0 * T, T])
    if intercept == "bias":
        rows, T = add_dummy_feature(rows), add_dummy_feature(T)
    learner = clone(paper.PERCEPTRON)
    learner.set_params(fit_intercept=False, max_iter=passes, tol=None, random_state=0)
    for method, n_rows in [("EA", 220), ("EA++", 660)]:
        accuracy = learner.fit(rows[:n_rows], y[:n_rows]).score(T, split.y_test)
        assert grid.loc[cell, method] == pytest.approx(100 * (1 - accuracy))


def test_the_figure_has_megams_defaults(home, grid):
    (planned,), _ = paper.plan([("dvd", "kitchen")], [200], 1, home)
    perceptron, _ = paper.measure(planned)
    assert len(grid) == 27
    for method in ("All", "EA", "EA++"):
        assert grid.loc[("binary", "bias", 20), method] == pytest.approx(perceptron[method])


def test_the_learner_as_given_keeps_its_stopping_rule(home):
    (planned,), _ = paper.plan([("dvd", "kitchen")], [200], 1, home)
    averaged, *_ = paper_sgd.measure(planned)
    assert averaged["Passes as given"] < 30 < averaged["Passes in the wrapper"]


def test_natural_reviews_keep_their_proportions_and_lose_their_repeats(tmp_path):
    texts = [f"review {i} of {i * 7919}" for i in range(1300)]
    labels = ["negative" if i % 5 == 0 else "positive" for i in range(1300)]
    rows = [
        *((text, label, "kitchen") for text, label in zip(texts[:400], labels, strict=False)),
        *((text, None, "apparel") for text in texts[1000:]),
        *((texts[i], labels[i], "apparel") for i in range(300, 1100)),
    ]
    (tmp_path / "incidental").mkdir()
    table = pd.DataFrame(rows, columns=["text", "label", "domain"])
    table.to_csv(tmp_path / "incidental" / "natural_reviews.csv", index=False)
    kitchen, apparel = paper.load_natural(tmp_path)
    assert kitchen.texts.tolist() == texts[:300]
    assert (apparel.texts.tolist(), apparel.unlabeled.tolist()) == (texts[300:1100], texts[1100:])
    assert apparel.labels.tolist() == [label == "positive" for label in labels[300:1100]]
    (planned,), _ = paper.plan([paper.NATURAL], [200], 1, tmp_path)
    assert not set(planned.split.X) & set(planned.split.X_test)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--pair dvd dvd", "must differ"),
        ("--pair dvd kitchn", "must be one of"),
        ("--pair dvd kitchen --sizes 16000", "not reached"),
        ("--pair natural_kitchen natural_apparel", "data_scripts.incidental --sets natural"),
    ],
)
def test_an_impossible_run_ends_with_the_reason(home, tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=message):
        run(home, tmp_path, arguments)


def test_gains_are_paired_and_bands_span_one_standard_error():
    runs = pd.DataFrame(
        {"pair": "A to B", "learner": learner, "n": n, "n_test": 500, "positive": 0.5}
        | dict.fromkeys(paper.METHODS, error)
        | {"EA++": 0.9 * error}
        for learner in paper.LEARNERS
        for n in (1000, 2000)
        for error in (10.0, 30.0)
    )
    gains = paper.tabulate_gains(runs).iloc[0]
    assert (gains["EA++ - EA"], gains["Gain over EA (%)"]) == ("-2.0 ± 1.0", "10.0 ± 0.0")
    axes = paper.draw_curves(runs).axes[0]
    assert list(axes.lines[-1].get_ydata()) == pytest.approx([18, 18])
    band = axes.collections[-1].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((9, 27))
