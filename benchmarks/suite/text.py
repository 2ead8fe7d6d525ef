"""AutoAdapt from raw text, against a plain pipeline and against sentence embeddings."""

import argparse
import time
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import f1_score

from benchmarks._common import (
    RESULTS,
    format_difference,
    format_mean,
    parallel_map,
    result_path,
    run_peer,
    write_table,
)
from benchmarks._protocols import TWELVE_PAIRS, draw_split, load_pair
from benchmarks.suite._tasks import MULTILABEL_TASK, TEXT_TASKS, draw
from benchmarks.suite._text_rivals import embedding_head, fit_plain_pipeline
from easyadapt import AutoAdaptClassifier, SentenceEncoder
from easyadapt.datasets._download import find_data_home

ENGLISH, SMALL = "intfloat/e5-small-v2", "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_SETFIT_TASKS, _SETFIT_ITERATIONS = (TEXT_TASKS[0], TEXT_TASKS[3]), 5


def fit(split: Any, **settings: Any) -> AutoAdaptClassifier:
    warnings.simplefilter("ignore")  # absent classes and the like are part of the tasks
    model = AutoAdaptClassifier(**settings)
    return model.fit(split.X, split.y, sample_domain=split.sample_domain)


def assess(y: np.ndarray, predicted: np.ndarray, proba: Any = None) -> dict[str, float]:
    """Percentages. ``loss`` is the error rate."""
    right = predicted == y
    found = {"loss": 1 - right.mean(), "macro-F1": f1_score(y, predicted, average="macro")}
    if proba is not None:
        sure = proba.max(axis=1) >= 0.9
        found |= {"confidence": proba.max(axis=1).mean(), "sure": sure.mean()}
        found["sure and right"] = (sure & right).mean()
    return {name: 100 * value for name, value in found.items()}


def assess_model(model: AutoAdaptClassifier, split: Any) -> dict[str, float]:
    return assess(split.y_test, model.predict(split.X_test), model.predict_proba(split.X_test))


def without_encoder(name: str, target: str, seed: int) -> dict[str, dict[str, float]]:
    split = draw(name, target, seed)
    plain = fit_plain_pipeline(split)
    return {
        "plain pipeline": assess(split.y_test, plain.predict(split.X_test)),
        "AutoAdapt": assess_model(fit(split), split),
        "f1_macro": assess(split.y_test, fit(split, scoring="f1_macro").predict(split.X_test)),
    }


def with_encoder(name: str, target: str, seed: int, cache: Path) -> dict[str, dict[str, float]]:
    model = MULTILINGUAL if name.startswith("arabic") else ENGLISH
    return race_the_head(draw(name, target, seed), SentenceEncoder(model, cache=cache))


class Noise:
    """Vectors that say nothing of their texts."""

    def encode(self, texts: list[str]) -> list[np.ndarray]:
        return [np.random.default_rng(zlib.crc32(t.encode())).normal(size=384) for t in texts]


def with_weak_encoder(
    name: str, target: str, seed: int, cache: Path
) -> dict[str, dict[str, float]]:
    """Noise on English, and an English model on Arabic."""
    split = draw(name, target, seed)
    is_arabic = name.startswith("arabic")
    encoder = SentenceEncoder(SMALL, cache=cache) if is_arabic else SentenceEncoder(Noise())
    return {"AutoAdapt": assess_model(fit(split), split)} | race_the_head(split, encoder)


def on_reviews(source: str, target: str, seed: int, cache: Path) -> dict[str, dict[str, float]]:
    pair = load_pair(source, target, "hatn", find_data_home(None))
    split = draw_split(*pair, 2000, 200, 2200, seed, reference=False)
    return race_the_head(split, SentenceEncoder(ENGLISH, cache=cache))


def race_the_head(split: Any, encoder: SentenceEncoder) -> dict[str, dict[str, float]]:
    labeled = pd.notna(split.y)
    vectors, test = encoder.fit_transform(split.X)[labeled], encoder.transform(split.X_test)
    ours = assess_model(fit(split, encoder=encoder), split)
    return {
        "embedding head": best_head(vectors, split, labeled, test),
        "AutoAdapt with the encoder": ours,
    }


def best_head(vectors: Any, split: Any, labeled: Any, test: Any) -> dict[str, float]:
    in_target = (split.sample_domain == "target")[labeled]
    predicted = embedding_head(
        vectors, split.y[labeled], in_target, test, lambda y: np.mean(y != split.y_test)
    )
    return assess(split.y_test, predicted)


def several_labels(name: str, target: str, seed: int) -> dict[str, dict[str, float]]:
    split = draw(name, target, seed)
    models = {
        "plain pipeline": fit_plain_pipeline(split),
        "AutoAdapt": fit(split),
        "f1_micro": fit(split, scoring="f1_micro"),
    }
    return {
        method: {"micro-F1": 100 * f1_score(split.y_test, m.predict(split.X_test), average="micro")}
        for method, m in models.items()
    }


def against_setfit(
    name: str, target: str, seed: int, cache: Path, python: Path
) -> dict[str, dict[str, float]]:
    split = draw(name, target, seed)
    classes, labels = np.unique(split.y[split.labeled], return_inverse=True)
    peer = run_peer(
        python,
        "setfit_rival",
        model=ENGLISH,
        prompt="query: ",
        n_iterations=_SETFIT_ITERATIONS,
        texts=split.X[split.labeled].astype(str),
        labels=labels,
        in_target=(split.sample_domain == "target")[split.labeled],
        test=split.X_test.astype(str),
    )
    vectors, test = np.split(peer["vectors"], [len(labels)])
    return with_encoder(name, target, seed, cache) | {
        "SetFit": assess(split.y_test, classes[peer["predicted"]]),
        "SetFit with the best head": best_head(vectors, split, split.labeled, test),
    }


