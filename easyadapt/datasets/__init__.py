"""Public domain adaptation data sets, readers of their formats, and generated data."""

from easyadapt.datasets._amazon import fetch_amazon_reviews
from easyadapt.datasets._generators import make_reviews, make_shifted_domains
from easyadapt.datasets._numeric import fetch_office_caltech, fetch_schools, fetch_wine_quality
from easyadapt.datasets._readers import read_processed_reviews, read_raw_reviews

__all__ = [
    "fetch_amazon_reviews",
    "fetch_office_caltech",
    "fetch_schools",
    "fetch_wine_quality",
    "make_reviews",
    "make_shifted_domains",
    "read_processed_reviews",
    "read_raw_reviews",
]
