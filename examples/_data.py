"""The gallery's data: real if EASYADAPT_DATA names a folder that holds it, else generated."""

import os
from contextlib import suppress
from functools import cache

import pandas as pd
from sklearn.utils import shuffle

from easyadapt import datasets


@cache
def _at_hand(fetch, *arguments):
    if os.environ.get("EASYADAPT_DATA"):
        with suppress(OSError):
            return fetch(*arguments, download_if_missing=False)
    return None


def load_reviews(domain, n_rows):
    """Shuffled texts and their labels; 1 is positive."""
    real = _at_hand(datasets.fetch_amazon_reviews, domain)
    print(f"{n_rows:,} {'real Amazon' if real else 'generated'} reviews: {domain}")
    if real is None:
        return datasets.make_reviews(n_rows, domain=domain, random_state=0)
    return tuple(shuffle(real.data, real.target, n_samples=n_rows, random_state=0))


def load_wines():
    """A shuffled frame of distinct rows: measurements, "colour" and "quality"."""
    real = _at_hand(datasets.fetch_wine_quality)
    print("Real wines (Cortez and others, 2009)" if real else "Generated numbers, not real wines")
    if real is None:
        X, y, domain = _generate(n_source=1500, n_target=800)
        colour = ["red" if name == "target" else "white" for name in domain]
        wines = pd.DataFrame(X).add_prefix("x").assign(colour=colour, quality=y)
    else:
        wines = pd.DataFrame(real.data, columns=real.feature_names)
        wines = wines.assign(colour=real.sample_domain, quality=real.target)
    return wines.drop_duplicates().sample(frac=1, random_state=0, ignore_index=True)


def load_schools(n_schools):
    """Pupils' features, their exam scores and their schools."""
    real = _at_hand(datasets.fetch_schools)
    print("Real London schools" if real else "Generated numbers, not real schools")
    if real is None:
        return _generate(n_sources=n_schools - 1, n_source=60, n_target=60)
    kept = real.sample_domain < n_schools
    return real.data[kept], real.target[kept], real.sample_domain[kept]


def _generate(**sizes):
    return datasets.make_shifted_domains(
        task="regression", n_unlabeled=0, noise=0.7, random_state=0, **sizes
    )