def time_encoding() -> pd.DataFrame:
    """Seconds for one split's texts, with nothing cached, beside a fit that finds them cached."""
    rows = []
    for name, target in TEXT_TASKS[::2]:
        split = draw(name, target, 0)
        encoder = SentenceEncoder(MULTILINGUAL if name.startswith("arabic") else ENGLISH)
        encoder.fit(split.X)
        start = time.perf_counter()
        encoder.transform(split.X)
        middle = time.perf_counter()
        fit(split, encoder=encoder)
        times = {"Encoding, s": middle - start, "The rest of fit, s": time.perf_counter() - middle}
        rows.append({"Task": f"{name} {target}", "Texts": len(split.X)} | times)
    return pd.DataFrame(rows).round(1)


def compare(runs: pd.DataFrame, measure: str, rival: str, ours: str) -> pd.DataFrame:
    """Each method's mean for each task, then ours against the rival."""
    rows, ratios = [], []
    for task, group in runs.groupby("task", sort=False):
        table = group.pivot(index="seed", columns="method", values=measure)
        ratios.append(table[ours].mean() / table[rival].mean())
        rows.append(
            {"Task": task}
            | {method: format_mean(table[method]) for method in group["method"].unique()}
            | {"Difference": format_difference(table[ours], table[rival])}
            | {"Ratio": f"{ratios[-1]:.3f}"}
        )
    rows += [{"Task": "Geometric mean", "Ratio": f"{gmean(ratios):.3f}"}] * (len(rows) > 1)
    return pd.DataFrame(rows).fillna("")


def calibration(runs: pd.DataFrame) -> pd.DataFrame:
    means = runs.dropna(subset="confidence").groupby("task", sort=False).mean(numeric_only=True)
    means.loc["All tasks"] = means.mean()
    columns = {
        "Accuracy": 100 - means["loss"],
        "Mean confidence": means["confidence"],
        "Rows given 90% or more": means["sure"],
        "Right among those": 100 * means["sure and right"] / means["sure"],
    }
    return pd.DataFrame(columns).round(1).rename_axis("Task").reset_index()


def main(argv: list[str]) -> None:
    parts = ["plain", "encoder", "weak", "reviews", "multilabel", "encoding", "setfit"]
    parser = argparse.ArgumentParser(prog="benchmarks.suite text", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts[:-1])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--cache", type=Path, default=RESULTS / "vectors")
    parser.add_argument("--setfit-python", type=Path, help="of an environment that has SetFit")
    options = parser.parse_args(argv)
    if "setfit" in options.parts and not options.setfit_python:
        parser.error("setfit needs --setfit-python")

    def run(part: str, measure: Any, tasks: Any, *more: Any) -> pd.DataFrame:
        splits = [(*task, seed) for task in tasks for seed in range(options.seeds)]
        found = parallel_map(measure, [split + more for split in splits], n_jobs=options.jobs)
        runs = pd.DataFrame(
            {"task": f"{name} {target}", "seed": seed, "method": method} | figures
            for (name, target, seed), methods in zip(splits, found, strict=True)
            for method, figures in methods.items()
        )
        runs.to_csv(result_path(f"suite_text_{part}.csv"), index=False)
        return runs

    plain, head = ("plain pipeline", "AutoAdapt"), ("embedding head", "AutoAdapt with the encoder")
    for part in options.parts:
        if part == "plain":
            runs = run(part, without_encoder, TEXT_TASKS)
            tables = {
                "error": compare(runs[runs["method"] != "f1_macro"], "loss", *plain),
                "macro-F1": compare(runs, "macro-F1", plain[0], "f1_macro"),
                "calibration": calibration(runs),
            }
        elif part == "encoder":
            runs = run(part, with_encoder, TEXT_TASKS, options.cache)
            tables = {"error": compare(runs, "loss", *head)}
            tables |= {
                "macro-F1": compare(runs, "macro-F1", *head),
                "calibration": calibration(runs),
            }
        elif part == "weak":
            runs = run(part, with_weak_encoder, TEXT_TASKS, options.cache)
            tables = {"error": compare(runs, "loss", plain[1], head[1])}
        elif part == "reviews":
            runs = run(part, on_reviews, TWELVE_PAIRS, options.cache)
            overall = runs.groupby(["seed", "method"], sort=False)["loss"].mean().reset_index()
            each = compare(runs, "loss", *head)
            tables = {
                "error": pd.concat([each, compare(overall.assign(task="Mean"), "loss", *head)])
            }
        elif part == "multilabel":
            runs = run(part, several_labels, [MULTILABEL_TASK])
            tables = {"micro-F1": compare(runs, "micro-F1", *plain)}
        elif part == "setfit":
            runs = run(part, against_setfit, _SETFIT_TASKS, options.cache, options.setfit_python)
            tables = {"error": compare(runs, "loss", "SetFit with the best head", head[1])}
        else:
            tables = {"time": time_encoding()}
        for name, table in tables.items():
            print(
                f"\n{part}: {name}\n\n{write_table(table, f'suite_text_{part}_{name}')}", flush=True
            )
