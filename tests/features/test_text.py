import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer

from easyadapt._features import TextFeatures, is_raw_text
from easyadapt._features._text import _count_characters

TEXTS = ["the cat sat", None, "The dog sat down", "", "a cat and a dog"]


def terms_of(text, block):
    names = TextFeatures().fit([text, text]).get_feature_names_out()
    return {name.removeprefix(f"{block}__") for name in names if name.startswith(block)}


def test_character_counts_are_scikit_learns():
    texts = ["the cat sat on the mat", "banana bandana", "Cats and the DOGS"]
    counts, terms = _count_characters([(text, []) for text in texts], None)
    plain = CountVectorizer(analyzer="char_wb", ngram_range=(2, 4)).fit(texts)
    assert set(terms) == set(plain.vocabulary_)
    columns = [plain.vocabulary_[term] for term in terms]
    assert_array_equal(counts.toarray(), plain.transform(texts).toarray()[:, columns])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't STOP!", {"don't", "stop", "!", "don't stop", "stop !"}),
        ("我爱猫", {"我", "爱", "猫", "我 爱", "爱 猫"}),
        ("नमस्ते दुनिया", {"नमस्ते", "दुनिया", "नमस्ते दुनिया"}),
        ("ok😀", {"ok", "😀", "ok 😀"}),
        ("cafe\u0301\u00a0Ｂ", {"café", "b", "café b"}),
    ],
)
def test_words_in_any_script(text, words):
    assert terms_of(text, "words") == words


def test_characters_ignore_accents_and_which_digit_while_shapes_keep_case():
    assert terms_of("Café 12", "characters") == terms_of("cafe 97", "characters")
    assert {"AA", "Aa!", "$00"} < terms_of("FREE Money! $25", "shapes")


@pytest.mark.parametrize(
    "holder",
    [
        tuple,
        np.array,
        pd.Series,
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pd.DataFrame({"text": texts}, dtype="string"),
        lambda texts: np.array(texts)[:, None],
        pl.Series,
        lambda texts: pl.DataFrame({"text": texts}),
        pa.array,
        lambda texts: pa.table({"text": texts}),
    ],
)
def test_any_container_gives_the_same_features(holder):
    assert is_raw_text(holder(TEXTS))
    expected = TextFeatures().fit(TEXTS).transform([text or "" for text in TEXTS])
    assert_allclose(TextFeatures().fit_transform(holder(TEXTS)).toarray(), expected.toarray())


def test_a_huge_text_gets_no_great_length():
    X = TextFeatures().fit_transform([*TEXTS * 20, "the cat sat down " * 60_000]).toarray()
    lengths = np.linalg.norm(X, axis=1)
    assert lengths[-1] < 3 * np.median(lengths)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (["a", 3], "row 1 holds 3"),
        (["a", b"b"], "decode bytes"),
        ([["a", "b"]], "one column of text"),
        (["", None], "Every text is empty"),
    ],
)
def test_what_is_no_text_is_refused(X, message):
    with pytest.raises(ValueError, match=message):
        TextFeatures().fit(X)
