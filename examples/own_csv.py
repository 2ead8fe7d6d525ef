"""Fill in a new customer's blank labels in a CSV file of texts, or of any other columns.

    python examples/own_csv.py [tickets.csv] [--customer NAME] [--output filled.csv]

The file has the columns customer and label. The other customers' rows are labelled. The new
customer has some labels (say 150), and the rest of its rows are blank. The model learns from the
column text if there is one, and else from all the others. Without a path, a generated file is used.

Each column whose name starts with "weak" holds the labels of an LLM, a rule or a crowd, blank where
it abstains. With such columns, customer may be left out.
"""

import argparse
import csv
import io
import tempfile
import unicodedata
from pathlib import Path

import pandas as pd
from babel.numbers import NumberFormatError, parse_decimal

import easyadapt
from easyadapt.datasets import make_reviews
from easyadapt.model_selection import compare_methods

#: A locale for each decimal mark, by which Babel reads the numbers.
LOCALES = {".": "en", ",": "de"}
MOST_NUMBERED_CLASSES = 20


def write_generated_csv() -> Path:
    """Two customers with 100 labelled reviews each, and a new one with 80 labels in 200."""
    parts = []
    for customer, product, n_rows, n_labels in [
        ("Bookshop", "books", 100, 100),
        ("Film club", "dvd", 100, 100),
        ("Kitchen store", "kitchen", 200, 80),
    ]:
        texts, y = make_reviews(n_rows, domain=product, random_state=0)
        labels = pd.Series(y[:n_labels]).map({0: "complaint", 1: "praise"})
        parts.append(
            pd.DataFrame({"text": pd.Series(texts), "customer": customer, "label": labels})
        )
    path = Path(tempfile.mkdtemp(prefix="easyadapt-")) / "reviews.csv"
    pd.concat(parts).to_csv(path, index=False)
    return path


def fold(text: str) -> str:
    """The same for all the ways to type one name or number."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("\N{MINUS SIGN}", "-")
    return " ".join(plain.split())


def is_header(names: list[str]) -> bool:
    return "label" in names and any(n == "customer" or n.startswith("weak") for n in names)


def read_table(path: Path, encoding: str) -> tuple[pd.DataFrame, str]:
    """The cells as text, indexed by their row in the file, and the separator."""
    lines = list(io.StringIO(path.read_text(encoding).removeprefix("\ufeff")))
    for separator in ",;\t|":
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        headers = [i for i, row in enumerate(rows) if is_header([*map(fold, row)])]
        if headers:
            break
    else:
        raise ValueError(f"It needs the columns customer and label; it starts with {lines[:1]}.")
    names = [fold(name) for name in rows[headers[0]]]
    while not names[-1]:
        names.pop()
    if twice := {name for name in names if name and names.count(name) > 1}:
        raise ValueError(f"The header has {sorted(twice)} more than once. Rename or delete one.")
    if "label_is_predicted" in names:
        raise ValueError("Its blanks were filled in already. Start from the original file.")
    cells = {}
    for i, row in enumerate(rows):
        row = [cell.strip() for cell in row]
        if i < headers[0] or i in headers or not any(row):
            continue
        if any(row[len(names) :]):
            raise ValueError(
                f"Row {i + 1} has more cells than the header. Put a text or a number that holds "
                f"{separator!r} in double quotes."
            )
        cells[i + 1] = (row + [""] * len(names))[: len(names)]
    table = pd.DataFrame(cells.values(), index=list(cells), columns=names, dtype=str)
    for row in table.index[customers_of(table) == ""][:1]:
        raise ValueError(f"Row {row} has no customer. Name one, or delete the row.")
    return table, separator


def customers_of(table: pd.DataFrame) -> pd.Series:
    return table.get("customer", pd.Series("target", table.index))


def read_number(text: str, decimal: str) -> str | None:
    """The number as Python writes it; None if the text is none with this decimal mark."""
    text = fold(text).replace(" ", "").replace("'", "").removeprefix("+")
    text = f"-{text.strip('()-')}" if text.endswith((")", "-")) else text  # as accountants write
    try:
        number = parse_decimal(text, LOCALES[decimal], strict=True)
    except NumberFormatError:
        return None
    return f"{number.normalize():f}" if number.is_finite() else None


def read_numbers(table: pd.DataFrame, decimal: str | None) -> tuple[pd.DataFrame, str]:
    """Rewrite the columns of numbers, all by one decimal mark, and return that too.

    A column may hold only "1.560" and the like, so the mark is found from the whole file.
    """
    readings = {mark: table.map(read_number, decimal=mark) for mark in LOCALES}
    point, comma = (reading.notna() for reading in readings.values())
    numeric = 2 * (point | comma).sum() > (table != "").sum()
    only = {".": point & ~comma & numeric, ",": comma & ~point & numeric}
    shown = [mark for mark in LOCALES if only[mark].any(axis=None)]
    mark = decimal or max(LOCALES, key=lambda mark: only[mark].sum().sum())
    doubtful = only["," if mark == "." else "."]
    if not (decimal or shown):
        doubtful = point & comma & numeric & (readings["."] != readings[","])
    for row, name in doubtful.stack()[lambda cells: cells].index[:1]:
        raise ValueError(
            f"Row {row} has {table.loc[row, name]!r} under {name!r}. If the file has decimal "
            "commas, pass --decimal ','; if it has decimal points, --decimal '.'."
        )
    is_code = table.apply(lambda column: column.str.fullmatch(r"0\d+"))
    return table.mask(readings[mark].notna() & numeric & ~is_code, readings[mark]), mark


def prepare(table: pd.DataFrame, options: argparse.Namespace) -> tuple:
    """The usable rows' X with weak labels, y and customers; the new customer; the decimal mark."""
    weak = [name for name in table if name.startswith("weak")]
    others = [name for name in table if name not in ("customer", "label", "", *weak)]
    features = options.features or (["text"] if "text" in others else others)
    if not features or not set(features) <= set(others):
        raise ValueError(f"It needs columns to learn from, and --features must be among {others}.")
    X, decimal = read_numbers(table[[*features, *weak, "label"]], options.decimal)
    y, customers = X.pop("label"), customers_of(table)
    blank = y == ""
    with_blanks = {fold(name): name for name in customers[blank]}
    if not with_blanks:
        raise ValueError("No label is blank, so there is nothing to fill in.")
    wanted = options.customer or (customers[blank].iloc[0] if len(with_blanks) == 1 else "")
    if (customer := with_blanks.get(fold(wanted))) is None:
        raise ValueError(f"Choose one of {list(with_blanks.values())}, with blanks, by --customer.")
    y, is_number = y.mask(blank), pd.to_numeric(y[~blank], errors="coerce").notna()
    if y[~blank][is_number].nunique() > MOST_NUMBERED_CLASSES:
        for row in is_number.index[~is_number][:1]:
            raise ValueError(f"Row {row} has the label {y[row]!r} among numbers. Correct it.")
        y = y.astype(float)
    used = ~blank | (customers.map(fold) == fold(customer))  # others' blank rows teach nothing
    return X[used], y[used], customers[used], customer, decimal


