"""Which settings to try: leave the default only as far as the held-out rows give reason to."""

from dataclasses import replace

from easyadapt.auto._family import Family, Setting
from easyadapt.auto._judge import Candidate, Judge

#: A gain in log-likelihood too small to follow further.
_PLATEAU = 0.2


class Search:
    """Climbs from a family's starts, remembering every setting that it has judged."""

    def __init__(self, judge: Judge, family: Family, defaults: list[Setting]) -> None:
        self.judge, self.family, self.defaults = judge, family, defaults
        # Less sharing would suit the sources, and leave the target little to go on.
        self.tunes_sharing = judge.is_on_target or judge.rows.target is None
        self._tried: dict[tuple, Candidate | None] = {}

    @property
    def candidates(self) -> list[Candidate]:
        return [candidate for candidate in self._tried.values() if candidate]

    @property
    def n_dropped(self) -> int:
        return len(self._tried) - len(self.candidates)

    @property
    def best(self) -> Candidate:
        return min(self.candidates, key=lambda candidate: candidate.cost)

    def run(self, starts: list[Setting]) -> "Search":
        """Climb from the first start, and from the others if they are within reach."""
        first, *others = filter(None, self._try(starts))
        self._climb(first)
        for start in others:
            if start.cost <= self.best.cost + self.family.reach:
                self._climb(start)
        self._try(self.family.afterthoughts(self.best.setting), self.best)
        self._forget_memos(self.best)
        return self

    def _climb(self, current: Candidate) -> None:
        """Move to a setting that no change of one thing improves."""
        for _ in range(self.family.most_moves):
            lines = self.family.neighbours(current.setting, self.tunes_sharing)
            walks, best = [(current, line) for line in lines], current
            while walks:
                steps = self._try([line[0] for _, line in walks], current)
                best = min(best, *filter(None, steps), current, key=lambda step: step.cost)
                # Go on while the fit improves at all, since a later step may repay this one.
                walks = [
                    (step, line[1:])
                    for step, (previous, line) in zip(steps, walks, strict=True)
                    if step and line[1:] and step.verdict.loss < previous.verdict.loss - _PLATEAU
                ]
            self._forget_memos(best)
            if best.setting == current.setting:
                return
            current = best

    def _try(
        self, settings: list[Setting], rival: Candidate | None = None
    ) -> list[Candidate | None]:
        new = {_key(setting): setting for setting in settings if _key(setting) not in self._tried}
        trials = [
            (setting, min(self.family.prior_cost(setting, d) for d in self.defaults))
            for setting in new.values()
        ]
        self._tried |= zip(new, self.judge.try_out(self.family, trials, rival), strict=True)
        return [self._tried[_key(setting)] for setting in settings]

    def _forget_memos(self, current: Candidate) -> None:
        """Memos grow with the rows, so only those that may be used again are kept."""
        kept = current.setting, self.best.setting
        for key, candidate in self._tried.items():
            if candidate and candidate.memos and candidate.setting not in kept:
                self._tried[key] = replace(candidate, memos=())


def _key(setting: Setting) -> tuple:
    return tuple(sorted(setting.items()))
