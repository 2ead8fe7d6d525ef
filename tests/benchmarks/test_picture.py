import matplotlib.pyplot as plt
import pandas as pd
import pytest

from benchmarks.suite import picture


def runs_of(losses, measure="loss"):
    return pd.DataFrame(
        {"task": task, "seed": seed, "method": method, measure: loss}
        for task, methods in losses.items()
        for method, values in methods.items()
        for seed, loss in enumerate(values)
    )


def test_each_task_is_drawn_against_its_own_best_rival_and_a_loss_stands_out():
    runs = runs_of(
        {
            "won": {"ours": [1, 3], "a": [4, 4], "b": [1, 9]},
            "lost": {"ours": [6, 6], "a": [9, 9], "b": [3, 5]},
        }
    )
    table = picture.against_best_rival(runs, "ours", ["a", "b"])
    assert table["best"].to_dict() == {"won": 4, "lost": 4}
    assert table["error"].tolist() == pytest.approx([1, 1])

    figure, ax = plt.subplots()
    picture.draw_panel(ax, table, "ours", {"a": "s", "b": "x"})
    dots = ax.collections[-1]
    assert dots.get_offsets().tolist() == [[0.5, 0], [1.5, 1]]
    won, lost = dots.get_facecolors().tolist()
    assert won != lost
    plt.close(figure)


def test_a_score_becomes_a_loss(tmp_path):
    runs_of({"tags": {"ours": [80, 70]}}, "micro-F1").to_csv(tmp_path / "runs.csv")
    assert picture.read_runs([tmp_path / "runs.csv"])["loss"].tolist() == [20, 30]


def test_missing_results_are_named(tmp_path, capsys):
    with pytest.raises(SystemExit):
        picture.main(["--results", str(tmp_path), "--output", str(tmp_path / "suite.png")])
    assert "suite_tables.csv is missing" in capsys.readouterr().err
