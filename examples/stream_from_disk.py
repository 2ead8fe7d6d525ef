"""Stream reviews from a file through ``partial_fit``, in memory that does not grow with the file.

The reviews are generated. Run: python examples/stream_from_disk.py
"""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier

from easyadapt import EasyAdaptClassifier
from easyadapt.datasets import make_reviews


def write_reviews(path: Path, n_rounds: int) -> None:
    """Write JSON lines. SGD favours what it saw last, so the kinds of rows take turns."""
    kinds = [("dvd", 200, True), ("kitchen", 20, True), ("kitchen", 280, False)]
    with path.open("w", encoding="utf-8") as file:
        for seed, (domain, n_reviews, labeled) in enumerate(kinds * n_rounds):
            texts, labels = make_reviews(n_reviews, domain=domain, random_state=seed)
            for text, label in zip(texts, labels.tolist(), strict=True):
                row = {"text": text, "label": label if labeled else None, "domain": domain}
                print(json.dumps(row), file=file)


def read_batches(path: Path, batch_size: int) -> Iterator[dict[str, list[Any]]]:
    with path.open(encoding="utf-8") as file:
        while rows := [json.loads(line) for line in islice(file, batch_size)]:
            yield {column: [row[column] for row in rows] for column in rows[0]}


def main() -> None:
    model = EasyAdaptClassifier(
        SGDClassifier(loss="log_loss", random_state=0),
        preprocessor=HashingVectorizer(n_features=2**14),  # no vocabulary, so nothing to fit
        fit_intercept=False,  # the classes are balanced, and its steps would dwarf the words'
        target_domain="kitchen",
    )
    test_texts, test_labels = make_reviews(1000, domain="kitchen", random_state=1000)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "reviews.jsonl"
        write_reviews(path, n_rounds=20)
        for number, batch in enumerate(read_batches(path, batch_size=250), start=1):
            # Every other batch has no labels, so all classes and domains are declared.
            model.partial_fit(
                batch["text"],
                batch["label"],
                classes=[0, 1],
                sample_domain=batch["domain"],
                domains=["dvd", "kitchen"],
            )
            if number in (2, 10, 40):
                accuracy = model.score(test_texts, test_labels)
                print(f"After {number:2} batches: {accuracy:.1%} right on new generated reviews")


if __name__ == "__main__":
    main()
