"""The aligned model of a view. Aligning is affine, so it folds into each domain's weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from easyadapt.auto._linear._member import EQUALIZED
from easyadapt.auto._linear._ridge import Ridge
from easyadapt.auto._linear._views import View
from easyadapt.auto._stacking import AlignedModel, CrossValidation, Family, Labels, weigh_shift

#: Words are sparser than this, and are not measurements. A histogram with empty bins may be.
_LEAST_DENSITY = 0.1


@dataclass(eq=False, repr=False)
class AlignedLinear(AlignedModel, Ridge):
    domain_scale: Any = None

    def fit(self, data: View, labels: Labels, warm_start: Any = None) -> "AlignedLinear":
        shared, codes = data.measurements, np.arange(len(labels.rows.domains) + 1)
        both = self._fit_coefficients(shared, shared.linear, labels).transpose(0, 2, 1)
        aligned = both[(codes == labels.rows.n_sources).astype(int)]
        coef = aligned[..., :-1] * shared.unit * shared.alignment.scales[:, None]
        intercepts = aligned[..., -1] - np.sum(coef * shared.alignment.centers[:, None], axis=-1)
        self.weights_ = np.dstack([coef, intercepts])
        return self


def add_aligned_model(
    families: list[Family], views: list[View], cv: CrossValidation, rng: np.random.Generator
) -> tuple[list[Family], bool]:
    """Add it if the evidence calls for it. Also return whether it is likely to lead by far."""
    view, member = views[0], AlignedLinear(families[0].member.sources, EQUALIZED)
    is_text = len(views) > 1 or view.blocks or view.X.size < _LEAST_DENSITY * np.prod(view.X.shape)
    if is_text or not (evidence := weigh_shift(view.X, True, cv.labels, rng)):
        return families, False
    if evidence.is_strong:
        families = [_hasten(family) for family in families]
    return member.join(families, evidence, view.X, cv.rows.codes, cv), evidence.is_strong


def _hasten(family: Family) -> Family:
    """A short search without the slow, large C, and no self-training."""
    ordered = {name: [x for x in xs if x <= 16] for name, xs in family.grid.ordered.items()}
    grid = replace(family.grid, ordered=ordered, patience=-0.3, most_moves=1)
    return replace(family, self_trained_share=0.0, grid=grid)
