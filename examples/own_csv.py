"""Fill in a new customer's blank labels in a CSV file with text, customer and label columns.

    python examples/own_csv.py [tickets.csv] [--customer NAME] [--output filled.csv]

The other customers' rows are labelled. The new customer has some labels (say 150), and the rest
of its rows are blank. Without a path, a generated file is used.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from easyadapt import EasyAdaptClassifier
from easyadapt.auto import AutoAdaptClassifier
from easyadapt.baselines import Pooled, SourceOnly, TargetOnly
from easyadapt.datasets import make_reviews
from easyadapt.model_selection import compare_methods


def write_generated_csv() -> Path:
    """Two customers with 600 labelled reviews each, and a new one with 150 labels in 900."""
    parts = []
    for customer, product, n_rows, n_labels in [
        ("Bookshop", "books", 600, 600),
        ("Film club", "dvd", 600, 600),
        ("Kitchen store", "kitchen", 900, 150),
    ]:
        texts, y = make_reviews(n_rows, domain=product, random_state=0)
        labels = pd.Series(y[:n_labels]).map({0: "complaint", 1: "praise"})
        parts.append(
            pd.DataFrame({"text": pd.Series(texts), "customer": customer, "label": labels})
        )
    path = Path(tempfile.mkdtemp(prefix="easyadapt-")) / "reviews.csv"
    pd.concat(parts).to_csv(path, index=False)
    return path


def read_table(path: Path) -> pd.DataFrame:
    # All cells stay text: "007" keeps its zeros, and a label such as "None" is not a blank.
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    if not {"text", "customer", "label"} <= set(table.columns):
        raise ValueError(f"It needs the columns text, customer and label; it has {list(table)}.")
    if "label_is_predicted" in table:
        raise ValueError("Its blanks were filled in already. Start from the original file.")
    return table


def fill_in(table: pd.DataFrame, customer: str | None) -> pd.DataFrame:
    """Compare the methods on the customer's own labels, then predict its blank ones."""
    blank = table["label"].str.strip() == ""
    if not blank.any():
        raise ValueError("No label is blank, so there is nothing to fill in.")
    with_blanks = table.loc[blank, "customer"].unique().tolist()
    if customer is None and len(with_blanks) == 1:
        customer = with_blanks[0]
    if customer not in with_blanks:
        raise ValueError(f"Choose one of the customers with blanks, {with_blanks}, by --customer.")
    to_fill = blank & (table["customer"] == customer)
    used = to_fill | ~blank  # other customers' blank rows teach nothing
    X, y = table.loc[used, ["text", "customer"]], table["label"].mask(blank)[used]

    settings: dict[str, Any] = {
        "domain_column": "customer",
        "target_domain": customer,
        "preprocessor": TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
    }
    learner = LinearSVC(random_state=0)
    models = {
        "source only": SourceOnly(learner, **settings),
        "target only": TargetOnly(learner, **settings),
        "pooled": Pooled(learner, **settings),
        "EA++": EasyAdaptClassifier(learner, **settings),
        "auto": AutoAdaptClassifier(**settings),
    }
    comparison = compare_methods(models["EA++"], X, y, methods=list(models))
    print(comparison)

    # The top score on so few labels is partly luck, so leave the default only on clear evidence.
    chosen = "auto" if "auto" in comparison.tied_with_best else comparison.best
    model = models[chosen].fit(X, y)
    filled = table.assign(label_is_predicted=to_fill)
    filled.loc[to_fill, "label"] = model.predict(table.loc[to_fill, ["text", "customer"]])
    print(f"\nFilled in {to_fill.sum():,} labels of {customer!r} with {chosen!r}.")
    return filled


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    formula = r"^(?![+-]?\d+(?:\.\d+)?$)(?=\s*[=+\-@])"
    header = pd.Series(table.columns).replace(formula, "'", regex=True).tolist()
    table.replace(formula, "'", regex=True).to_csv(path, index=False, header=header)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", nargs="?", type=Path, help="a UTF-8 file (default: generated)")
    parser.add_argument("--customer", help="the new customer (default: the one with blank labels)")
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
        write_table(fill_in(read_table(path), options.customer), output)
    except (OSError, ValueError) as error:
        raise SystemExit(f"{path}: {error}") from error
    print(f"Wrote {output}.")


if __name__ == "__main__":
    main()
