import pytest

from easyadapt.datasets import (
    fetch_amazon_reviews,
    fetch_schools,
    fetch_wine_quality,
    read_processed_reviews,
    read_raw_reviews,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*differs from the published file")

PROCESSED = "café:2 10:30:1 <num>:1 #label#:positive\nnaïve:1 #label#:negative\n"
RAW = """<review>
<unique_id>
first
</unique_id>
<unique_id>
second
</unique_id>
<helpful>
</helpful>
<rating>
4.0
</rating>
<review_text>
Crème & brûlée <3
<b>
second line
</review_text>
</review>
"""
WINE = (
    '"fixed acidity";"volatile acidity";"citric acid";"residual sugar";"chlorides";"free sulfur '
    'dioxide";"total sulfur dioxide";"density";"pH";"sulphates";"alcohol";"quality"\n'
    "1;2;3;4;5;6;7;8;9;10;11.5;6\n"
)
SAVED_AS = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "trailing spaces": lambda text: text.replace("\n", " \n"),
    "no last newline": lambda text: text.rstrip("\n"),
}


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


@pytest.fixture(params=SAVED_AS)
def save(request, tmp_path):
    return lambda name, text: write(tmp_path / name, SAVED_AS[request.param](text))


def test_processed_reviews_however_saved(save):
    assert list(read_processed_reviews(save("file", PROCESSED))) == [
        ({"café": 2, "10:30": 1, "<num>": 1}, 1),
        ({"naïve": 1}, 0),
    ]


def test_raw_reviews_however_saved(save):
    text = "Crème & brûlée <3\n<b>\nsecond line"
    review = {"unique_id": "first", "helpful": "", "rating": "4.0", "review_text": text}
    assert list(read_raw_reviews(save("file", RAW * 2))) == [review, review]


def test_hatn_however_saved(save, tmp_path):
    save("amazon_hatn/dvd/review_negative", "Cliché. Dull\x85and\u2028slow\nBad. Too long\n")
    save("amazon_hatn/dvd/review_positive", "Olé. Fun\n")
    dvd = fetch_amazon_reviews("dvd", data_home=tmp_path)
    assert dvd.data == ["Cliché. Dull\x85and\u2028slow", "Bad. Too long", "Olé. Fun"]
    assert dvd.target.tolist() == [0, 0, 1]


def test_fdu_however_saved(save, tmp_path):
    save("amazon_fdu_mtl/dvd.task.train", "1\tolé !\n0\ta\ttab\n")
    save("amazon_fdu_mtl/dvd.task.test", "0\tdo n't buy\n")
    save("amazon_fdu_mtl/dvd.task.unlabel", "Don't buy\nDéjà vu\n")
    dvd = fetch_amazon_reviews("dvd", edition="fdu", data_home=tmp_path)
    assert dvd.data == ["olé !", "a\ttab", "do n't buy"]
    assert dvd.target.tolist() == [1, 0, 0]
    assert dvd.unlabeled == ["Déjà vu"]


def test_wines_however_saved(save, tmp_path):
    for color in ("red", "white"):
        save(f"wine_quality/winequality-{color}.csv", WINE)
    wines = fetch_wine_quality(data_home=tmp_path)
    assert wines.data.tolist() == [[*range(1, 11), 11.5]] * 2
    assert wines.target.tolist() == [6, 6]
    assert wines.sample_domain.tolist() == ["red", "white"]


def test_a_full_cache_is_only_read(tmp_path):
    for sentiment in ("negative", "positive"):
        write(tmp_path / f"amazon_hatn/dvd/review_{sentiment}", sentiment)
        write(tmp_path / f"amazon_processed_acl/dvd/{sentiment}.review", PROCESSED)

    def snapshot():
        return {path: path.stat().st_mtime_ns for path in [tmp_path, *tmp_path.rglob("*")]}

    before = snapshot()
    for edition in ("hatn", "processed_acl"):
        assert len(fetch_amazon_reviews("dvd", edition=edition, data_home=tmp_path).data) == 2
    assert snapshot() == before


def test_lone_carriage_returns_are_not_read_as_one_review(tmp_path):
    write(tmp_path / "amazon_hatn/dvd/review_negative", "Dull\rToo long\r")
    with pytest.raises(ValueError, match="line 1: expected lines that end in LF or CRLF"):
        fetch_amazon_reviews("dvd", data_home=tmp_path)


