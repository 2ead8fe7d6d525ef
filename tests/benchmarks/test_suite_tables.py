import numpy as np
import pandas as pd
import pytest

from benchmarks.suite._table_harm import tabulate_harm
from benchmarks.suite._table_rivals import OURS, RIVALS, fit_method
from benchmarks.suite._tasks import Split
from benchmarks.suite.tables import tabulate_losses


def test_ratios_use_each_tasks_best_rival():
    means = {"heart, va": [5, 1, 4, 2, 0.5], "bike, y2012": [3, 3, 3, 1, 2]}
    runs = [
        {"task": task, "seed": seed, "method": method, "loss": loss + 0.1 * (-1) ** seed}
        for task, losses in means.items()
        for method, loss in zip((*RIVALS, OURS), losses, strict=True)
        for seed in range(2)
    ]
    table = tabulate_losses(pd.DataFrame(runs))
    assert table["Ours / best"].tolist() == ["0.500", "2.000", "1.000", "0.500"]
    assert table["Ours / CatBoost"].tolist() == ["0.250", "2.000", "0.707", "0.250"]
    assert table["Task"].tolist()[2:] == ["**Suite**", "**Suite without bike**"]


def test_a_steady_loss_of_two_points_is_harm():
    runs = [
        {"case": case, "Source only": 50, "Pooled": 80 + seed, OURS: 80 + seed - loss}
        for case, loss in {"small": 0.5, "large": 2}.items()
        for seed in range(3)
    ]
    assert tabulate_harm(pd.DataFrame(runs))["No harm"].tolist() == ["yes", "NO"]


@pytest.mark.parametrize("rival", ["boosting", "linear"])
def test_a_rival_sees_the_levels_and_the_domain(rival):
    plan, domain = np.tile(["free", "pro"], 150), np.repeat(["a", "target"], 150)
    X, y = (
        pd.DataFrame({"plan": plan, "empty": np.nan}),
        (plan == "pro") + 2.0 * (domain == "target"),
    )
    X_test = pd.DataFrame({"plan": ["pro", "free", "unseen"], "empty": 1.0})
    model, X_test = fit_method(rival, Split(X, y, domain, y >= 0, y, X_test, y[:3]), 0)
    assert model.predict(X_test)[:2] == pytest.approx([3, 2], abs=0.05)
