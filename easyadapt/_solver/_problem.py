"""What is to be minimised, for all outputs. The solver's input is checked here."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from easyadapt._core import Rows, check_option
from easyadapt._solver._data_term import DataTerm
from easyadapt._solver._losses import LOSSES, SQUARED
from easyadapt._solver._matrix import Matrix
from easyadapt._solver._memory import check_terms
from easyadapt._solver._panel import Design
from easyadapt._solver._terms import list_terms, make_basis


@dataclass(frozen=True)
class Problem:
    """``costs`` and ``feature_scales`` have a column for each output, or one for all."""

    design: Design
    outcomes: np.ndarray  # of the terms that have a label, which come first
    costs: np.ndarray
    feature_scales: np.ndarray | None
    losses: tuple[int, int]  # of labelled terms, and of agreement terms
    fit_intercept: bool

    @property
    def n_outputs(self) -> int:
        return self.outcomes.shape[1]

    def labels_of(self, outputs: slice) -> np.ndarray:
        outcomes = self.outcomes[:, outputs]
        labels = np.zeros((len(self.costs), outcomes.shape[1]))
        labels[: len(outcomes)] = outcomes
        return labels

    def costs_of(self, outputs: slice) -> np.ndarray:
        return np.broadcast_to(self.costs, (len(self.costs), self.n_outputs))[:, outputs].copy()

    def scales_of(self, outputs: slice) -> np.ndarray | None:
        scales = self.feature_scales
        return scales if scales is None or scales.shape[1] == 1 else scales[:, outputs]

    def data_term(self, output: int) -> DataTerm:
        one = slice(output, output + 1)
        labels, costs, scales = self.labels_of(one), self.costs_of(one), self.scales_of(one)
        scales = None if scales is None else scales[:, 0]
        return DataTerm(
            self.design, labels[:, 0], costs[:, 0], self.losses, self.fit_intercept, scales
        )


def make_problem(
    matrix: Matrix,
    rows: Rows,
    outcomes: np.ndarray,
    costs: np.ndarray,
    *,
    domain_scales: np.ndarray,
    loss: str,
    agreement: str,
    fit_intercept: bool,
    feature_scales: np.ndarray | None = None,
) -> Problem:
    """List the terms of the objective. The arguments are those of ``fit_linear``."""
    check_option("loss", loss, tuple(LOSSES))
    check_option("agreement", agreement, ("copies", "squared"))
    n_rows, n_domains, codes = matrix.X.shape[0], len(rows.domains), rows.codes
    if not codes.shape == rows.labeled.shape == (n_rows,):
        raise ValueError(f"X has {n_rows} rows, but there are labels and domains for {len(codes)}.")
    if ((codes < 0) | (codes >= n_domains)).any() or np.shape(domain_scales) != (n_domains,):
        raise ValueError("Each row needs one of the domains, and each domain a scale.")
    outcomes = read_table("outcomes", outcomes, int(np.count_nonzero(rows.labeled)))
    costs = read_table("costs", costs, n_rows, outcomes.shape[1])
    if (costs < 0).any() or (loss != "squared" and (np.abs(outcomes) != 1).any()):
        raise ValueError("Costs must not be negative, and the outcomes of a classifier be -1 or 1.")

    counts = costs.max(axis=1) > 0
    check_terms(rows.n_sources * int(np.count_nonzero(counts & ~rows.labeled)), costs.shape[1])
    positions, kinds = list_terms(rows, counts)
    n_copies = np.where(kinds < n_domains, 1.0, 2.0)
    return Problem(
        Design(matrix, make_basis(np.asarray(domain_scales, dtype=float)), positions, kinds),
        outcomes[counts[rows.labeled]],
        costs[positions] * n_copies[:, None],
        feature_scales,
        (LOSSES[loss], SQUARED if agreement == "squared" else LOSSES[loss]),
        fit_intercept,
    )


def read_table(name: str, values: Any, n_rows: int, n_outputs: int | None = None) -> np.ndarray:
    """Finite numbers with a column for each output, or one for all."""
    table = np.asarray(values)
    table = table[:, None] if table.ndim == 1 else table
    is_valid = table.ndim == 2 and len(table) == n_rows and table.shape[1] > 0
    if not is_valid or table.shape[1] not in (1, n_outputs or table.shape[1]):
        raise ValueError(f"{name} needs {n_rows} rows of one value per output; got {table.shape}.")
    if not np.isfinite(table).all():
        raise ValueError(f"The {name} overflow. Rescale the weights, C or the outcome.")
    return table