def fill_in(table: pd.DataFrame, options: argparse.Namespace) -> pd.DataFrame:
    """Compare the methods on the customer's own labels, then predict its blank ones."""
    X, y, customers, customer, decimal = prepare(table, options)
    weak = X.filter(regex="^weak")
    X, votes = X.drop(columns=weak.columns), weak.mask(weak == "") if weak.size else None
    family = "AutoAdapt" if list(X) == ["text"] else "EnsembleAdapt"
    kind = "Regressor" if y.dtype == float else "Classifier"
    model = getattr(easyadapt, family + kind)(target_domain=customer)
    print(f"Learning from {list(X)} with {family + kind}, which is 'auto' below.\n")
    print(compare_methods(model, X, y, customers, weak_labels=votes))

    rows = y.index[y.isna()]
    predicted = model.fit(X, y, sample_domain=customers, weak_labels=votes).predict(X.loc[rows])
    if kind == "Regressor":
        predicted = [f"{value:.10g}".replace(".", decimal) for value in predicted]
    filled = table.assign(label_is_predicted=table.index.isin(rows))
    filled.loc[rows, "label"] = predicted
    print(f"\nFilled in {len(rows):,} labels of {customer!r}.")
    return filled


def write_table(table: pd.DataFrame, path: Path, separator: str, encoding: str) -> None:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    formula = r"^(?![+-]?[\d.,]+(?:[eE][+-]?\d+)?$)(?=\s*[=+\-@])"
    header = pd.Series(table.columns).replace(formula, "'", regex=True).tolist()
    table = table.replace(formula, "'", regex=True)
    table.to_csv(path, sep=separator, encoding=encoding, index=False, header=header)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", nargs="?", type=Path, help="a CSV file (default: generated)")
    parser.add_argument("--customer", help="the new customer (default: the one with blank labels)")
    parser.add_argument("--features", nargs="+", type=fold, help="the columns to learn from")
    parser.add_argument("--encoding", default="utf-8", help="such as cp1252 (default: utf-8)")
    parser.add_argument("--decimal", choices=".,", help="needed if the numbers do not show it")
    parser.add_argument("--output", type=Path, help="a new file (default: <path>_filled.csv)")
    options = parser.parse_args()
    path = options.path
    if path is None:
        path = write_generated_csv()
        print(f"No file was given, so generated reviews (not real ones) were written to {path}.\n")
    output = options.output or path.with_name(f"{path.stem}_filled.csv")
    if output.exists() or not output.parent.is_dir():
        parser.error(f"{output} must be a new file in an existing folder; name one with --output")
    try:
        table, separator = read_table(path, options.encoding)
        write_table(fill_in(table, options), output, separator, options.encoding)
    except UnicodeDecodeError as error:
        raise SystemExit(
            f"{path} is not in {options.encoding}. Name its encoding, as in --encoding cp1252 "
            "(Excel on Windows) or --encoding utf-16."
        ) from error
    except (OSError, ValueError, LookupError, csv.Error) as error:
        raise SystemExit(f"{path}: {error}") from error
    print(f"Wrote {output}.")


if __name__ == "__main__":
    main()
