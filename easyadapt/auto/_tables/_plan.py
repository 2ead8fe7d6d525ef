"""Which families suit a table."""

from collections import defaultdict

import numpy as np

from easyadapt._core import Rows, check_array_size, find_copies, list_values
from easyadapt._features import EncodedTable, TableFeatures
from easyadapt.auto._adaptation import Plan
from easyadapt.auto._family import Family, make_lesson
from easyadapt.auto._judge import Judge, may_be_judged
from easyadapt.auto._sources import Sources
from easyadapt.auto._tables._correction import Correction
from easyadapt.auto._tables._family import TargetTrees, Uncorrected
from easyadapt.auto._tables._linear import Linear
from easyadapt.auto._tables._outcome import OutcomeScale, choose_scale
from easyadapt.auto._tables._shared import BOOSTING, FEWEST_TO_BOOST, SMOOTH, fit_view

#: Nothing here learns from unlabelled rows, and so many show their class shares well enough.
_MOST_UNLABELED = 3000
_BYTES_PER_SCORE = 32
_READ_AS = {
    "number": "as numbers",
    "category": "as categories",
    "date": "as dates",
    "text": "as free text",
    "vector": "as vectors",
    "identifier": "ignored as identifiers",
    "constant": "ignored as constant",
}


def plan_table_models(
    features: TableFeatures, table: EncodedTable, rows: Rows, rng: np.random.Generator
) -> Plan:
    spare = rng.permutation(np.flatnonzero(~rows.labeled))[_MOST_UNLABELED:]
    if len(spare):
        kept = np.isin(np.arange(len(rows.labeled)), spare, invert=True)
        table, rows = table.take(kept), rows.subset(kept)
    n_classes = 1 if rows.classes is None else len(rows.classes)
    check_array_size(
        f"The shared models' scores for {len(rows.labeled)} rows and {n_classes} classes",
        _BYTES_PER_SCORE * len(rows.labeled) * n_classes,
        "Use fewer source rows, or merge rare classes.",
    )
    originals, scale = find_copies(table.trees, among=may_be_judged(rows)), None
    if rows.classes is None:
        order = rng.permutation(np.flatnonzero(rows.labeled))
        scale = choose_scale(table.narrow, rows.codes, make_lesson(rows).y, order)

    def make_families(judge: Judge) -> list[Family]:
        view = fit_view(table, features.categorical_, scale, originals, judge, rng)
        families: list[Family] = [Correction(judge, view)]
        # Source rows would favour whatever ignores the target, so they judge no alternatives.
        if judge.is_on_target:
            names = [name for name in (BOOSTING, SMOOTH) if name in view.model.names]
            families += [*(Uncorrected(judge, view, name) for name in names), Linear(judge, view)]
            if np.count_nonzero(~rows.is_target) >= FEWEST_TO_BOOST:
                families.append(TargetTrees(judge, view))
        return families

    # No source is screened out: a correction can turn a contrary one to use.
    sources = Sources(tuple(np.unique(rows.codes[~rows.is_target]).tolist()), (), ())
    notes = _describe(features.kinds_, scale)
    return Plan(rows, originals, sources, make_families, is_calibrated=True, notes=notes)


def _describe(kinds: dict[str, str], scale: OutcomeScale | None) -> tuple[str, ...]:
    columns = defaultdict(list)
    for name, kind in kinds.items():
        columns[kind].append(name)
    parts = [
        f"{len(columns[kind])} {how} ({list_values(columns[kind], at_most=4)})"
        for kind, how in _READ_AS.items()
        if columns[kind]
    ]
    notes = (f"Columns read: {'; '.join(parts)}.",)
    if scale is None or scale.power == 1:
        return notes
    function = "square root" if scale.power else "logarithm"
    return (
        *notes,
        f"The outcome's errors grow with its size, so its {function} was modelled. Predictions "
        "are in the outcome's own units.",
    )
