import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr, spearmanr

from benchmarks import _forecasts


def test_correlations_are_between_the_pairs_means():
    pabi, transfer, score = np.random.default_rng(0).random((3, 2, 5, 4))  # target, source, seed
    runs = pd.DataFrame(
        {"target": t, "source": s, "seed": k, "gold_only": t, "all_gold": 2 + 3 * t}
        | {"pabi": pabi[t, s, k], "transfer": transfer[t, s, k], "score": score[t, s, k]}
        for t, s, k in np.ndindex(score.shape)
    )
    gain = (score.mean(axis=2) - [[0], [1]]) / [[2], [4]]
    table = _forecasts.tabulate_correlations(runs, {"Method": "score"})
    for row, forecast in zip(table.to_numpy(), (pabi, transfer), strict=True):
        means = forecast.mean(axis=2)
        expected = [test(means.ravel(), gain.ravel())[0] for test in (pearsonr, spearmanr)]
        expected.append(np.mean([spearmanr(*pair)[0] for pair in zip(means, gain, strict=True)]))
        assert list(map(float, row[2:5])) == pytest.approx(expected, abs=0.006)


def test_a_tie_for_first_choice_is_a_draw_among_the_tied():
    runs = pd.DataFrame(
        {"seed": [0, 0, 0, 1, 1, 1], "target": "t"}
        | {"pabi": [1, 1, 0, 0.2, 0.1, 0.3], "score": [9, 3, 0, 9, 3, 0]}
    )
    assert _forecasts.first_choice(runs, "pabi", "score").tolist() == [2, -4]
