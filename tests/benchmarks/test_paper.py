import numpy as np
import pandas as pd
import pytest
from sklearn.svm import LinearSVC

from benchmarks import paper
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


def test_any_pair_gives_tables_a_figure_and_the_sizes_not_reached(home, tmp_path, capsys):
    run(home, tmp_path, "--pair dvd kitchen --sizes 200 2000 --seeds 2")
    assert "n = 2,000 not reached: needs 2,000 source reviews, has 1,000" in capsys.readouterr().out
    assert (tmp_path / "paper.png").read_bytes().startswith(b"\x89PNG")
    runs = pd.read_csv(tmp_path / "paper_runs.csv")
    assert runs[list(paper.METHODS)].notna().sum().tolist() == [4] * 6

    split = paper_split("dvd", "kitchen", 200, 1, data_home=home)
    vectorizer = make_vectorizer().fit(split.X)
    pooled = LinearSVC().fit(vectorizer.transform(split.X[:220]), split.y[:220])
    error = 100 * (1 - pooled.score(vectorizer.transform(split.X_test), split.y_test))
    errors = runs[runs["learner"] == "LinearSVC"].set_index("seed")["All"]
    assert errors[1] == pytest.approx(error)
    assert f"{errors.mean():.1f} ± {errors.sem():.1f}" in (tmp_path / "paper_errors.md").read_text(
        "utf-8"
    )


def test_a_constant_column_changes_the_baselines_but_not_ea(home):
    split = paper_split("dvd", "kitchen", 200, 0, data_home=home)
    default, column, none = (
        pd.DataFrame(paper.measure("pair", 200, 0, split, intercept))
        for intercept in ("default", "column", "none")
    )
    assert column["EA"].tolist() == pytest.approx(default["EA"].tolist(), abs=0.2)
    assert column["All"][0] != default["All"][0]
    assert none["EA"][0] != default["EA"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--pair dvd dvd", "must differ"),
        ("--pair dvd kitchn", "must be one of"),
        ("--pair dvd kitchen --sizes 16000", "not reached"),
    ],
)
def test_an_impossible_run_ends_with_the_reason(home, tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=message):
        run(home, tmp_path, arguments)


def test_gains_are_paired_and_bands_span_one_standard_error():
    runs = pd.DataFrame(
        {"pair": "A→B", "learner": learner, "n": n, "n_test": 500, "positive": 0.5}
        | dict.fromkeys(paper.METHODS, error)
        | {"EA++": 0.9 * error}
        for learner in paper.LEARNERS
        for n in (1000, 2000)
        for error in (10.0, 30.0)
    )
    gains = paper.tabulate_gains(runs).iloc[0]
    assert (gains["EA++ − EA"], gains["Gain over EA (%)"]) == ("-2.0 ± 1.0", "10.0 ± 0.0")
    axes = paper.draw_curves(runs).axes[0]
    assert list(axes.lines[-1].get_ydata()) == pytest.approx([18, 18])
    band = axes.collections[-1].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((9, 27))
