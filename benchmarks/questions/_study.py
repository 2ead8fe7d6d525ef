"""The runs: a reader for each source, and what it does for each target."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory

from benchmarks._common import parallel_map
from benchmarks.questions._data import Parts, Passage, Question, Sizes, exact_match, split

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TARGETS = ("squad", "qamr", "newsqa")


def measure(
    domains: dict[str, list[Passage]],
    targets: Sequence[str],
    make_reader: Callable[[int], Any],
    sizes: Sizes,
    n_seeds: int,
    *,
    joint: bool = True,
    cache: Path | None = None,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """A row for each seed and pair. Each source's finished runs are kept in ``cache``."""
    tasks = []
    for seed in range(n_seeds):
        parts = {name: split(passages, sizes, seed) for name, passages in domains.items()}
        tasks += [(make_reader, parts, source, targets, seed, joint) for source in domains]
    work = Memory(cache, verbose=0).cache(measure_source)
    results = parallel_map(work, tasks, n_jobs=n_jobs, description="Sources")
    pairs = pd.DataFrame(record for records, _ in results for record in records)
    return pairs.merge(pd.DataFrame(record for _, record in results if record))


def measure_source(
    make_reader: Callable[[int], Any],
    parts: dict[str, Parts],
    source: str,
    targets: Sequence[str],
    seed: int,
    joint: bool,
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The exact match with each other target, and the references if the source is a target too."""
    train, gold, held_out = parts[source]
    untrained = make_reader(seed)
    trained = untrained.fine_tuned(train)
    in_domain, records = _score(trained, held_out), []
    for target in (name for name in targets if name != source):
        _, few, test = parts[target]
        n_words = np.mean([len(question.context.split()) for question in few])
        records.append(
            {"seed": seed, "target": target, "source": source}
            | {
                "source_error": 1 - in_domain / 100,
                "target_error": 1 - _score(trained, few) / 100,
                "n_labels": round(n_words * (n_words + 1) / 2),  # the spans of a typical context
                "source_only": _score(trained, test),
                "sequential": _score(trained.fine_tuned(few), test),
            }
        )
        if joint:
            records[-1]["joint"] = _score(untrained.fine_tuned(train + few), test)
    if source not in targets:
        return records, {}
    gold_only = _score(untrained.fine_tuned(gold), held_out)
    return records, {"seed": seed, "target": source, "gold_only": gold_only, "all_gold": in_domain}


def _score(reader: Any, questions: Sequence[Question]) -> float:
    return exact_match(reader.predict(questions), questions)
