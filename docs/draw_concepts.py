"""Draw the pictures of concepts.md, from generated points: python docs/draw_concepts.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse, Rectangle
from sklearn.linear_model import LogisticRegression

from easyadapt import EasyAdaptClassifier, stack_domains

BLUE, RED, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#999999"
GRID = np.meshgrid(*[np.linspace(-4, 4, 200)] * 2)
POINTS = np.column_stack([axis.ravel() for axis in GRID])


def sample(rng, n_rows, direction=(1, 0), positive_rate=0.5):
    """Two round clouds, on either side of the origin."""
    y = (np.arange(n_rows) < positive_rate * n_rows).astype(int)
    return 1.2 * np.outer(2 * y - 1, direction) + rng.normal(scale=0.7, size=(n_rows, 2)), y


def scatter(ax, X, y, **style):
    for label, color, marker in (0, BLUE, "o"), (1, RED, "^"):
        ax.scatter(*X[y == label].T, c=color, marker=marker, linewidths=0, **style)


def boundary(ax, scores, color="black", style="-"):
    ax.contour(*GRID, scores.reshape(GRID[0].shape), [0], colors=color, linestyles=style)


def frame(ax, title):
    ax.set(title=title, xlim=(-3.6, 3.6), ylim=(-3.6, 3.6), xticks=[], yticks=[], aspect="equal")


def legend(figure, entries):
    handles = [Line2D([], [], label=label, **style) for label, style in entries.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)


def draw_domains():
    rng, direction = np.random.default_rng(3), np.array([0.7, 0.7])
    source, target = sample(rng, 150), sample(rng, 6, direction)
    unlabeled = sample(rng, 150, direction)[0]
    X, y, sample_domain = stack_domains(source=source, target=target, unlabeled=unlabeled)
    adapted = EasyAdaptClassifier(LogisticRegression(), unlabeled_weight=0)
    adapted.fit(X, y, sample_domain=sample_domain)
    source_only = LogisticRegression().fit(*source)

    figure, (left, right) = plt.subplots(1, 2, figsize=(7, 3.9), layout="constrained")
    frame(left, "Source: many labels")
    scatter(left, *source, s=22)
    frame(right, "Target: few labels, many unlabelled rows")
    right.scatter(*unlabeled.T, c=GREY, s=8, linewidths=0)
    scatter(right, *target, s=80, zorder=3)
    for ax in left, right:
        boundary(ax, source_only.decision_function(POINTS), style="--")
    boundary(right, POINTS @ direction, GREY, ":")
    boundary(right, adapted.decision_function(POINTS), GREEN)
    entries = {
        "source model": {"color": "black", "linestyle": "--"},
        "adapted by EA": {"color": GREEN},
        "the target's true boundary": {"color": GREY, "linestyle": ":"},
    }
    legend(figure, entries)
    return figure


def draw_shifts():
    rng, turned = np.random.default_rng(0), np.array([0.6, 0.8])
    X, y = sample(rng, 120)
    # Each target's rows, their labels, and the scores of the best rule for them.
    targets = {
        "Covariate shift": (X + np.array([0, 2]), y, POINTS[:, 0]),
        "Label shift": (*sample(rng, 120, positive_rate=0.93), POINTS[:, 0] + 0.53),
        "Concept shift": (X, (X @ turned > 0).astype(int), POINTS @ turned),
        "Measurement shift": (0.6 * X + np.array([1.5, -1.2]), y, POINTS[:, 0] - 1.5),
    }
    figure, axes = plt.subplots(1, 4, figsize=(8, 2.7), layout="constrained")
    for ax, (title, (rows, labels, scores)) in zip(axes, targets.items(), strict=True):
        frame(ax, title)
        for center, color in (-1.2, BLUE), (1.2, RED):
            ax.add_patch(Ellipse((center, 0), 2.4, 2.4, color=color, alpha=0.15, linewidth=0))
        scatter(ax, rows, labels, s=12)
        boundary(ax, scores, GREEN)
        boundary(ax, POINTS[:, 0], style="--")
    entries = {
        "source classes": {"color": GREY, "alpha": 0.4, "marker": "o", "ms": 13, "ls": ""},
        "target rows": {"color": GREY, "marker": "o", "ms": 4, "ls": ""},
        "source boundary": {"color": "black", "linestyle": "--"},
        "target boundary": {"color": GREEN},
    }
    legend(figure, entries)
    return figure


def draw_feature_maps():
    rows = {
        "source row": ["x", "x", "0", "y"],
        "labelled target row": ["x", "0", "x", "y"],
        "unlabelled row, copy 1": ["0", "x", "−x", "+1"],
        "unlabelled row, copy 2": ["0", "x", "−x", "−1"],
    }
    figure, ax = plt.subplots(figsize=(6.5, 2.6), layout="constrained")
    centered = {"ha": "center", "va": "center"}
    columns = {"shared": GREEN, "source": BLUE, "target": RED, "label": GREY}
    for column, (heading, color) in enumerate(columns.items()):
        left = column + 0.3 * (heading == "label")
        ax.text(left + 0.5, -0.35, heading, weight="bold", **centered)
        for row, cells in enumerate(rows.values()):
            fill = (color, 0.06 if cells[column] == "0" else 0.35)
            ax.add_patch(Rectangle((left, row), 1, 1, facecolor=fill, edgecolor="white", lw=3))
            ax.text(left + 0.5, row + 0.5, cells[column], size=14, **centered)
    for row, name in enumerate(rows):
        ax.text(-0.1, row + 0.5, name, ha="right", va="center")
    for name, x, bottom in ("EA", 4.5, 1.9), ("EA++", 5.1, 3.9):
        ax.plot([x - 0.07, x, x, x - 0.07], [0.1, 0.1, bottom, bottom], color="black", lw=1)
        ax.text(x + 0.07, bottom / 2, name, va="center")
    ax.set(xlim=(-2.1, 5.7), ylim=(4.05, -0.7))
    ax.axis("off")
    return figure


def draw_copies():
    z = np.linspace(-3, 3, 200)
    positive, negative = np.logaddexp(0, -z), np.logaddexp(0, z)
    figure, ax = plt.subplots(figsize=(6.5, 2.6), layout="constrained")
    ax.plot(z, positive, color=RED, linestyle="--", label="copy labelled +1")
    ax.plot(z, negative, color=BLUE, linestyle=":", label="copy labelled −1")
    ax.plot(z, positive + negative, color="black", label="their sum")
    ax.set(xlabel="source model's score − target model's score", ylabel="logistic loss")
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    return figure


if __name__ == "__main__":
    plt.rcParams["axes.titlesize"] = "medium"
    for draw in draw_domains, draw_shifts, draw_feature_maps, draw_copies:
        name = draw.__name__.replace("draw", "concepts")
        draw().savefig(Path(__file__).parent / "images" / f"{name}.png", dpi=130)
