"""The results that the functions of this package return."""

from dataclasses import dataclass
from math import sqrt


@dataclass(frozen=True)
class ClassComplexity:
    """The Rademacher complexity of one hypothesis class, the source's or the target's.

    Parameters
    ----------
    n_labeled : int
        The number l of labelled rows in the class's domain.
    c_squared : float
        The C² of Theorem 4.5, which is that of Theorem 4.4 less ``reduction``.
    reduction : float
        What the unlabelled rows take off C²; 0 for EA.
    labeled_trace : float
        The trace of A for the source, of B for the target.
    unlabeled_trace : float
        The trace of D (I + kF)⁻¹ D′ for the source, the same with E for the target; 0 for EA.
    std_error : float
        The standard error of ``c_squared`` and ``reduction``; 0 when they are exact.
    monte_carlo, monte_carlo_std_error : float or None
        An estimate of the complexity itself and its standard error, if ``n_draws`` was given.

    See Also
    --------
    Complexity : Holds one for the source and one for the target.

    Examples
    --------
    >>> from easyadapt.bounds import rademacher_complexity_from_blocks
    >>> target = rademacher_complexity_from_blocks(A=[[1]], B=[[1, 1], [1, 1]]).target
    >>> print(f"{target.lower:.3f} <= R <= {target.upper:.3f}")
    2.000 <= R <= 2.828
    """

    n_labeled: int
    c_squared: float
    reduction: float
    labeled_trace: float
    unlabeled_trace: float
    std_error: float
    monte_carlo: float | None
    monte_carlo_std_error: float | None

    @property
    def upper(self) -> float:
        """The upper bound 2C/l of Theorems 4.4 and 4.5."""
        return 2 * sqrt(self.c_squared) / self.n_labeled

    @property
    def lower(self) -> float:
        """The lower bound 2C/l over √2 (Khintchine–Kahane); the paper's ⁴√2 is too small."""
        return self.upper / sqrt(2)

    def __str__(self) -> str:
        error = f" +/- {self.std_error:.2g}" if self.std_error else ""
        text = (
            f"{self.lower:.4g} <= R <= {self.upper:.4g} on {self.n_labeled} rows; C^2 = "
            f"{self.c_squared:.6g}{error}, after a reduction of {self.reduction:.6g}"
        )
        if self.monte_carlo is not None:
            text += f"; Monte Carlo R = {self.monte_carlo:.4g} +/- {self.monte_carlo_std_error:.2g}"
        return text


@dataclass(frozen=True)
class Complexity:
    """The Rademacher complexities of the source and target hypothesis classes.

    Parameters
    ----------
    source : ClassComplexity
        The complexity of the source's hypotheses.
    target : ClassComplexity
        The complexity of the target's hypotheses.
    n_unlabeled : int
        The number of unlabelled target rows.
    solver : {"none", "primal", "dual", "stochastic"}
        How the unlabelled traces were found. Only ``"stochastic"`` is inexact; EA needs none.

    See Also
    --------
    rademacher_complexity : Returns this record.

    Examples
    --------
    >>> from easyadapt.bounds import rademacher_complexity_from_blocks
    >>> print(rademacher_complexity_from_blocks(A=[[1]], B=[[4]]))
    Rademacher complexity with 0 unlabelled rows (solver: none)
      source: 2.828 <= R <= 4 on 1 rows; C^2 = 4, after a reduction of 0
      target: 5.657 <= R <= 8 on 1 rows; C^2 = 16, after a reduction of 0
    """

    source: ClassComplexity
    target: ClassComplexity
    n_unlabeled: int
    solver: str

    def __str__(self) -> str:
        return (
            f"Rademacher complexity with {self.n_unlabeled} unlabelled rows (solver: "
            f"{self.solver})\n  source: {self.source}\n  target: {self.target}"
        )


@dataclass(frozen=True)
class Bound:
    """The right-hand side of one theorem, term by term. Print it for a table.

    Parameters
    ----------
    statement : str
        What is bounded, by which theorem, and with what probability.
    terms : dict of {str: float}
        Each term as it enters the sum, its factor included.
    assumptions : dict of {str: float}
        The inputs that no sample reveals. The bound holds only if none is too low.

    See Also
    --------
    generalization_bound : Theorem 4.1.
    domain_gap_bound : Theorem 4.2.
    adaptation_bound : Theorem 4.3.

    Examples
    --------
    >>> from easyadapt.bounds import generalization_bound
    >>> bound = generalization_bound(empirical_error=0.1, complexity=0.5, n_samples=100)
    >>> bound.terms["complexity"], bound.vacuous
    (1.0, True)
    """

    statement: str
    terms: dict[str, float]
    assumptions: dict[str, float]

    @property
    def value(self) -> float:
        """The sum of the terms."""
        return sum(self.terms.values())

    @property
    def vacuous(self) -> bool:
        """Whether the bound exceeds 1, which a loss in [0, 1] never does."""
        return self.value > 1

    def __str__(self) -> str:
        lines = [f"{self.statement} <= {self.value:.4g}"]
        lines += [f"  {name:<20}{value:>10.4f}" for name, value in self.terms.items()]
        if self.assumptions:
            lines.append(f"  Assumptions, not measured: {_listed(self.assumptions)}")
        if self.vacuous:
            lines.append("  The bound is vacuous: it exceeds 1, and the loss never does.")
        return "\n".join(lines)


@dataclass(frozen=True)
class ModelBounds:
    """What `model_bounds` derives from a fitted model, and the three theorems applied to it.

    Parameters
    ----------
    lambdas : dict of {str: float}
        The model's four λs, named as `rademacher_complexity` takes them.
    complexity : Complexity
        The complexities of the classes that those λs define.
    loss : str
        The loss in [0, 1] that every error refers to.
    source_error, target_error : float
        The mean loss on the labelled rows of each domain.
    hypothesis_distance : float
        The norm ‖h_t − h_s‖, the intercepts included.
    target_only : Bound
        Theorem 4.1 on the target rows. It needs none of the assumed terms.
    domain_gap : Bound
        Theorem 4.2: how far the expected target error exceeds the source's.
    adaptation : Bound
        Theorem 4.3: the expected target error, from both domains.

    See Also
    --------
    model_bounds : Returns this record.

    Examples
    --------
    >>> from easyadapt import EasyAdaptRegressor
    >>> from easyadapt.bounds import model_bounds
    >>> data = [[1.0], [2.0], [1.0], [3.0]], [1, 2, 2, 5], ["source"] * 2 + ["target"] * 2
    >>> model = EasyAdaptRegressor().fit(*data[:2], sample_domain=data[2])
    >>> bounds = model_bounds(model, *data, divergence=0, eta_source=0, nu_source=0, nu_target=0)
    >>> bounds.loss
    'min(1, |y - h(x)| / 1)'
    """

    lambdas: dict[str, float]
    complexity: Complexity
    loss: str
    source_error: float
    target_error: float
    hypothesis_distance: float
    target_only: Bound
    domain_gap: Bound
    adaptation: Bound

    def __str__(self) -> str:
        measured = ("source_error", "target_error", "hypothesis_distance")
        header = (
            f"Loss: {self.loss}\nDerived: {_listed(self.lambdas)}\n"
            f"Measured: {_listed({name: getattr(self, name) for name in measured})}"
        )
        parts = header, self.complexity, self.target_only, self.domain_gap, self.adaptation
        return "\n\n".join(map(str, parts))


def _listed(values: dict[str, float]) -> str:
    return ", ".join(f"{name}={value:.4g}" for name, value in values.items())
