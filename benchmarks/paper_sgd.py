"""What the copies of EA++ do to an SGD learner with its default stopping rule."""

import argparse
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import Perceptron, SGDClassifier

from benchmarks import paper
from benchmarks._common import RESULTS, format_mean, parallel_map, write_table
from easyadapt import EasyAdaptClassifier

LEARNERS = {
    "Averaged perceptron": paper.PERCEPTRON,
    "Perceptron()": Perceptron(),
    "SGDClassifier()": SGDClassifier(),
    'SGDClassifier("log_loss")': SGDClassifier("log_loss"),
}


def measure(run: paper.Run) -> paper.Records:
    """The test error (%) and passes of EA, and of EA++ with and without the wrapper's set-up."""
    X, X_test = run.vectorize(run.split.X, "TF-IDF", "column")
    y, domain, records = run.split.y, run.split.sample_domain, []
    for name, template in LEARNERS.items():
        learner = clone(template).set_params(fit_intercept=False, random_state=run.seed)
        wrapper = EasyAdaptClassifier(learner, fit_intercept=False)
        ea = clone(wrapper).set_params(unlabeled_weight=0).fit(X, y, sample_domain=domain)
        by_hand = paper.fit_by_hand(learner, X, y, domain)
        wrapper.fit(X, y, sample_domain=domain)
        records.append(
            {
                "Learner": name,
                "EA": run.error(ea, X_test),
                "EA++, learner as given": run.error(by_hand, X_test),
                "Passes as given": by_hand[-1].n_iter_,
                "EA++, wrapper": run.error(wrapper, X_test),
                "Passes in the wrapper": wrapper.estimator_.n_iter_,
            }
        )
    return records


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper_sgd", description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="splits of each pair (default: 10)")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: all cores)")
    parser.add_argument("--output", type=Path, default=RESULTS, help="the folder for the results")
    options = parser.parse_args(argv)
    planned, _ = paper.plan(paper.PAIRS[:2], [paper.GRID_SIZE], options.seeds, None)
    results = parallel_map(measure, zip(planned), n_jobs=options.jobs, description="Splits")
    runs = pd.DataFrame(chain.from_iterable(results))
    runs["seed"] = [run.seed for run in planned for _ in LEARNERS]
    by_seed = runs.groupby(["Learner", "seed"], sort=False).mean()
    table = by_seed.groupby("Learner", sort=False).agg(format_mean).reset_index()
    print(write_table(table, "paper_sgd", options.output))


if __name__ == "__main__":
    main()
