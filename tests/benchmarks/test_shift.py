"""The Shift benchmark's recipes, splits, rivals and table, on small made-up files."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from benchmarks.shift import _rivals
from benchmarks.shift.__main__ import tabulate
from benchmarks.shift._tasks import draw
from data_scripts._originals import read_pins
from data_scripts.shift.__main__ import main


def build(home, name, pattern, write):
    for original in read_pins("shift"):
        path = home / "shift" / "originals" / original
        if pattern in original:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(write) if isinstance(write, str) else write(path)
    main(["--sets", name, "--data-home", str(home)])
    return pd.read_csv(home / "shift" / f"{name}.csv.gz")


ARFF = (
    '@attribute "ACTIVITY" { A }\n@attribute "X0" numeric\n@attribute class {1}\n@data\nA,0.5,1\n'
)
DIGITS = {"X_src": [[1.0], [2.0]], "Y_src": [[3]], "X_tar": [[4.0], [5.0]], "Y_tar": [[10]]}


@pytest.mark.parametrize(
    ("name", "pattern", "content", "n_rows", "last"),
    [
        ("gas", "batch", "2;50.0 1:3.5 2:-4 \n", 4, [3.5, -4, "gas2", "batch9"]),
        ("tablets", "Pharma", "a,b,assay,c,600\n0,0,1,0,3\n0,0,2,0,4\n", 2, [4, 2, "instrument2"]),
        ("digits", "USPS", lambda path: savemat(path, DIGITS), 2, [4, 5, "class10", "mnist"]),
        ("activities", "arff", ARFF, 14, [0.5, "A", "p1613"]),
        ("turbine", "gt_", "AT, CO,NOX \n1,2,3\n", 4, [1, 3, "y2015"]),
    ],
)
def test_recipes(tmp_path, name, pattern, content, n_rows, last):
    table = build(tmp_path, name, pattern, content)
    assert (len(table), table.iloc[-1].tolist()) == (n_rows, last)
    assert table.columns[-2:].tolist() == ["label", "domain"]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The first column numbers the rows. The target reads the second with a gain and an offset."""
    home, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    domain, y = np.repeat(["a", "b", "c"], [1500, 1500, 3000]), rng.integers(2, size=6000)
    x = y + 0.1 * rng.normal(size=6000)
    table = {"row": np.arange(6000), "x": np.where(domain == "c", 2 * x + 5, x)}
    (home / "shift").mkdir()
    pd.DataFrame(table | {"label": np.array(["no", "yes"])[y], "domain": domain}).to_csv(
        home / "shift" / "made.csv.gz", index=False
    )
    return home


def test_splits_follow_the_protocol(home):
    none, some = (draw("made", "c", 0, n, data_home=home) for n in (0, 20))
    in_target = some.sample_domain == "target"
    assert ((~in_target).sum(), in_target.sum(), len(some.y_test)) == (2000, 1000, 1500)
    assert [np.isfinite(split.y[in_target]).sum() for split in (none, some)] == [0, 20]
    assert len(np.union1d(some.X[:, 0], some.X_test[:, 0])) == 4500
    assert (some.X_test[:, 0] >= 3000).all()
    np.testing.assert_array_equal(none.X_test, some.X_test)
    assert not np.array_equal(draw("made", "c", 1, 0, data_home=home).X_test, none.X_test)


def test_only_rivals_that_align_survive_a_gain_and_an_offset(home):
    split = draw("made", "c", 0, 0, data_home=home)
    loss = {name: split.loss(_rivals.predict_rival(name, split)) for name in _rivals.LINEAR_RIVALS}
    assert np.isnan(loss.pop(_rivals.ALONE))
    assert loss.pop("linear, standardised together") > 0.4
    assert max(loss.values()) < 0.02


def test_the_best_rival_is_picked_by_its_mean_over_the_seeds():
    losses = dict.fromkeys(_rivals.RIVALS, (9, 9))
    losses |= {"extra trees": (1, 7), "RBF machine": (2, 4), "EnsembleAdapt": (1, 2)}
    runs = [
        {"task": "t", "labels": 0, "seed": seed, "method": method, "loss": loss, "seconds": 1}
        for method, pair in losses.items()
        for seed, loss in enumerate(pair)
    ]
    first = tabulate(pd.DataFrame(runs), "EnsembleAdapt").iloc[0]
    assert first[["Best rival", "Ratio", "Time"]].tolist() == ["RBF machine", "0.50", "0.17"]
