"""Newton's method with preconditioned conjugate gradients, for ½‖W‖² plus a data term."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from threading import Event
from typing import Protocol

import numpy as np
from scipy.optimize import brentq

from easyadapt._solver._data_term import DataTerm, Preconditioner, factorize, scale_features

#: Relative changes of the objective below this are rounding error.
_PRECISION = 1e-15
_MAX_CONJUGATE_GRADIENT_STEPS = 250


@dataclass(frozen=True)
class Stop:
    """When a method is to stop."""

    tol: float
    max_iter: int
    interrupted: Event = field(default_factory=Event)  # Ctrl-C reaches the main thread only

    @property
    def relative_gap(self) -> float:
        """The objective is quadratic near its minimum, so the weights are then off by about tol."""
        return max(self.tol**2, 1000 * _PRECISION)


class Differentiable(Protocol):
    """What Newton's method needs of a data term, whether its rows are here or on a cluster."""

    def move_to(self, W: np.ndarray) -> tuple[float, np.ndarray]: ...
    def hessian_product(self, V: np.ndarray) -> np.ndarray: ...
    def hessian_diagonal(self) -> np.ndarray: ...
    def slope_along(self, direction: np.ndarray) -> Callable[[float], float]: ...


#: The weights, the number of steps, and whether they converged.
Solution = tuple[np.ndarray, int, bool]


def inner(U: np.ndarray, V: np.ndarray) -> float:
    return float(np.einsum("ij,ij", U, V))  # unlike vdot, copies no Fortran-ordered array


def minimize(data: Differentiable, W: np.ndarray, stop: Stop) -> Solution:
    """Minimise ½‖W‖² + ``data``, starting from W."""
    newton = _Newton(data, stop.interrupted)
    if isinstance(data, DataTerm) and data.has_kinks:
        return _minimize_hinge(newton, data, W, stop)
    return newton.minimize(W, stop.relative_gap, stop.max_iter)


class _Newton:
    """Factorises the Hessian once that would have paid for itself."""

    def __init__(self, data: Differentiable, interrupted: Event) -> None:
        self.data, self.interrupted = data, interrupted
        self._factorized: Preconditioner | None = None
        self._products_since_factorizing = 0

    def minimize(self, W: np.ndarray, relative_gap: float, max_iter: int) -> Solution:
        """Step until the objective is within ``relative_gap`` of its minimum."""
        n_iter, gain = 0, np.inf
        while True:
            loss, gradient = self.data.move_to(W)
            gradient += W
            self.objective = loss + inner(W, W) / 2
            # The penalty is 1-strongly convex, so this bounds the distance to the minimum.
            self.gap = inner(gradient, gradient) / 2
            if not np.isfinite(self.objective + self.gap):
                raise ValueError("The objective overflows. Rescale the features or the outcome.")
            # With huge features that bound drowns in rounding before the steps come to nothing.
            done = self.gap <= relative_gap * self.objective or gain <= _PRECISION * self.objective
            if done or n_iter >= max_iter or self.interrupted.is_set():
                return W, n_iter, done
            direction = self._find_direction(gradient)
            descent = -inner(gradient, direction)
            W = W + self._find_step(W, direction, descent) * direction
            n_iter, gain = n_iter + 1, descent / 2

    def _find_direction(self, gradient: np.ndarray) -> np.ndarray:
        """Solve (I + Hessian) · direction = −gradient, closely enough."""
        data = self.data
        if not isinstance(data, DataTerm):  # the Hessian of rows elsewhere is too large to send
            precondition = scale_features(data.hessian_diagonal())
            return self._conjugate_gradients(gradient, precondition, np.inf)[0]
        budget = data.cost_of_factorizing - self._products_since_factorizing
        if budget >= 1:
            precondition = self._factorized or scale_features(data.hessian_diagonal())
            direction, solved = self._conjugate_gradients(gradient, precondition, budget)
            if solved or budget > _MAX_CONJUGATE_GRADIENT_STEPS:
                return direction
        self._factorized = factorize(data.hessian_parts(), data.basis, gradient.shape[1])
        self._products_since_factorizing = 0
        return self._conjugate_gradients(gradient, self._factorized, np.inf)[0]

    def _conjugate_gradients(
        self, gradient: np.ndarray, precondition: Preconditioner, budget: float
    ) -> tuple[np.ndarray, bool]:
        """Return a direction, and whether it cut the residual to a tenth within the budget."""
        direction, residual = np.zeros_like(gradient), -gradient
        search = precondition(residual)
        size = first_size = inner(residual, search)
        for _ in range(int(min(budget, _MAX_CONJUGATE_GRADIENT_STEPS))):
            product = search + self.data.hessian_product(search)
            self._products_since_factorizing += 1
            step = size / inner(search, product)
            direction += step * search
            residual -= step * product
            smoothed = precondition(residual)
            size, previous = inner(residual, smoothed), size
            if size <= 0.01 * first_size or self.interrupted.is_set():
                return direction, True
            search = smoothed + size / previous * search
        return direction, False

    def _find_step(self, W: np.ndarray, direction: np.ndarray, descent: float) -> float:
        """The step to near the lowest point along the direction, found from slopes alone."""
        data_slope = self.data.slope_along(direction)
        start, growth = inner(W, direction), inner(direction, direction)

        @cache
        def slope(t: float) -> float:
            return start + t * growth + data_slope(t) if t else -descent

        if descent <= 0 or abs(slope(1.0)) <= 0.1 * descent:
            return 1.0
        low, high = 0.0, 1.0
        while slope(high) < 0:
            low, high = high, 4 * high
        return brentq(slope, low, high, xtol=1e-30, rtol=1e-3, disp=False)


def _minimize_hinge(newton: _Newton, data: DataTerm, W: np.ndarray, stop: Stop) -> Solution:
    """Augmented Lagrangian: solve with rounded kinks, then re-centre and sharpen them."""
    n_iter, inner_gap = 0, 1e-2
    while True:
        W, n_steps, solved = newton.minimize(W, inner_gap, stop.max_iter - n_iter)
        n_iter += max(n_steps, 1)
        gap = data.gap / newton.objective
        done = solved and max(gap, inner_gap) <= stop.relative_gap / 2
        if done or n_iter >= stop.max_iter or stop.interrupted.is_set():
            return W, min(n_iter, stop.max_iter), done
        # The hinge's gap is linear in the error of the weights, the inner one quadratic.
        inner_gap = min(inner_gap, gap**2)
        data.anchors, data.width = data.pulls, max(data.width / 4, 1e-4)
