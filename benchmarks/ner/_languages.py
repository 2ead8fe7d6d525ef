"""The cross-lingual case (appendix A.6): another language's entities as the incidental signal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Memory
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.preprocessing import add_dummy_feature

from benchmarks._common import parallel_map
from benchmarks._forecasts import forecast
from benchmarks.ner._tokens import Tokens
from benchmarks.ner._vectors import LAYER, MODEL, embed
from data_scripts.ner_corpora import Sentence, load_parallel
from easyadapt import CoRegularizedClassifier, stack_domains
from easyadapt.bootstrap import CWBPPClassifier, decode_bio

#: The share of the documents in each part. The parts are the same in every language.
SHARES = {"source": 0.3, "source_test": 0.15, "gold": 0.05, "unlabeled": 0.25, "test": 0.25}
N_COMPONENTS = 256
#: The column for the intercept. At 1, the penalty would hide that most tags are O.
CONSTANT = 10
DECODINGS = ("tokens", "BIO")
#: EA++. Without unlabelled rows it is EA, and at ``domain_scale=0`` plain logistic regression.
ADAPTER = CoRegularizedClassifier("log_loss", C=0.1, fit_intercept=False, tol=0.03)
LEARNER = clone(ADAPTER).set_params(domain_scale=0)

Parts = dict[str, Tokens]


class Language(NamedTuple):
    sentences: Sequence[Sentence]
    vectors: Sequence[np.ndarray]  # for each sentence, a row for each word


def measure_languages(n_seeds: int, n_jobs: int, cache: Path) -> pd.DataFrame:
    """A row for each seed, pair and decoding. Vectors and finished runs are kept in ``cache``."""
    remember, (corpora, documents) = Memory(cache, verbose=0).cache, load_parallel()
    languages = {
        name: Language(corpus, remember(embed)([s.words for s in corpus], MODEL, LAYER))
        for name, corpus in corpora.items()
    }
    runs = []
    for seed in range(n_seeds):
        parts = prepare(languages, split_documents(documents, seed))
        tasks = [(parts, target) for target in parts]
        results = parallel_map(
            remember(measure_target), tasks, n_jobs=n_jobs, description="Targets"
        )
        runs += [{"seed": seed} | record for records in results for record in records]
    return pd.DataFrame(runs)


def split_documents(documents: Sequence[str], seed: int) -> dict[str, np.ndarray]:
    """Each part's sentences. A translation or a neighbour in another part would leak its names."""
    names = np.random.default_rng(seed).permutation(np.unique(documents))
    ends = np.rint(np.cumsum(list(SHARES.values())) * len(names)).astype(int)
    return {
        part: np.flatnonzero(np.isin(documents, chosen))
        for part, chosen in zip(SHARES, np.split(names, ends[:-1]), strict=True)
    }


def prepare(languages: Mapping[str, Language], rows: dict[str, np.ndarray]) -> dict[str, Parts]:
    """Each language's parts, centred on its training words and cut to their principal components.

    Uncentred, a model takes its language's mean vector for an intercept, and fails on any other.
    """
    training = np.concatenate([rows[part] for part in ("source", "gold", "unlabeled")])
    words = {
        name: np.vstack([vectors[i] for i in training]) for name, (_, vectors) in languages.items()
    }
    means = {name: X.mean(axis=0) for name, X in words.items()}
    centred = np.vstack([X - means[name] for name, X in words.items()])
    pca = PCA(min(N_COMPONENTS, centred.shape[1]), svd_solver="covariance_eigh").fit(centred)

    def encode(name: str, at: np.ndarray) -> Tokens:
        sentences, vectors = languages[name]
        X = pca.transform(np.vstack([vectors[i] for i in at]) - means[name])
        return Tokens.of(add_dummy_feature(X, CONSTANT), [sentences[i] for i in at])

    return {name: {part: encode(name, at) for part, at in rows.items()} for name in languages}


def measure_target(parts: Mapping[str, Parts], target: str) -> list[dict[str, Any]]:
    """One record per source and decoding: the forecasts, and the F1 of each way to train."""
    gold, unlabeled, test = (parts[target][part] for part in ("gold", "unlabeled", "test"))
    references = {"gold_only": _fit(gold), "all_gold": _fit(gold, unlabeled)}
    # The errors count sentences, so a label is a whole tag sequence of the usual length.
    length = round(len(gold.tags) / len(np.unique(gold.sequence_id)))
    records = []
    for name in (name for name in parts if name != target):
        source, source_test = parts[name]["source"], parts[name]["source_test"]
        transferred = _fit(source)
        models = references | {"source_only": transferred, "pooled": _fit(source, gold)}
        labeled = {"source": (source.X, source.tags), "target": (gold.X, gold.tags)}
        for method, more in ("ea", {}), ("ea++", {"unlabeled": unlabeled.X}):
            X, y, domain = stack_domains(**labeled, **more)
            models[method] = clone(ADAPTER).fit(X, y, sample_domain=domain)
        for decoding in DECODINGS:
            models["cwbpp"] = _bootstrap(transferred, gold, unlabeled, decoding)
            errors = {
                key: tokens.sentence_error(tag(transferred, tokens, decoding))
                for key, tokens in (("source_error", source_test), ("target_error", gold))
            }
            records.append(
                {"target": target, "source": name, "decoding": decoding}
                | errors
                | forecast(**errors, n_labels=len(transferred.classes_) ** length)
                | {key: test.entity_f1(tag(model, test, decoding)) for key, model in models.items()}
            )
    return records


def tag(model: Any, tokens: Tokens, decoding: str) -> np.ndarray:
    """Each token's likeliest tag, or each sentence's likeliest tags under the BIO constraint."""
    if decoding == "BIO":
        return decode_bio(model.predict_proba(tokens.X), model.classes_, tokens.sequence_id)
    return model.predict(tokens.X)


def _fit(*parts: Tokens) -> Any:
    X, y = np.vstack([part.X for part in parts]), np.concatenate([part.tags for part in parts])
    return clone(LEARNER).fit(X, y, sample_domain="target")


def _bootstrap(transferred: Any, gold: Tokens, unlabeled: Tokens, decoding: str) -> Any:
    """CWBPP on the target's sentences, with the source model's probabilities as the prior."""
    X = np.vstack([gold.X, unlabeled.X])
    sentences = np.r_[gold.sequence_id, unlabeled.sequence_id + gold.sequence_id[-1] + 1]
    return CWBPPClassifier(LEARNER, classes=transferred.classes_).fit(
        X,
        [*gold.tags, *[None] * len(unlabeled.tags)],
        sample_domain="target",
        label_prior=transferred.predict_proba(X),
        sequence_id=sentences if decoding == "BIO" else None,
    )
