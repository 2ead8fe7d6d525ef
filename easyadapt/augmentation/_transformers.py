"""The feature maps as Pipeline steps, and writing the augmented matrix out."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import (
    Domain,
    DomainReader,
    Layout,
    as_array,
    as_rows,
    check_flag,
    check_length,
    check_numeric,
    find_domains,
    find_labeled,
    read_domain_scales,
)
from easyadapt.augmentation._copies import CopyMarker
from easyadapt.augmentation._storage import augment


class EasyAdapt(TransformerMixin, DomainReader):
    """Give each domain its own copy of the features, beside a shared one (EA).

    A source row x becomes ⟨x, x, 0⟩ and a target row ⟨x, 0, x⟩ (Daumé 2007). The columns are the
    shared block, the sources in sorted order, then the target. Sparse input stays sparse,
    float32 stays float32, and NaN passes through.

    Parameters
    ----------
    domain_scale : float or dict of {domain: float}, default=1.0
        Multiplies the domain-specific blocks: 1 is the paper, 0 is pooling. Domains left out of
        a dict get 1.
    add_constant : bool, default=False
        Append a column of ones before augmenting, so that each domain has its own intercept.
    sparse_output : bool, default=False
        Return a sparse matrix for dense input too, which saves memory with many domains.
    target_domain : str or int, default=None
        The name of the target domain. By default ``"target"``, or else the only negative integer
        among the domains.
    domain_column : str or int, default=None
        The name or position of a column of ``X`` that holds the domains, in place of
        ``sample_domain``. It is not used as a feature.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``.
    handle_unknown : {"error", "shared"}, default="error"
        Whether a domain that ``fit`` did not see is an error, or fills the shared block alone.

    Attributes
    ----------
    domains_ : ndarray of shape (n_domains,)
        The domains in the order of their blocks.
    target_domain_ : str, int or None
        The domain of rows for which none is given.
    domain_scales_ : ndarray of shape (n_domains,)
        The scale of each domain's block.
    n_features_in_ : int
        Number of columns seen in ``fit``, with the domain column.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had any.

    See Also
    --------
    EasyAdaptPlusPlus : Also maps the copies of unlabelled rows.
    EasyAdaptClassifier : The augmentation and a learner in one estimator.

    References
    ----------
    Daumé III (2007). Frustratingly easy domain adaptation. ACL.

    Examples
    --------
    >>> from easyadapt import EasyAdapt
    >>> EasyAdapt().fit_transform([[1, 2], [3, 4]], sample_domain=["source", "target"])
    array([[1., 2., 1., 2., 0., 0.],
           [3., 4., 0., 0., 3., 4.]])
    """

    __metadata_request__transform: ClassVar = {"sample_domain": True}

    _unlabeled_advice: ClassVar[str] = (
        "EasyAdapt has no use for unlabelled rows. Drop them, or use EA++: EasyAdaptClassifier "
        "or EasyAdaptRegressor, or duplicate_unlabeled followed by EasyAdaptPlusPlus."
    )

    def __init__(
        self,
        *,
        domain_scale: float | dict[Domain, float] = 1.0,
        add_constant: bool = False,
        sparse_output: bool = False,
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        unlabeled_label: str | float | None = None,
        handle_unknown: str = "error",
    ) -> None:
        self.domain_scale = domain_scale
        self.add_constant = add_constant
        self.sparse_output = sparse_output
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown

    def fit(self, X: Any, y: Any = None, *, sample_domain: Any = None) -> "EasyAdapt":
        """Learn the domains.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Stacked rows.
        y : array-like of shape (n_samples,), default=None
            Only checked for missing labels.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row.

        Returns
        -------
        self
            The fitted transformer.
        """
        with self._unfitted_on_failure():
            check_flag("add_constant", self.add_constant)
            check_flag("sparse_output", self.sparse_output)
            sample_domain, _, markers = self._read_markers(sample_domain)
            X, sample_domain = self._split_first_input(X, sample_domain)
            n_rows, self._n_features = check_numeric(X, self, allow_nan=True).shape
            if y is not None:
                labeled = find_labeled(as_rows(y, "y"), self.unlabeled_label)
                check_length("y", len(labeled), n_rows)
                if not labeled.all():
                    raise ValueError(
                        f"y has {(~labeled).sum()} missing labels. {self._unlabeled_advice}"
                    )
            target = (
                markers[0].target if markers and self.target_domain is None else self.target_domain
            )
            self.domains_, self.target_domain_, _ = find_domains(sample_domain, n_rows, target)
            self.domain_scales_ = read_domain_scales(self.domain_scale, self.domains_)
        return self

    def transform(self, X: Any, *, sample_domain: ArrayLike | None = None) -> Any:
        """Augment the rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows to map.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row; the target by default.

        Returns
        -------
        ndarray or sparse matrix of shape (n_samples, (n_domains + 1) * n_features)
            The shared block of columns, then a block for each of ``domains_``.
        """
        check_is_fitted(self)
        sample_domain, copies, markers = self._read_markers(sample_domain)
        X, sample_domain = self._split_later_input(X, sample_domain)
        X = check_numeric(X, self, allow_nan=True)
        layout = Layout.without_copies(self._encode_domains(sample_domain, X.shape[0]))
        if markers:
            if markers[0].target != self.target_domain_:
                raise ValueError(
                    f"The copies were made for the target {markers[0].target!r}, but this step's "
                    f"target is {self.target_domain_!r}. Give both the same target_domain."
                )
            layout.codes[copies] = self._encode_domains([m.source for m in markers], len(markers))
            layout.is_copy[copies] = True
        return augment(X, layout, self.domain_scales_, self.add_constant, self.sparse_output)

    def fit_transform(self, X: Any, y: Any = None, *, sample_domain: Any = None) -> Any:
        """Fit, then augment the same rows, each by its own domain.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The stacked rows of all domains.
        y : array-like of shape (n_samples,), default=None
            Only checked for missing labels.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            The domain of each row.

        Returns
        -------
        ndarray or sparse matrix of shape (n_samples, (n_domains + 1) * n_features)
            The shared block of columns, then a block for each of ``domains_``.
        """
        # The inherited method would not pass the domains on, making every row a target row.
        self.fit(X, y, sample_domain=sample_domain)
        return self.transform(X, sample_domain=sample_domain)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input columns; by default those seen in ``fit``, or ``x0``, ``x1``, ...

        Returns
        -------
        ndarray of str
            Names such as ``shared__x0`` and ``target__x0``.
        """
        check_is_fitted(self)
        names = self._input_feature_names(self._n_features, input_features).tolist()
        if self.add_constant:
            names.append(_unused_name("constant", names))
        domains = [str(domain) for domain in self.domains_]
        blocks = [_unused_name("shared", domains), *domains]
        return np.array([f"{block}__{name}" for block in blocks for name in names], dtype=object)

    def _read_markers(self, sample_domain: Any) -> tuple[Any, np.ndarray, list[CopyMarker]]:
        """Undo the marking: return plain domains, the positions of the copies and their markers."""
        domains = as_array(sample_domain).copy()
        if domains.ndim != 1 or domains.dtype != object:
            return sample_domain, np.array([], dtype=np.intp), []
        copies = np.flatnonzero([isinstance(domain, CopyMarker) for domain in domains])
        markers = domains[copies].tolist()
        if markers and not isinstance(self, EasyAdaptPlusPlus):
            raise ValueError("These rows come from duplicate_unlabeled: use EasyAdaptPlusPlus.")
        domains[copies] = [marker.target for marker in markers]
        return domains, copies, markers

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class EasyAdaptPlusPlus(EasyAdapt):
    """:class:`EasyAdapt`, plus the map ⟨0, x, −x⟩ for copies of unlabelled rows (EA++).

    It takes the output of :func:`duplicate_unlabeled`. A linear learner without an intercept
    then makes the source and target hypotheses agree on the unlabelled rows (Daumé, Kumar and
    Saha 2010).

    Parameters
    ----------
    domain_scale : float or dict of {domain: float}, default=1.0
        Multiplies the domain-specific blocks: 1 is the paper, 0 is pooling. Domains left out of
        a dict get 1.
    add_constant : bool, default=False
        Append a column of ones before augmenting, so that each domain has its own intercept.
    sparse_output : bool, default=False
        Return a sparse matrix for dense input too, which saves memory with many domains.
    target_domain : str or int, default=None
        The name of the target domain. By default ``"target"``, or else the only negative integer
        among the domains.
    domain_column : str or int, default=None
        The name or position of a column of ``X`` that holds the domains, in place of
        ``sample_domain``. It is not used as a feature.
    unlabeled_label : str or number, default=None
        A label that marks unlabelled rows, such as -1, besides NaN and ``None``.
    handle_unknown : {"error", "shared"}, default="error"
        Whether a domain that ``fit`` did not see is an error, or fills the shared block alone.

    Attributes
    ----------
    domains_ : ndarray of shape (n_domains,)
        The domains in the order of their blocks.
    target_domain_ : str, int or None
        The domain of rows for which none is given.
    domain_scales_ : ndarray of shape (n_domains,)
        The scale of each domain's block.
    n_features_in_ : int
        Number of columns seen in ``fit``, with the domain column.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had any.

    See Also
    --------
    duplicate_unlabeled : Make the copies that this step maps.
    EasyAdaptClassifier : EA++ in one estimator, which makes the copies itself.

    References
    ----------
    Daumé III, Kumar and Saha (2010). Co-regularization based semi-supervised domain adaptation.
    NIPS.

    Examples
    --------
    >>> from easyadapt import EasyAdaptPlusPlus, duplicate_unlabeled
    >>> X, y, domain = duplicate_unlabeled(
    ...     [[1], [2], [3]], [-1, 1, None], ["source", "source", "target"]
    ... )
    >>> EasyAdaptPlusPlus().fit_transform(X, y, sample_domain=domain)
    array([[ 1.,  1.,  0.],
           [ 2.,  2.,  0.],
           [ 0.,  3., -3.],
           [ 0.,  3., -3.]])
    """

    _unlabeled_advice: ClassVar[str] = (
        "A Pipeline step cannot add the copies that EA++ needs. Call duplicate_unlabeled first, "
        "or use EasyAdaptClassifier or EasyAdaptRegressor as the last step."
    )


def _unused_name(name: str, taken: list[str]) -> str:
    while name in taken:
        name = f"_{name}"
    return name
