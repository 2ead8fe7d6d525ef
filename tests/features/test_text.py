import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer

from easyadapt._features import TextFeatures, is_raw_text
from easyadapt._features._text import _count_blocks

TEXTS = ["the cat sat", None, "The dog sat down", "", "a cat and a dog"]


def terms_of(text, block):
    names = TextFeatures().fit([text, text]).get_feature_names_out()
    return {name.removeprefix(f"{block}__") for name in names if name.startswith(block)}


def test_character_counts_are_scikit_learns():
    texts = ["the cat sat on the mat", "banana bandana", "Cats and the DOGS"]
    [(_, counts, terms)] = _count_blocks([(text, []) for text in texts], {"characters": None})
    plain = CountVectorizer(analyzer="char_wb", ngram_range=(2, 4)).fit(texts)
    assert set(terms) == set(plain.vocabulary_)
    columns = [plain.vocabulary_[term] for term in terms]
    assert_array_equal(counts.toarray(), plain.transform(texts).toarray()[:, columns])


def test_word_counts_are_scikit_learns_on_new_texts_too():
    rng = np.random.default_rng(0)
    old, new = ([" ".join(rng.choice(list(w), n)) for n in range(12)] for w in ("abc", "abcde"))
    plain = CountVectorizer(token_pattern=r"\w", ngram_range=(1, 2)).fit(old)
    [(_, counts, _)] = _count_blocks([(text, []) for text in new], {"words": plain.vocabulary_})
    assert_array_equal(counts.toarray(), plain.transform(new).toarray())


def test_a_template_line_that_equals_a_pair_is_one_term():
    texts = [f"describe everything\nthing {i}" for i in range(6)] + ["so describe everything"]
    features = TextFeatures()
    X = features.fit_transform(texts)
    assert X[:, features.terms_["words"]["describe everything"]].nnz == 7
    assert_allclose(X.toarray(), features.transform(texts).toarray())


def test_dropping_unused_characters_leaves_the_other_columns_as_they_were():
    features = TextFeatures().fit(TEXTS)
    before, names = features.transform(TEXTS).toarray(), features.get_feature_names_out()
    is_used = np.array([not name.startswith("characters") for name in names])
    assert_array_equal(features.drop_unused(is_used), is_used)
    assert_array_equal(features.get_feature_names_out(), names[is_used])
    assert_array_equal(features.transform(TEXTS).toarray(), before[:, is_used])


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


def test_a_column_of_addresses_keeps_only_what_several_of_them_share():
    addresses = ["zorblat@shop.example", "quuxley@shop.example", "wibbet@lone.example"]
    features = TextFeatures().fit([*addresses * 5, " Zorblat@shop.example"])
    assert "words__shop" in features.get_feature_names_out()
    for private in b"zorb", b"quux", b"wibb", b"lone":
        assert private not in pickle.dumps(features)
