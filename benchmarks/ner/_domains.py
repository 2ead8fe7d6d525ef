"""The cross-domain case: person names, with another corpus as the incidental signal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.preprocessing import add_dummy_feature

from benchmarks._forecasts import forecast
from benchmarks.ner._signals import corrupt
from benchmarks.ner._tokens import TokenClassifier, draw_gold, split, vectorize
from data_scripts.ner_corpora import Sentence
from easyadapt import EasyAdaptClassifier, stack_domains
from easyadapt.bootstrap import CWBPPClassifier, partial_prior

TAGS = ("B-PER", "I-PER", "O")
#: The share of tags missing from the weak target sentences.
MISSING = 0.6


def people_only(sentence: Sentence) -> Sentence:
    tags = (f"{tag[0]}-PER" if tag[2:] in ("PER", "person") else "O" for tag in sentence.tags)
    return sentence._replace(tags=tuple(tags))


def balanced(
    sentences: Sequence[Sentence], rng: np.random.Generator, n_each: int | None = None
) -> list[Sentence]:
    """As many sentences with a name as without (appendix A.9): ``n_each``, or all there can be."""
    groups = [[s for s in sentences if ("B-PER" in s.tags) == named] for named in (True, False)]
    n_each = min(map(len, groups)) if n_each is None else n_each
    return [group[i] for group in groups for i in rng.permutation(len(group))[:n_each]]


def prepare(
    corpora: Mapping[str, Sequence[Sentence]], seed: int, held_out: str
) -> dict[str, list[list[Sentence]]]:
    """Each corpus's three balanced parts. The training parts are of one size, as PABI assumes."""
    rng = np.random.default_rng(seed)
    parts = {name: split(list(map(people_only, c)), held_out) for name, c in corpora.items()}
    n_each = min(len(balanced(train, rng)) for train, _, _ in parts.values()) // 2
    return {
        name: [balanced(train, rng, n_each), balanced(dev, rng), balanced(test, rng)]
        for name, (train, dev, test) in parts.items()
    }


def measure_domains(
    corpora: Mapping[str, Sequence[Sentence]], target: str, seed: int, held_out: str
) -> list[dict[str, Any]]:
    """One record per source: PABI, its two errors, and the entity F1 of each way to train."""
    parts = prepare(corpora, seed, held_out)
    own = parts.pop(target)
    return [
        {"source": name, "target": target, "seed": seed} | _measure_pair(other, own, seed)
        for name, other in parts.items()
    ]


def _measure_pair(
    source_parts: list[list[Sentence]], target_parts: list[list[Sentence]], seed: int
) -> dict[str, float]:
    (source_train, source_dev, _), (target_train, _, target_test) = source_parts, target_parts
    _, *parts = vectorize(
        source_train + target_train, source_train, source_dev, target_train, target_test
    )
    # Like for like: one constant column is the intercept of every method.
    source, held_back, target, test = (replace(p, X=add_dummy_feature(p.X)) for p in parts)
    gold = draw_gold(target, np.random.default_rng(seed))
    few = target.X[gold], target.tags[gold]
    learner = TokenClassifier(fit_intercept=False, random_state=seed)
    adapter = EasyAdaptClassifier(learner, unlabeled_weight=0, fit_intercept=False)

    def f1(model: Any, X: Any, y: Any, **arguments: Any) -> float:
        return test.entity_f1(model.fit(X, y, **arguments).predict(test.X))

    record = {"source_only": f1(learner, source.X, source.tags)}
    record["source_error"] = held_back.sentence_error(learner.predict(held_back.X))
    record["target_error"] = target.sentence_error(learner.predict(target.X), gold)
    # The errors count sentences, so a label is a whole tag sequence of the usual length.
    n_labels = len(TAGS) ** round(len(target.tags) / len(target_train))
    record |= forecast(record["source_error"], record["target_error"], n_labels)

    record["gold_only"] = f1(learner, *few)
    record["all_gold"] = f1(learner, target.X, target.tags)
    X, y, domain = stack_domains(source=(source.X, source.tags), target=few)
    record["pooled"] = f1(learner, X, y)
    record["ea"] = f1(adapter, X, y, sample_domain=domain)

    X, y, domain = stack_domains(
        source=(source.X, source.tags), target=few, unlabeled=target.X[~gold]
    )
    weak = corrupt(target.tags, MISSING, 0, seed)[~gold]
    prior = partial_prior([None] * (len(y) - len(weak)) + weak.tolist(), TAGS)
    own = domain == "target"
    record["weak"] = f1(CWBPPClassifier(learner), X[own], y[own], label_prior=prior[own])
    record["ea_weak"] = f1(CWBPPClassifier(adapter), X, y, sample_domain=domain, label_prior=prior)
    return record
