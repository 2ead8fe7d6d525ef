import pytest

from easyadapt.datasets._repeats import find_originals

LONG = (
    "I didn't expect much from this kettle, but it boils water faster than my stove. The lid "
    "closes well & the handle stays cool, so we have now bought another for the office"
)
OTHER = "The pan warped within a week and nobody answered my calls."
SIGNATURE = " Reviewed by the Midwestern Society of Amateur Cooks, Bakers and Kitchen Gardeners"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (LONG, LONG),
        (LONG, "Mr. Kettle wins. " + LONG),
        (LONG, LONG.lower().replace("n't", " n't").replace(",", " ,").replace(".", " .")),
        (LONG, LONG.replace("&", "&amp;")),
        (LONG, LONG.replace("&", "& amp ;")),
        (LONG[:-1], "Good. " + LONG),
        (LONG, LONG + ". Update: it still works after a year"),
        ("One title. " + LONG, "Another. " + LONG),
        ("Flimsy. It doesn't last", "it does n't last"),
        ("Works really well", "works really wel"),
        ("Nice café table", "Nice caf\ufffd table"),
        ("很好", "很好"),
    ],
)
def test_copies_are_found_in_either_order(first, second):
    assert find_originals([first, "Something else", second]).tolist() == [True, True, False]
    assert find_originals([second, first]).tolist() == [True, False]


@pytest.mark.parametrize(
    "texts",
    [
        [
            LONG + SIGNATURE,
            OTHER + SIGNATURE,
        ],
        ["Great pan. Highly recommended", "Sharp knife. Highly recommended"],
        ["I love it", "My wife hates the colour but I love it"],
        ["review 1", "review 12", "review 13"],
        ["很好", "不好"],
    ],
)
def test_different_reviews_are_kept(texts):
    assert find_originals(texts).all()


def test_a_shared_signature_does_not_hide_a_copy():
    texts = [OTHER + SIGNATURE, LONG + SIGNATURE, "Title. " + LONG + SIGNATURE]
    assert find_originals(texts).tolist() == [True, True, False]