def test_another_encoding_is_named_by_the_caller_not_guessed(tmp_path):
    path = write(tmp_path / "file", RAW, "latin-1")
    with pytest.raises(ValueError, match=r"file, line 14: not valid utf-8.*encoding="):
        list(read_raw_reviews(path))
    assert next(read_raw_reviews(path, encoding="latin-1"))["review_text"].startswith("Crème")
    assert next(read_raw_reviews(path, decode_error="replace"))["review_text"][2] == "\ufffd"


@pytest.mark.parametrize(
    ("read", "text", "line"),
    [
        (read_processed_reviews, PROCESSED[:-5], 2),
        (read_processed_reviews, PROCESSED.replace("naïve:1", "naïve:x"), 2),
        (read_processed_reviews, PROCESSED.replace(":2", ":-2"), 1),
        (read_processed_reviews, PROCESSED.replace(":2", ":99999999999"), 1),
        (read_processed_reviews, PROCESSED.replace("\n", " ", 1), 1),
        (read_processed_reviews, "\n\n" + RAW, 3),
        (read_raw_reviews, PROCESSED, 1),
        (read_raw_reviews, RAW + RAW[:-10], 19),
        (read_raw_reviews, RAW[:-30], 13),
        (read_raw_reviews, RAW.replace("</review_text>\n", "") + RAW, 13),
        (read_raw_reviews, RAW.replace("</review>\n", "") + RAW, 18),
        (read_raw_reviews, RAW.replace("4.0", "four"), 11),
        (read_raw_reviews, RAW.replace("<rating>\n", ""), 10),
        (read_raw_reviews, RAW.replace("review_text", "title"), 18),
        (read_raw_reviews, RAW.replace("second line", "\0\0\0"), 16),
    ],
    ids=lambda value: "" if isinstance(value, str) else None,
)
def test_damage_is_reported_by_file_and_line(tmp_path, read, text, line):
    with pytest.raises(ValueError, match=rf"broken\.review, line {line}: expected"):
        list(read(write(tmp_path / "broken.review", text)))


@pytest.mark.parametrize(
    ("text", "line"), [("1\tfine\nno label\n", 2), ("2\ttext", 1), ("1\tok\n\n0\t", 3), ("", 1)]
)
def test_a_damaged_fdu_file_is_reported_by_file_and_line(tmp_path, text, line):
    for part in ("train", "test", "unlabel"):
        write(tmp_path / f"amazon_fdu_mtl/dvd.task.{part}", text)
    with pytest.raises(ValueError, match=rf"dvd\.task\.train, line {line}:"):
        fetch_amazon_reviews("dvd", edition="fdu", data_home=tmp_path)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (WINE.replace(";", ","), 1),
        (WINE.replace("11.5", "11,5"), 2),
        (WINE.replace("11.5", "nan"), 2),
        (WINE + "1;2;3", 3),
    ],
    ids=["commas", "decimal comma", "nan", "cut short"],
)
def test_a_damaged_wine_file_is_reported_by_file_and_line(tmp_path, text, line):
    write(tmp_path / "wine_quality/winequality-red.csv", text)
    with pytest.raises(ValueError, match=rf"red\.csv, line {line}:"):
        fetch_wine_quality(data_home=tmp_path)


@pytest.mark.parametrize("text", ["", "not a MATLAB file" * 20], ids=["empty", "text"])
def test_a_damaged_binary_file_is_named(tmp_path, text):
    write(tmp_path / "school/school.mat", text)
    with pytest.raises(ValueError, match=r"school\.mat is damaged"):
        fetch_schools(data_home=tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"domain": "Books"}, "'books', 'dvd', 'electronics', 'kitchen'; got 'Books'"),
        ({"domain": "apparel"}, "in the 'hatn' edition"),
        ({"domain": "../books", "edition": "sorted_data"}, "must be one of"),
        ({"domain": "books", "edition": "HATN"}, "edition must be one of"),
        ({"domain": "books", "max_unlabeled": -1}, "max_unlabeled"),
        ({"domain": "books", "download_if_missing": "no"}, "download_if_missing"),
    ],
)
def test_bad_arguments_are_named(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        fetch_amazon_reviews(**options, data_home=tmp_path)


def test_a_message_about_any_text_prints_on_any_console(tmp_path):
    path = tmp_path / "positive.review"
    path.write_bytes("好:1 ".encode() + b"\xff\n")
    with pytest.raises(ValueError, match=r"found '\\ufffd'") as error:
        list(read_processed_reviews(path, decode_error="replace"))
    assert str(error.value).replace(str(path), "").isascii()
