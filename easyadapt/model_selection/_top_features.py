"""A picture of what the domains share, and of what each has to itself."""

import re
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import Domain, check_number, list_values
from easyadapt._core.meta import convention_of, fitted_steps, steps_of, takes_domains
from easyadapt._core.plotting import (
    BLACK,
    BLUE,
    GREY,
    PLAIN_TEXT,
    RED,
    add_legend,
    import_pyplot,
    label_rows,
    shorten,
)

_UNREADABLE = re.compile("(^|: )(characters|shapes|vectors|tuned)__")
_MAX_FEATURES = 100


class TopFeaturesDisplay:
    """The top shared, source-specific and target-specific weights of a linear model.

    A domain's weight for a feature is the shared weight plus its specific one. The penalty
    spreads a feature that helps everywhere over all the blocks, so a specific panel picks the
    features whose weight there is least matched in the other domains. Weights can be compared
    only if the features have similar scales. Build it with :meth:`from_estimator`.

    Parameters
    ----------
    panels : dict of {str: list of (str, float)}
        Under each title, the names and weights to draw, from the top.
    directions : (str, str), default=("negative", "positive")
        What a negative and a positive weight mean, for the legend.

    Attributes
    ----------
    ax_ : ndarray of matplotlib Axes, of shape (n_panels,)
        The Axes of each panel.
    figure_ : matplotlib Figure
        The figure that holds them.
    bars_ : dict of {str: BarContainer}
        The bars under each title.

    See Also
    --------
    easyadapt.inspection.explain : Attribute single predictions to columns or words.
    ColumnShiftDisplay : Which columns are distributed differently in the target.

    Examples
    --------
    >>> from easyadapt import EasyAdaptRegressor
    >>> from easyadapt.datasets import make_shifted_domains
    >>> from easyadapt.model_selection import TopFeaturesDisplay
    >>> X, y, sample_domain = make_shifted_domains(task="regression", random_state=0)
    >>> model = EasyAdaptRegressor().fit(X, y, sample_domain=sample_domain)
    >>> list(TopFeaturesDisplay.from_estimator(model, n_features=3).panels)
    ['Shared', 'Specific to source', 'Specific to target']
    """

    def __init__(
        self,
        panels: dict[str, list[tuple[str, float]]],
        *,
        directions: tuple[str, str] = ("negative", "positive"),
    ) -> None:
        self.panels = panels
        self.directions = directions

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        n_features: int = 15,
        class_label: Any = None,
        source: Domain | None = None,
        feature_names: Any = None,
        ax: Any = None,
    ) -> "TopFeaturesDisplay":
        """Draw the top features of a fitted model.

        Parameters
        ----------
        estimator : fitted estimator, Pipeline or search
            A linear model with ``shared_coef_``, or a Pipeline that ends in one, or in
            :class:`~easyadapt.EasyAdapt` and a linear learner.
        n_features : int, default=15
            Bars in each panel, at most 100. Weights of zero are left out.
        class_label : str or int, default=None
            The class whose weights to draw. By default the second of two; of more, each
            feature is drawn for the class that it favours most, which is named beside it.
        source : str or int, default=None
            The source whose weights to draw. By default each feature is drawn for the source
            where it weighs most, which is named beside it if there are several.
        feature_names : array-like of str, default=None
            By default from the vectoriser, the preprocessor or the data frame. Of the features
            that AutoAdapt makes from raw text, only the words are drawn unless this is given.
        ax : sequence of matplotlib Axes, default=None
            One for each panel: three, or two if the model lacks a target or a source.

        Returns
        -------
        TopFeaturesDisplay
            The display, already drawn.
        """
        check_number("n_features", n_features, at_least=1, at_most=_MAX_FEATURES, integer=True)
        adapter, shared, specific = read_weights(estimator)
        n = shared.shape[1]
        names = read_feature_names(estimator, n) if feature_names is None else feature_names
        if (names := np.asarray(names)).shape != (n,):
            raise ValueError(f"feature_names must hold one name for each of the {n} features.")
        if feature_names is None and hasattr(getattr(adapter, "preprocessor_", None), "texts"):
            # Pieces of words and the coordinates of sentence vectors tell a reader nothing.
            is_shown = np.array([not _UNREADABLE.search(name) for name in names])
            shared, specific = shared[:, is_shown], specific[..., is_shown]
            names = np.array([name.replace("words__", "", 1) for name in names[is_shown]], object)
        classes = getattr(fitted_steps(estimator)[-1], "classes_", None)
        weights, favoured, directions = _choose_class([shared, *specific], classes, class_label)
        merits = np.concatenate([weights[:1], _unmatched(weights[1:])])
        merits = np.abs(merits) if favoured is None else np.maximum(merits, 0)

        def top(blocks: dict[Domain, int]) -> list[tuple[str, float]]:
            """The weights of most merit in these blocks, for any class; a feature once only."""
            chosen, bars = list(blocks.values()), []
            merit = merits[chosen].reshape(-1, len(names))
            largest = np.argsort(-merit.max(axis=0), kind="stable")[:n_features]
            for feature in largest[merit[:, largest].any(axis=0)]:
                block, label = divmod(merit[:, feature].argmax(), weights.shape[1])
                name = f"{names[feature]}" + (f" -> {favoured[label]}" if favoured else "")
                name += f" ({list(blocks)[block]})" if len(blocks) > 1 else ""
                bars.append((name, float(weights[chosen[block], label, feature])))
            return sorted(bars, key=lambda bar: -bar[1])

        sources = {name: 1 + i for i, name in enumerate(adapter.domains_.tolist())}
        target = adapter.target_domain_
        target_block = {} if target is None else {target: sources.pop(target)}
        if source is not None:
            _check_among("source", source, list(sources))
            sources = {source: sources[source]}
        panels = {"Shared": top({"": 0})}
        for blocks in filter(None, (sources, target_block)):
            owner = next(iter(blocks)) if len(blocks) == 1 else f"one of {len(blocks)} sources"
            panels[f"Specific to {owner}"] = top(blocks)
        return cls(panels, directions=directions).plot(ax)

    def plot(self, ax: Any = None) -> "TopFeaturesDisplay":
        """Draw the panels.

        Parameters
        ----------
        ax : sequence of matplotlib Axes, default=None
            One for each panel; a new figure by default.

        Returns
        -------
        self
            The display, with ``ax_`` and ``figure_`` set.
        """
        n_bars = max(1, *map(len, self.panels.values()))
        if ax is None:
            longest = max([0, *(len(name) for bars in self.panels.values() for name, _ in bars)])
            size = (len(self.panels) * (2.8 + 0.07 * min(longest, 48)), 1.5 + 0.24 * n_bars)
            figure = import_pyplot().figure(figsize=size, layout="constrained")
            ax = figure.subplots(1, len(self.panels), sharex=True)
        axes = np.ravel(np.asarray(ax, dtype=object))
        if len(axes) != len(self.panels):
            raise ValueError(
                f"ax must hold {len(self.panels)} Axes, one for each panel; got {len(axes)}."
            )
        self.bars_, keys = {}, dict[str, Any]()
        for panel, (title, bars) in zip(axes, self.panels.items(), strict=True):
            colors = [BLUE if weight > 0 else RED for _, weight in bars]
            self.bars_[title] = panel.barh(range(len(bars)), [w for _, w in bars], color=colors)
            keys.update(zip(colors, self.bars_[title], strict=True))
            label_rows(panel, [shorten(name, 48) for name, _ in bars])
            panel.set(ylim=(n_bars - 0.4, -0.6), xlabel="Weight")
            panel.set_title(shorten(title, 40), **PLAIN_TEXT)
            panel.axvline(0, color=BLACK, linewidth=0.8)
            if not bars:
                panel.text(0.5, 0.5, "none", color=GREY, ha="center", transform=panel.transAxes)
        shown = [color for color in (RED, BLUE) if color in keys]
        meanings = [shorten(self.directions[color == BLUE], 40) for color in shown]
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 3.5}
        add_legend(axes[len(axes) // 2], [keys[c] for c in shown], meanings, ncols=2, **below)
        self.ax_, self.figure_ = axes, axes[0].figure
        return self


def _check_among(name: str, value: Any, options: list[Any]) -> None:
    if np.ndim(value) != 0 or value not in options:
        raise ValueError(f"{name} must be one of {list_values(options)}; got {value!r}.")


def _choose_class(
    blocks: list[np.ndarray], classes: np.ndarray | None, label: Any
) -> tuple[np.ndarray, list[Any] | None, tuple[str, str]]:
    """The weights to draw from, the classes if several remain, and what the two signs mean."""
    weights = np.stack(blocks)
    if classes is None:
        if label is not None:
            raise ValueError("class_label is for classifiers; leave it at None for a regressor.")
        return weights, None, ("lowers the outcome", "raises the outcome")
    labels = classes.tolist()
    if label is not None:
        _check_among("class_label", label, labels)
    if weights.shape[1] == 1:  # two classes; two labels per row have weights of their own
        first = label is not None and label == labels[0]
        low, high = labels[::-1] if first else labels
        signed = weights * (-1 if first else 1)
        return signed, None, (f"towards {low!r}", f"towards {high!r}")
    if label is None:
        return weights, labels, ("", "towards the class named")
    name = repr(labels[position := labels.index(label)])
    return weights[:, [position]], None, (f"against {name}", f"towards {name}")


def _unmatched(specific: np.ndarray) -> np.ndarray:
    """Each domain's specific weights, less what the other domains have of them on average."""
    others = (specific.sum(axis=0) - specific) / max(len(specific) - 1, 1)
    return specific - np.clip(others, np.minimum(specific, 0), np.maximum(specific, 0))


def read_weights(estimator: Any) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return the step that knows the domains, the shared weights, and what each domain adds.

    The shapes are (n_outputs, n_features) and (n_domains, n_outputs, n_features).
    """
    steps = fitted_steps(estimator)
    check_is_fitted(steps[-1])
    adapter, last = convention_of(estimator), steps[-1]
    if adapter is last and hasattr(last, "shared_coef_"):
        shared = np.atleast_2d(last.shared_coef_)
        return adapter, shared, last.domain_coef_.reshape(-1, *shared.shape) - shared
    if len(steps) > 1 and adapter is steps[-2] and hasattr(last, "coef_"):
        coef = last.coef_.toarray() if sparse.issparse(last.coef_) else np.atleast_2d(last.coef_)
        blocks = np.stack(np.split(coef, len(adapter.domains_) + 1, axis=1))
        blocks = blocks[..., :-1] if adapter.add_constant else blocks
        return adapter, blocks[0], adapter.domain_scales_[:, None, None] * blocks[1:]
    raise ValueError(
        f"This {type(last).__name__} has no shared and domain-specific weights. To see which "
        "columns it relies on, use sklearn.inspection.permutation_importance on target rows. "
        "Weights come from a CoRegularized or AutoAdapt estimator, or from a linear learner in "
        "EasyAdaptClassifier or EasyAdaptRegressor, or right after EasyAdapt."
    )


def read_feature_names(estimator: Any, n_features: int) -> np.ndarray:
    """Follow the names from the user's columns or words to the step that knows the domains."""
    names = None
    for step in fitted_steps(estimator):
        if takes_domains(step):
            break
        names = _names_out(step, names)
    if getattr(step, "preprocessor_", None) is None:
        return step._input_feature_names(n_features, names)
    if names is not None:
        names = step._input_feature_names(len(names) - (step.domain_column is not None), names)
    for part in steps_of(step.preprocessor_):
        names = _names_out(part, names)
    return np.asarray(names)


def _names_out(step: Any, names: np.ndarray | None) -> np.ndarray:
    try:
        return step.get_feature_names_out(names)
    except AttributeError as error:
        raise ValueError(
            f"{type(step).__name__} does not name its features. Pass feature_names=."
        ) from error
