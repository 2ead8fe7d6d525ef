"""Fill in a new customer's blank labels in a CSV file of texts, or of any other columns.

    python examples/own_csv.py [tickets.csv] [--customer NAME] [--output filled.csv]

The file has the columns customer and label. The other customers' rows are labelled. The new
customer has some labels (say 150), and the rest of its rows are blank. The model learns from the
column text if there is one, and else from all the others. Without a path, a generated file is used.
"""

import argparse
import csv
import io
import tempfile
import unicodedata
from pathlib import Path

import pandas as pd

import easyadapt
from easyadapt.datasets import make_reviews
from easyadapt.model_selection import compare_methods

#: Digits with any marks for thousands and decimals, and a sign as accountants write it too.
NUMBER = r"[(+-]?(?=[.,]?\d)\d*(?:[.,' ]\d{3})*(?:[.,]\d*)?(?:e[+-]?\d+)?[)-]?"
NO_LABEL = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
MOST_NUMBERED_CLASSES = 20


def write_generated_csv() -> Path:
    """Two customers with 300 labelled reviews each, and a new one with 100 labels in 400."""
    parts = []
    for customer, product, n_rows, n_labels in [
        ("Bookshop", "books", 300, 300),
        ("Film club", "dvd", 300, 300),
        ("Kitchen store", "kitchen", 400, 100),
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


def read_table(path: Path, encoding: str) -> tuple[pd.DataFrame, str]:
    """The cells as text, indexed by their row in the file, and the separator."""
    lines = list(io.StringIO(path.read_text(encoding).removeprefix("\ufeff")))
    for separator in ",;\t|":
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        headers = [i for i, row in enumerate(rows) if {"customer", "label"} <= set(map(fold, row))]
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
    for row in table.index[table["customer"] == ""][:1]:
        raise ValueError(f"Row {row} has no customer. Name one, or delete the row.")
    return table, separator


def tidy(column: pd.Series, decimal: str | None) -> pd.Series:
    """Spell numbers as Python does, and each name in its commonest way."""
    folded = column.map(fold)
    numbers = folded[folded.str.fullmatch(NUMBER)]
    if 2 * len(numbers) <= (column != "").sum():
        commonest_last = column.value_counts().sort_index().sort_values(kind="stable").index
        spelling = {fold(name).removesuffix("."): name for name in commonest_last}
        return folded.str.removesuffix(".").map(spelling | {"": ""})
    thousands = {None: "[ ']", ".": "[ ',]", ",": "[ '.]"}[decimal]
    numbers = numbers.str.replace(rf"(?<=\d){thousands}(?=\d{{3}}(?!\d))", "", regex=True)
    for row in numbers.index[numbers.str.contains(r"\." if decimal == "," else r",|\..*\.")][:1]:
        raise ValueError(
            f"Row {row} has {column[row]!r} under {column.name!r}. If the file has decimal commas, "
            "pass --decimal ','; if it has decimal points, --decimal '.'."
        )
    numbers = numbers.str.replace(",", ".").str.replace(r"^\(?([^()]+)[)-]$", r"-\1", regex=True)
    return numbers.str.replace(r"(?<=\d)\.0*$", "", regex=True).combine_first(column)


def prepare(table: pd.DataFrame, options: argparse.Namespace) -> tuple:
    """The features, labels and customers of the usable rows, and the new customer."""
    others = [name for name in table if name not in ("customer", "label", "")]
    features = options.features or (["text"] if "text" in others else others)
    if not features or not set(features) <= set(others):
        raise ValueError(f"It needs columns to learn from, and --features must be among {others}.")
    X = table[features].apply(tidy, decimal=options.decimal)
    y, customers = tidy(table["label"], options.decimal), tidy(table["customer"], options.decimal)
    blank = y == ""
    for row, value in y[y.map(fold).isin(NO_LABEL)][:1].items():
        if customers[y == value].nunique() == 1:
            raise ValueError(f"Row {row} has the label {value!r}. Leave it empty, or rename it.")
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
    used = ~blank | (customers == customer)  # other customers' blank rows teach nothing
    return X[used], y[used], customers[used], customer


def fill_in(table: pd.DataFrame, options: argparse.Namespace) -> pd.DataFrame:
    """Compare the methods on the customer's own labels, then predict its blank ones."""
    X, y, customers, customer = prepare(table, options)
    family = "AutoAdapt" if list(X) == ["text"] else "EnsembleAdapt"
    kind = "Regressor" if y.dtype == float else "Classifier"
    model = getattr(easyadapt, family + kind)(target_domain=customer)
    print(f"Learning from {list(X)} with {family + kind}, which is 'auto' below.\n")
    print(compare_methods(model, X, y, customers))

    rows = y.index[y.isna()]
    predicted = model.fit(X, y, sample_domain=customers).predict(X.loc[rows])
    if kind == "Regressor":
        predicted = [f"{value:.10g}".replace(".", options.decimal or ".") for value in predicted]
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
    parser.add_argument("--decimal", choices=".,", help="needed if numbers hold commas")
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
