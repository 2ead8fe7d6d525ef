"""Frames with columns of text, long texts, and encoders of little use."""

import pickle
import zlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from easyadapt import AutoAdaptClassifier, AutoAdaptRegressor
from easyadapt._features import TextFeatures
from easyadapt.labeling import suggest_labels
from easyadapt.model_selection import TopFeaturesDisplay, compare_methods

DOMAIN = np.repeat(["source", "target"], [400, 100])


def fillers(rng, n):
    return " ".join(f"w{i}" for i in rng.integers(300, size=n))


def make_tickets(n, seed):
    """Red counts for the outcome in a title and against it in a body, beside two fields."""
    rng = np.random.default_rng(seed)
    in_title, in_body, is_paid = rng.integers(2, size=(3, n))
    frame = pd.DataFrame(
        {
            "title": [f"{'red' if k else 'blue'} {fillers(rng, 3)}" for k in in_title],
            "plan": np.where(is_paid, "paid", "free"),
            "body": [f"{fillers(rng, 12)} {'red' if k else 'blue'}" for k in in_body],
            "age": rng.normal(5000, 300, n),
        }
    )
    return frame, in_title - in_body + is_paid + (frame["age"].to_numpy() - 5000) / 600


def test_each_column_of_text_has_words_of_its_own_beside_the_fields():
    (X, outcome), (new, truth) = make_tickets(500, 0), make_tickets(300, 1)
    model = AutoAdaptClassifier().fit(X, outcome > 0.5, sample_domain=DOMAIN)
    assert model.score(new, truth > 0.5) > 0.88
    assert model.column_kinds_ == {
        "title": "text",
        "plan": "category",
        "body": "text",
        "age": "number",
    }
    weights = dict(zip(model.preprocessor_.get_feature_names_out(), model.coef_[0], strict=True))
    assert weights["title: words__red"] > 0 > weights["body: words__red"]
    assert min(weights["plan=paid"], weights["age"]) > 0
    linear = model.preprocessor_.transform(new) @ model.coef_[0] + model.intercept_
    for other in pickle.loads(pickle.dumps(model)), model:
        assert_allclose(other.decision_function(pl.from_pandas(new)), linear)
    assert len(suggest_labels(model, new, 5)) == 5
    shown = TopFeaturesDisplay.from_estimator(model).figure_.axes[0].get_yticklabels()
    assert "plan=paid" in [label.get_text() for label in shown]
    assert not any("__" in label.get_text() for label in shown)
    assert AutoAdaptRegressor().fit(X, outcome, sample_domain=DOMAIN).score(new, truth) > 0.85


def test_records_may_have_gaps_a_domain_column_and_a_notation_for_each_domain():
    X, outcome = make_tickets(500, 0)
    X.loc[::9, "body"], X.loc[::11, "plan"], X["age"] = None, None, X["age"].round(1)
    clean = AutoAdaptClassifier().fit(X, outcome > 0.5, sample_domain=DOMAIN)
    ages = X["age"].astype(str)
    messy = X.assign(age=ages.where(DOMAIN == "source", ages.str.replace(".", ",")), site=DOMAIN)
    model = AutoAdaptClassifier(domain_column="site").fit(messy, outcome > 0.5)
    assert_allclose(model.predict_proba(messy), clean.predict_proba(X, sample_domain=DOMAIN))
    assert model.predict(messy.tail(1).drop(columns="site").assign(body=None)).shape == (1,)


def test_the_rivals_in_a_comparison_get_the_same_features():
    X, outcome = make_tickets(500, 0)
    rows = compare_methods(
        AutoAdaptClassifier(), X, outcome > 0.5, DOMAIN, methods=["pooled"], cv=2
    )
    assert next(iter(rows)).score > 0.75


def test_a_table_without_free_text_is_left_to_the_estimators_for_tables():
    X, outcome = make_tickets(500, 0)
    X["vector"] = list(np.random.default_rng(0).normal(size=(500, 8)))
    for column in "plan", "vector":
        with pytest.raises(ValueError, match="EnsembleAdaptClassifier"):
            AutoAdaptClassifier().fit(X[[column, "age"]], outcome > 0, sample_domain=DOMAIN)


def test_a_line_that_many_texts_repeat_is_one_term():
    form = "Please describe what went wrong below"
    texts = [f"{form}\r\n\nprinter {i % 2} is on fire" for i in range(20)] + ["what now"] * 9
    assert not TextFeatures().fit(texts).template_lines_  # only two different texts have it
    features = TextFeatures().fit([*texts, *(f" {form}\nnumber {i}" for i in range(3))])
    assert features.template_lines_ == {form: 5}
    names = set(features.get_feature_names_out()[features.transform(texts[:1]).indices])
    assert {f"words__{form}", "words__printer"} <= names
    assert not {"words__what", "characters__wro"} & names
    assert "words__what" in features.get_feature_names_out()[features.transform([form]).indices]


@pytest.mark.parametrize("is_in_spelling", [False, True])
def test_held_out_rows_decide_whether_long_texts_get_characters(is_in_spelling):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=700)
    stems = ["".join(rng.choice(list("bcdfg"), 8)) * is_in_spelling for _ in y]
    words = [stem + ("ology ", "ation ")[k] for stem, k in zip(stems, y, strict=True)]
    texts = [5 * word + fillers(rng, 130) for word in words]
    model = AutoAdaptClassifier().fit(texts[:500], y[:500], sample_domain=DOMAIN)
    assert (model.candidates_[0]["character_share"] > 0) == is_in_spelling
    assert model.score(texts[500:], y[500:]) > 0.95


class Noise:
    """Vectors of chance; with a strength, they also show the class of the texts in ``labels``."""

    def __init__(self, labels, strength):
        self.labels, self.strength = labels, strength

    def encode(self, texts):
        noise = [np.random.default_rng(zlib.crc32(t.encode())).normal(size=120) for t in texts]
        return noise + self.strength * np.array([[self.labels[text]] for text in texts])


@pytest.mark.parametrize("are_vectors_good", [False, True])
def test_the_side_that_the_sources_find_useless_gets_no_say(are_vectors_good):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1100)
    hints = np.where(rng.random(len(y)) < (0.5 if are_vectors_good else 0.8), y, 1 - y)
    texts = [f"{fillers(rng, 8)} {('red', 'blue')[k]}" for k in hints]
    encoder = Noise(dict(zip(texts, y, strict=True)), 0.2 * are_vectors_good)
    domain = np.repeat(["source", "target"], [1000, 100])
    model = AutoAdaptClassifier(encoder=encoder).fit(texts, y, sample_domain=domain)
    is_vector = ["vectors__" in name for name in model.preprocessor_.get_feature_names_out()]
    assert not model.coef_[0, np.not_equal(is_vector, are_vectors_good)].any()
