"""Three small numeric data sets whose rows come from several domains."""

import zlib
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError
from sklearn.utils import Bunch

from easyadapt.datasets._download import PathLike, locate
from easyadapt.datasets._readers import damaged, read_lines

_WINE_FEATURES = (
    *("fixed acidity", "volatile acidity", "citric acid", "residual sugar", "chlorides"),
    *("free sulfur dioxide", "total sulfur dioxide", "density", "pH", "sulphates", "alcohol"),
)
_OFFICE_FILES = {"amazon": "amazon", "caltech": "Caltech10", "dslr": "dslr", "webcam": "webcam"}


def fetch_schools(*, data_home: PathLike | None = None, download_if_missing: bool = True) -> Bunch:
    """Load the exam scores of 15,362 pupils in 139 London schools (regression).

    Parameters
    ----------
    data_home : str or path-like, default=None
        The cache folder: by default ``$EASYADAPT_DATA``, else ``~/.cache/easyadapt``. It may be
        read-only if it has the files.
    download_if_missing : bool, default=True
        If False, a missing file is an error that says where to put it.

    Returns
    -------
    Bunch
        A dictionary whose keys are also attributes.

        data : ndarray of shape (15362, 28)
            Features of the pupil and the school, mostly indicators. The last is always 1.
        target : ndarray of shape (15362,)
            The exam score.
        sample_domain : ndarray of shape (15362,)
            The school, from 0 to 138.
        DESCR : str
            A description, with the credits.

    See Also
    --------
    fetch_wine_quality : Regression in two domains.
    make_shifted_domains : Generate numeric domains offline.

    Examples
    --------
    >>> from easyadapt.datasets import fetch_schools
    >>> fetch_schools().data.shape  # doctest: +SKIP
    (15362, 28)
    """
    X, y = _read_mat(locate("school/school.mat", data_home, download_if_missing), "X", "Y")
    return _stack(
        dict(enumerate(zip(X.ravel(), y.ravel(), strict=True))),
        target_dtype=np.float64,
        DESCR="Exam scores of pupils in 139 schools, each a domain. From the Inner London "
        "Education Authority, as distributed with MALSAR. No licence is stated.",
    )


def fetch_wine_quality(
    *, data_home: PathLike | None = None, download_if_missing: bool = True
) -> Bunch:
    """Load the tasting scores of 1,599 red and 4,898 white wines (regression).

    The rows are as published, and some are identical.

    Parameters
    ----------
    data_home : str or path-like, default=None
        The cache folder: by default ``$EASYADAPT_DATA``, else ``~/.cache/easyadapt``. It may be
        read-only if it has the files.
    download_if_missing : bool, default=True
        If False, a missing file is an error that says where to put it.

    Returns
    -------
    Bunch
        A dictionary whose keys are also attributes.

        data : ndarray of shape (6497, 11)
            Chemical measurements, not scaled.
        target : ndarray of shape (6497,)
            The score, on a scale from 0 to 10.
        sample_domain : ndarray of shape (6497,)
            ``"red"`` or ``"white"``.
        feature_names : list of str
            The names of the 11 columns.
        DESCR : str
            A description, with the credits.

    See Also
    --------
    fetch_schools : Regression in many small domains.
    make_shifted_domains : Generate numeric domains offline.

    Examples
    --------
    >>> from easyadapt.datasets import fetch_wine_quality
    >>> fetch_wine_quality().feature_names[-1]  # doctest: +SKIP
    'alcohol'
    """
    domains = {}
    for color in ("red", "white"):
        path = locate(f"wine_quality/winequality-{color}.csv", data_home, download_if_missing)
        table = _read_wines(path)
        domains[color] = table[:, :-1], table[:, -1]
    return _stack(
        domains,
        target_dtype=np.float64,
        feature_names=list(_WINE_FEATURES),
        DESCR="Tasting scores of red and white wines. From Cortez, Cerdeira, Almeida, Matos and "
        "Reis, 'Modeling wine preferences by data mining from physicochemical properties', 2009.",
    )


def fetch_office_caltech(
    *, data_home: PathLike | None = None, download_if_missing: bool = True
) -> Bunch:
    """Load 2,533 images of ten kinds of object from four sources, as SURF features.

    Parameters
    ----------
    data_home : str or path-like, default=None
        The cache folder: by default ``$EASYADAPT_DATA``, else ``~/.cache/easyadapt``. It may be
        read-only if it has the files.
    download_if_missing : bool, default=True
        If False, a missing file is an error that says where to put it.

    Returns
    -------
    Bunch
        A dictionary whose keys are also attributes.

        data : ndarray of shape (2533, 800)
            Counts of visual words. It is usual to divide each row by its sum and then
            standardise the columns.
        target : ndarray of shape (2533,)
            The class, from 0 to 9.
        sample_domain : ndarray of shape (2533,)
            ``"amazon"``, ``"caltech"``, ``"dslr"`` or ``"webcam"``.
        DESCR : str
            A description, with the credits.

    See Also
    --------
    fetch_amazon_reviews : Text classification in several domains.
    make_shifted_domains : Generate numeric domains offline.

    Examples
    --------
    >>> from easyadapt.datasets import fetch_office_caltech
    >>> fetch_office_caltech().data.shape  # doctest: +SKIP
    (2533, 800)
    """
    domains = {}
    for name, stem in _OFFICE_FILES.items():
        path = locate(f"office_caltech_surf/{stem}_SURF_L10.mat", data_home, download_if_missing)
        counts, labels = _read_mat(path, "fts", "labels")
        domains[name] = counts, labels - 1  # MATLAB counts from 1
    return _stack(
        domains,
        target_dtype=np.int64,
        DESCR="Office-Caltech: 800-bin SURF histograms of ten kinds of object in four image "
        "domains. From Gong, Shi, Sha and Grauman, 'Geodesic Flow Kernel for Unsupervised Domain "
        "Adaptation', CVPR 2012. No licence is stated.",
    )


def _stack(domains: dict, *, target_dtype: type, **notes: object) -> Bunch:
    blocks, targets = zip(*domains.values(), strict=True)
    return Bunch(
        data=np.vstack(blocks).astype(np.float64),
        target=np.concatenate(targets).ravel().astype(target_dtype),
        sample_domain=np.repeat(list(domains), [len(block) for block in blocks]),
        **notes,
    )


def _read_mat(path: Path, *names: str) -> list[np.ndarray]:
    try:
        variables = loadmat(path)
        return [variables[name] for name in names]
    except (MatReadError, OSError, ValueError, TypeError, LookupError, zlib.error) as error:
        raise ValueError(f"{path} is damaged ({error!r}). Delete it to fetch it again.") from error


def _read_wines(path: Path) -> np.ndarray:
    columns, lines = [*_WINE_FEATURES, "quality"], read_lines(path)
    number, header = next(lines, (1, ""))
    if header.replace('"', "").split(";") != columns:
        raise damaged(path, number, f"the header {';'.join(columns)}", header)
    rows = []
    for number, line in lines:
        try:
            row = np.array(line.replace('"', "").split(";"), dtype=np.float64)
            rows.append(np.asarray_chkfinite(row).reshape(len(columns)))
        except ValueError as error:
            raise damaged(path, number, "12 numbers separated by semicolons", line) from error
    if not rows:
        raise damaged(path, number + 1, "a row of numbers", None)
    return np.array(rows)
