"""Running a fit's jobs side by side, behind a progress bar."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from sklearn.utils.parallel import Parallel, delayed

#: Runs jobs, which take no arguments, under a title for the progress bar.
Run = Callable[[str, Sequence[Callable[[], Any]]], list[Any]]


@contextmanager
def workers(n_jobs: int | None, verbose: int) -> Iterator[Run]:
    """Keep joblib's workers and a progress bar for a whole fit."""
    from tqdm.auto import tqdm

    from easyadapt._solver import before_compiling

    with ExitStack() as stack:
        parallel = stack.enter_context(Parallel(n_jobs, prefer="threads", pre_dispatch="all"))
        if verbose:
            bar = stack.enter_context(tqdm(total=0, unit="job"))
            note = "Compiling the solver for this computer. It takes a few seconds, only once."
            stack.enter_context(before_compiling(lambda: bar.write(note, file=bar.fp)))

        def run(title: str, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
            if verbose:
                bar.total += len(jobs)  # what comes next depends on the results
                bar.set_description(title)
            results = parallel(delayed(job)() for job in jobs) if jobs else []
            if verbose:
                bar.update(len(jobs))
            return results

        yield run
