"""What is to be minimised for all outputs, and when to stop."""

from dataclasses import dataclass, field
from threading import Event

import numpy as np

from easyadapt._solver._data_term import DataTerm
from easyadapt._solver._losses import LOSSES, SQUARED
from easyadapt._solver._newton import PRECISION
from easyadapt._solver._panel import Design
from easyadapt._solver._terms import Terms


@dataclass(frozen=True)
class Stop:
    tol: float
    max_iter: int
    interrupted: Event = field(default_factory=Event)  # Ctrl-C reaches the main thread only

    @property
    def relative_gap(self) -> float:
        """The objective is quadratic near its minimum, so the weights are then off by about tol."""
        return max(self.tol**2, 1000 * PRECISION)


@dataclass(frozen=True)
class Problem:
    """``costs`` and ``feature_scales`` have a column for each output, or one for all."""

    design: Design
    outcomes: np.ndarray  # of the terms that have a label, which come first
    costs: np.ndarray
    feature_scales: np.ndarray | None
    loss: str
    agreement: str
    fit_intercept: bool

    @property
    def n_outputs(self) -> int:
        return self.outcomes.shape[1]

    @property
    def losses(self) -> tuple[int, int]:
        """Those of labelled terms and of agreement terms."""
        return LOSSES[self.loss], SQUARED if self.agreement == "squared" else LOSSES[self.loss]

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
        one, design = slice(output, output + 1), self.design
        scales = self.scales_of(one)
        return DataTerm(
            design.matrix.X,
            Terms(design.rows, design.kinds, self.costs_of(one)[:, 0]),
            self.labels_of(one)[:, 0],
            design.basis,
            loss=self.loss,
            agreement=self.agreement,
            fit_intercept=self.fit_intercept,
            feature_scales=None if scales is None else scales[:, 0],
        )
