import io
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot, rc_context
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from easyadapt import EasyAdapt, EasyAdaptClassifier, EasyAdaptRegressor
from easyadapt._core.meta import fit_model
from easyadapt.auto import AutoAdaptClassifier
from easyadapt.baselines import Pooled
from easyadapt.model_selection import (
    MethodComparisonDisplay,
    TargetKFold,
    TargetLearningCurveDisplay,
    TopFeaturesDisplay,
)

NAMES = ["<b>", "$x$", r"$\broken{$", "_hidden"]
OPTIONS = {"cv": 2, "scoring": lambda model, X, y: -np.abs(model.predict(X) - y).mean()}
TEXTS = ["good", "bad", "gripping", "boring"] * 4 + ["good", "bad", "sharp", "blunt"] * 4
LABELS, DOMAINS = ["yes", "no"] * 16, ["source"] * 16 + ["target"] * 16


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def drawn_text(figure):
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    return svg.getvalue().replace("&lt;", "<").replace("&gt;", ">")


def test_the_comparison_draws_each_paired_interval_on_the_given_axes(make_problem):
    ax, data = pyplot.subplots()[1], make_problem(n_classes=0, n_unlabeled=0)
    methods = ["pooled", "EA++", *((name, Ridge(30)) for name in NAMES)]
    display = MethodComparisonDisplay.from_estimator(
        Ridge(), *data, methods=methods, ax=ax, **OPTIONS
    )
    assert (display.ax_, display.figure_) == (ax, ax.figure)
    row = display.comparison["<b>"]
    (segment,) = display.errorbars_["<b>"].lines[2][0].get_segments()
    assert segment.ravel() == pytest.approx([row.difference_low, 2, row.difference_high, 2])
    text = drawn_text(ax.figure)
    assert all(f">{name}<" in text for name in [*NAMES, "not run"])


def test_the_curve_draws_each_methods_scores_from_zero_labels(make_problem):
    methods = {name: Ridge(3**i) for i, name in enumerate(NAMES)}
    display = TargetLearningCurveDisplay.from_estimator(
        Ridge(), *make_problem(n_classes=0), methods=methods, n_labels=[0, 12], **OPTIONS
    )
    for name, scores in display.curve.scores.items():
        assert display.lines_[name].get_xydata().T.tolist() == [[0, 12], scores.tolist()]
    (band,) = display.ax_.collections
    assert (
        band.get_paths()[0].vertices[:, 1].max()
        == display.curve.intervals[display.curve.best].max()
    )
    text = drawn_text(display.figure_)
    assert all(f">{name}<" in text for name in NAMES)
    with pytest.raises(ValueError, match="shade"):
        display.plot(shade=["EA"])


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(CountVectorizer(), EasyAdaptClassifier(LinearSVC())),
        make_pipeline(CountVectorizer(), EasyAdapt(add_constant=True), LinearSVC()),
        EasyAdaptClassifier(preprocessor=CountVectorizer()),
        AutoAdaptClassifier(preprocessor=CountVectorizer()),
        GridSearchCV(EasyAdaptClassifier(preprocessor=CountVectorizer()), {}, cv=TargetKFold(2)),
    ],
)
def test_each_word_lands_in_its_panel_with_its_sign(model):
    fit_model(model, TEXTS, LABELS, sample_domain=DOMAINS)
    display = TopFeaturesDisplay.from_estimator(model, n_features=2)
    words = [[name for name, _ in bars] for bars in display.panels.values()]
    assert words[1:] == [["gripping", "boring"], ["sharp", "blunt"]]
    assert isinstance(model, AutoAdaptClassifier) or words[0] == ["good", "bad"]
    assert [np.sign(bar.get_width()) for bar in display.bars_["Shared"]] == [1, -1]
    assert display.directions == ("towards 'no'", "towards 'yes'")


def test_a_frames_names_pass_through_a_scaler_and_stay_text(make_problem):
    X, y, domain = make_problem(n_classes=0, n_features=4)
    table = pd.DataFrame(X, columns=NAMES)
    piped = make_pipeline(StandardScaler(), EasyAdaptRegressor())
    fit_model(piped, table, y, sample_domain=domain)
    table.insert(0, "site", domain)
    direct = EasyAdaptRegressor(domain_column="site").fit(table, y)
    for model, last in ((piped, piped[-1]), (direct, direct)):
        display = TopFeaturesDisplay.from_estimator(model)
        assert dict(display.panels["Shared"]) == dict(zip(NAMES, last.shared_coef_, strict=True))
    text = drawn_text(display.figure_)
    assert all(f">{name}<" in text for name in NAMES)


def test_many_classes_and_sources_are_named_or_chosen(make_problem):
    X, y, domain = make_problem(n_classes=3, n_sources=4)
    model = EasyAdaptClassifier().fit(X, y, sample_domain=domain)
    specific = model.domain_coef_ - model.shared_coef_
    bars = TopFeaturesDisplay.from_estimator(model).panels["Specific to one of 4 sources"]
    assert len(bars) == 5
    for name, weight in bars:
        feature, label, source = (int(char) for char in name if char.isdigit())
        assert 0 < weight == specific[source, label, feature]
    chosen = TopFeaturesDisplay.from_estimator(model, class_label=2, source="s1")
    assert chosen.panels["Specific to s1"]
    for name, weight in chosen.panels["Specific to s1"]:
        assert weight == specific[1, 2, int(name[1:])]


def test_a_pooled_model_has_empty_specific_panels(make_problem):
    X, y, domain = make_problem()
    model = EasyAdaptClassifier(domain_scale=0).fit(X, y, sample_domain=domain)
    assert list(map(len, TopFeaturesDisplay.from_estimator(model).panels.values())) == [5, 0, 0]


@pytest.mark.parametrize(
    ("last", "options", "message"),
    [
        (EasyAdaptClassifier(DecisionTreeClassifier()), {}, "no shared and domain-specific"),
        (Pooled(LinearSVC()), {}, "no shared and domain-specific"),
        (EasyAdaptClassifier(), {"feature_names": None}, "Pass feature_names="),
        (EasyAdaptClassifier(), {"feature_names": ["a"]}, "each of the 4 features"),
        (EasyAdaptClassifier(), {"class_label": 1}, "one of 'no', 'yes'"),
        (EasyAdaptClassifier(), {"source": "target"}, "one of 'source'"),
        (EasyAdaptClassifier(), {"n_features": 0}, "n_features"),
        (EasyAdaptClassifier(), {"ax": [None]}, "must hold 3 Axes"),
    ],
)
def test_what_cannot_be_drawn_says_why(last, options, message):
    model = make_pipeline(HashingVectorizer(n_features=4), last)
    fit_model(model, TEXTS, LABELS, sample_domain=DOMAINS)
    with pytest.raises(ValueError, match=message):
        TopFeaturesDisplay.from_estimator(model, **{"feature_names": NAMES} | options)


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        TopFeaturesDisplay.from_estimator(EasyAdaptClassifier())


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"easyadapt\[plot\]"):
        MethodComparisonDisplay.from_estimator(Ridge(), None, None)
