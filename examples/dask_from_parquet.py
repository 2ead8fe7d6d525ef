"""Fit on Parquet files of text with a Dask cluster; only the workers ever read them.

The reviews are generated. Needs ``pip install ".[dask]" pandas pyarrow``.
Run: python examples/dask_from_parquet.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import dask.dataframe as dd
import pandas as pd
from distributed import Client
from sklearn.feature_extraction.text import HashingVectorizer

from easyadapt import CoRegularizedClassifier, distributed
from easyadapt.datasets import make_reviews


def write_reviews(folder: Path) -> None:
    """One file for each kind of row; the unlabelled reviews have a null label."""
    files = [("dvd", 2000, True), ("kitchen", 200, True), ("kitchen", 3000, False)]
    for seed, (domain, n_reviews, labeled) in enumerate(files):
        texts, labels = make_reviews(n_reviews, domain=domain, random_state=seed)
        frame = pd.DataFrame({"text": texts, "label": labels if labeled else None})
        frame = frame.assign(domain=domain).astype({"label": "Int64"})
        frame.to_parquet(folder / f"part-{seed}.parquet")


def main() -> None:
    model = CoRegularizedClassifier(
        C=0.1, preprocessor=HashingVectorizer(n_features=2**14), target_domain="kitchen"
    )
    # For a cluster of your own: Client("tcp://scheduler:8786"), with files that its workers see.
    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with TemporaryDirectory() as folder, Client(**local, dashboard_address="127.0.0.1:0"):
        write_reviews(Path(folder))
        reviews = dd.read_parquet(folder)
        distributed.fit(model, reviews["text"], reviews["label"], sample_domain=reviews["domain"])

        pool = reviews[reviews["label"].isna()]
        positive = distributed.predict(model, pool["text"]).mean().compute()
        print(f"{positive:.1%} of the unlabelled reviews look positive")

    # The cluster is gone; the model is an ordinary estimator.
    texts, labels = make_reviews(1000, domain="kitchen", random_state=1000)
    print(f"{model.score(texts, labels):.1%} right on new generated kitchen reviews")


if __name__ == "__main__":  # the workers import this file
    main()
