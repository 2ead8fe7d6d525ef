"""How much memory a fit takes at its peak, beside its input, so that it is refused beforehand."""

from math import prod

from easyadapt._core import check_array_size, check_memory

#: A term's row, kind and cost, and what listing or visiting it needs for a while.
_BYTES_PER_TERM = 100


def check_terms(n_agreements: int, n_costs: int) -> None:
    check_array_size(
        f"The {n_agreements:,} pairs of a source and an unlabelled row",
        n_agreements * (_BYTES_PER_TERM + 16 * (n_costs - 1)),
        "Merge sources, use fewer unlabelled rows, or see easyadapt.distributed.",
    )


def descent_bytes(n_terms: int, n_lanes: int, n_panels: int, n_threads: int) -> int:
    """Beside the panels: their pulls; and for each thread, labels, costs, norms and copies."""
    return n_terms * (8 * n_lanes * (n_panels + 6 * n_threads) + _BYTES_PER_TERM)


def newton_bytes(shape: tuple[int, int], n_terms: int, n_outputs: int, n_threads: int = 1) -> int:
    """Each output's weights and pulls; and for each thread, the vectors of conjugate gradients."""
    working = min(n_threads, n_outputs) * (10 * prod(shape) + 16 * n_terms)
    return 8 * (n_outputs * (prod(shape) + n_terms) + working) + _BYTES_PER_TERM * n_terms


def check_peak(model_shape: tuple[int, int, int], solver_bytes: int) -> None:
    n_hypotheses, n_outputs, n_columns = model_shape
    check_memory(
        f"Fitting {n_hypotheses - 1} domains, {n_columns - 1} features and {n_outputs} outputs "
        "to these rows",
        8 * prod(model_shape) + solver_bytes,
        "Use fewer features, rows or threads, or merge small domains.",
    )
