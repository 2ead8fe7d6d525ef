"""Hyperparameter search: leave the default only as far as the held-out rows give reason to."""

from collections.abc import Sequence
from dataclasses import replace

from easyadapt.auto._stacking import _defaults as defaults
from easyadapt.auto._stacking._cross_validation import Candidate, CrossValidation
from easyadapt.auto._stacking._member import Family, Member


def search_families(cv: CrossValidation, families: Sequence[Family]) -> tuple[list[Candidate], int]:
    """The candidates that were evaluated in full, and how many were tried."""
    searches: list[Search] = []
    for family in (family for family in families if family.prior):
        if family.follows_sources:
            member = replace(family.member, sources=searches[0].best.member.sources)
            family = replace(family, member=member)
        searches.append(Search(cv, family).run())
    candidates = [candidate for search in searches for candidate in search.candidates]
    return candidates, sum(search.n_tried for search in searches)


class Search:
    """Coordinate descent over a family's grid, which remembers every point that it has tried."""

    def __init__(self, cv: CrossValidation, family: Family) -> None:
        self.cv, self.family, self.grid = cv, family, family.grid
        self._tried: dict[tuple, Candidate | None] = {}

    @property
    def candidates(self) -> list[Candidate]:
        return [candidate for candidate in self._tried.values() if candidate]

    @property
    def n_tried(self) -> int:
        return len(self._tried)

    @property
    def best(self) -> Candidate:
        return min(self.candidates, key=lambda candidate: candidate.cost)

    def run(self) -> "Search":
        """Descend from the default, and from the other starts if they are within reach."""
        changes = [{}, *self.grid.other_starts] if self.cv.is_on_target else [{}]
        starts = [replace(self.family.member, **change) for change in changes]
        first, *others = filter(None, self._try(starts))
        self._descend(first)
        for start in others:
            if start.cost <= self.best.cost + self.grid.reach:
                self._descend(start)
        self._forget_warm_starts(self.best)
        return self

    def _descend(self, current: Candidate) -> None:
        """Move to a point that no change of one thing improves."""
        for _ in range(self.grid.most_moves):
            walks, best = [(current, line) for line in self._lines(current.member)], current
            while walks:
                steps = self._try([line[0] for _, line in walks], current)
                best = min(best, *filter(None, steps), current, key=lambda step: step.cost)
                # Go on while the fit improves at all, since a later step may repay this one.
                walks = [
                    (step, line[1:])
                    for step, (previous, line) in zip(steps, walks, strict=True)
                    if step
                    and line[1:]
                    and step.evaluation.loss < previous.evaluation.loss - defaults.PLATEAU
                ]
            self._forget_warm_starts(best)
            if best.member is current.member:
                return
            current = best

    def _lines(self, member: Member) -> list[list[Member]]:
        """Lines of members that lead away from this one, each by changing one thing."""
        lines = [
            (name, [value])
            for name, values in self.grid.unordered.items()
            for value in values
            if value != getattr(member, name)
        ]
        for name, values in self._ordered(member).items():
            position = values.index(getattr(member, name))
            lines += [(name, values[position + 1 :]), (name, values[:position][::-1])]
        return [[replace(member, **{name: x}) for x in values] for name, values in lines if values]

    def _ordered(self, member: Member) -> dict[str, list]:
        # Source rows would ask for less sharing, and leave the target little to go on.
        tunes_sharing = member.sources != () and (
            self.cv.is_on_target or self.cv.rows.target is None
        )
        ordered = self.grid.ordered.items()
        return {
            name: [*values] for name, values in ordered if tunes_sharing or name != "domain_scale"
        }

    def _prior_cost(self, member: Member) -> float:
        """What the held-out rows must make up for before this beats the default."""
        given, default = vars(member), vars(self.family.member)
        ordered = self._ordered(member).items()
        steps = sum(
            abs(values.index(given[name]) - values.index(default[name])) for name, values in ordered
        )
        changes = sum(given[name] != default[name] for name in {"sources", *self.grid.unordered})
        return self.grid.step_cost * steps + self.grid.choice_cost * changes

    def _try(self, members: list[Member], rival: Candidate | None = None) -> list[Candidate | None]:
        names = "sources", *self.grid.ordered, *self.grid.unordered
        keys = [tuple(getattr(member, name) for name in names) for member in members]
        new = {
            key: member for key, member in zip(keys, members, strict=True) if key not in self._tried
        }
        trials = [(member, self._prior_cost(member)) for member in new.values()]
        self._tried |= zip(new, self.cv.cross_validate(self.family, trials, rival), strict=True)
        return [self._tried[key] for key in keys]

    def _forget_warm_starts(self, current: Candidate) -> None:
        """They grow with the rows, so only those that may be used again are kept."""
        kept = current.member, self.best.member
        for key, candidate in self._tried.items():
            if candidate and candidate.warm_starts and candidate.member not in kept:
                self._tried[key] = replace(candidate, warm_starts=())
