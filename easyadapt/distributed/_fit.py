"""Fit a native estimator on rows that stay on the workers."""

from copy import copy
from functools import partial
from typing import Any, TypeVar

from sklearn.base import BaseEstimator

from easyadapt._core import Rows, class_totals, meta, read_batch, weigh_classes
from easyadapt.distributed._census import Block, Census, NativeModel, read_blocks, read_groups
from easyadapt.distributed._data_term import BlockwiseDataTerm, Shard
from easyadapt.distributed._graphs import keep, sending_models, share

Model = TypeVar("Model", bound=NativeModel)


def fit(
    estimator: Model, X: Any, y: Any, *, sample_domain: Any = None, sample_weight: Any = None
) -> Model:
    """Fit a native EA++ estimator on Dask collections.

    It reaches the optimum of ``estimator.fit`` by Newton's method. The rows stay on the workers
    of the current ``distributed.Client``, and only vectors of the size of the model travel.
    Without a client, Dask's default scheduler does the work in this process, and in its memory.

    Parameters
    ----------
    estimator : CoRegularizedClassifier or CoRegularizedRegressor
        With any loss but ``"hinge"``, and any solver but ``"cd"``. Its ``preprocessor`` must need
        no fitting, as ``HashingVectorizer`` and ``FrozenEstimator`` do not.
    X : Dask array or data frame of shape (n_samples, n_features)
        Stacked rows in dense or SciPy-sparse blocks, which may be sorted by domain, uneven, empty
        or of unknown size. With a ``preprocessor``, whatever that reads, such as a series of texts.
    y : Dask array or series, or array-like, of shape (n_samples,)
        Labels, missing (NaN or ``None``) on unlabelled target rows. They are matched to the rows
        by position, and need not be chunked like ``X``. After a merge or a shuffle, take them and
        ``X`` from one frame.
    sample_domain : like ``y``, or str or int, default=None
        Domain of each row. Leave it out if the estimator has a ``domain_column``.
    sample_weight : like ``y``, default=None
        Weight of each row, unlabelled ones included.

    Returns
    -------
    estimator
        The same object, fitted. It predicts and unpickles without Dask.

    See Also
    --------
    predict : Apply a fitted estimator to a Dask collection.
    easyadapt.CoRegularizedClassifier : The same model, for rows that fit in memory.

    References
    ----------
    Daumé III, Kumar and Saha (2010). Co-regularization based semi-supervised domain adaptation.
    NIPS.

    Examples
    --------
    >>> import dask.array as da
    >>> from easyadapt import CoRegularizedClassifier, distributed
    >>> X = da.from_array([[-2.0], [2.0], [-3.0], [3.0], [1.0]], chunks=2)
    >>> y = da.from_array([0, 1, 0, 1, float("nan")], chunks=2)
    >>> domain = da.from_array([1, 1, -1, -1, -1], chunks=2)
    >>> model = distributed.fit(CoRegularizedClassifier(), X, y, sample_domain=domain)
    >>> model.predict([[4]]).tolist()
    [1]
    """
    from easyadapt._solver import fit_remote  # numba takes a while to import

    _check_estimator(estimator)
    with estimator._unfitted_on_failure():
        with sending_models():
            blocks, census = read_blocks(estimator, X, y, sample_domain, sample_weight)
        groups = read_groups(estimator, census)
        _describe_input(estimator, census, groups)
        class_weight = _weigh_classes(estimator, groups)
        estimator._prepare(groups, estimator._weigh(groups, class_weight), census.n_features)
        start_weights = estimator._start_weights(census.n_features)
        with sending_models():
            make_shard = share(
                partial(_make_shard, _without_weights(estimator), groups, class_weight)
            )
            # Rebinding the name lets the workers forget the blocks as they were first read.
            blocks = keep(make_shard(block, pure=False) for block in blocks)
            fitted = fit_remote(
                partial(BlockwiseDataTerm, blocks),
                estimator._n_outputs,
                census.n_features,
                is_sparse=census.is_sparse,
                domain_scales=estimator._objective()["domain_scales"],
                fit_intercept=estimator.fit_intercept,
                tol=estimator.tol,
                max_iter=estimator.max_iter,
                start_weights=start_weights,
            )
        estimator._keep(fitted, stacklevel=3)
    return estimator


def _check_estimator(estimator: BaseEstimator) -> None:
    if not isinstance(estimator, NativeModel):
        raise ValueError(
            "estimator must be a CoRegularizedClassifier or a CoRegularizedRegressor; got "
            f"{estimator!r}. To stream rows through another learner, use partial_fit."
        )
    estimator._check_parameters()
    if getattr(estimator, "loss", None) == "hinge":
        raise ValueError(
            "loss='hinge' is not smooth, which a distributed fit needs. Use 'squared_hinge' or "
            "'log_loss'."
        )
    if estimator.solver == "cd":
        raise ValueError(
            "solver='cd' visits one row at a time and cannot be distributed. Use solver='auto'."
        )
    if meta.needs_fitting(estimator.preprocessor):
        raise ValueError(
            "The preprocessor would be fitted on each block apart. Use one that needs no fitting, "
            "such as HashingVectorizer, or fit it on a sample and wrap it in FrozenEstimator."
        )


def _describe_input(estimator: NativeModel, census: Census, groups: Rows) -> None:
    """Set the fitted attributes that do not depend on the solver."""
    for name in [name for name in vars(estimator) if name.endswith("_")]:  # of an earlier fit
        delattr(estimator, name)
    for name, value in census.input_attributes.items():
        setattr(estimator, name, value)
    estimator.domains_, estimator.target_domain_ = groups.domains, groups.target
    if groups.classes is not None:
        estimator.classes_, estimator._is_multilabel = groups.classes, False


def _weigh_classes(estimator: NativeModel, groups: Rows) -> dict[Any, float] | None:
    """Spell out ``class_weight``, so that no block balances its own rows."""
    class_weight = getattr(estimator, "class_weight", None)
    if class_weight is None or groups.classes is None:
        return None
    factors = weigh_classes(class_weight, groups.classes, class_totals(groups, groups.classes))
    return dict(zip(groups.classes.tolist(), factors.tolist(), strict=True))


def _without_weights(estimator: NativeModel) -> NativeModel:
    """What the workers need of the estimator."""
    light = copy(estimator)
    for name in "_weights", "_duals":
        light.__dict__.pop(name, None)
    return light


def _make_shard(estimator: NativeModel, groups: Rows, class_weight: Any, block: Block) -> Shard:
    from easyadapt._solver import make_problem, read_matrix

    rows = read_batch(
        block.X.shape[0],
        block.y,
        block.sample_domain,
        domains=groups.domains,
        target=groups.target,
        classes=groups.classes,
        unlabeled_label=estimator.unlabeled_label,
        sample_weight=block.sample_weight,
    )
    outcomes, costs = estimator._outcomes(rows), estimator._weigh(rows, class_weight)
    return Shard(
        make_problem(read_matrix(block.X), rows, outcomes, costs, **estimator._objective())
    )
