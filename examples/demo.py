"""EA and EA++ beside the baselines, on generated reviews. Needs no network."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import add_dummy_feature
from sklearn.svm import LinearSVC

from easyadapt import EasyAdaptClassifier, stack_domains
from easyadapt.baselines import LinInt, Pooled, Pred, SourceOnly, TargetOnly, Weighted
from easyadapt.datasets import make_reviews

N_SOURCE, N_TARGET, N_UNLABELED, N_TEST = 1000, 100, 1100, 2000
N_SEEDS = 5
LEARNERS = {
    "Averaged perceptron": SGDClassifier(
        loss="perceptron",
        average=True,
        learning_rate="constant",
        eta0=1,
        penalty=None,
        fit_intercept=False,
        random_state=0,
    ),
    "LinearSVC": LinearSVC(fit_intercept=False, random_state=0),
}
METHODS = {
    "Source only": SourceOnly,
    "Target only": TargetOnly,
    "All (pooled)": Pooled,
    "Weighted": Weighted,
    "PRED": Pred,
    "LinInt": LinInt,
    "EA": lambda learner: EasyAdaptClassifier(learner, unlabeled_weight=0, fit_intercept=False),
    "EA++": lambda learner: EasyAdaptClassifier(learner, fit_intercept=False),
}


def measure_errors(seed: int) -> np.ndarray:
    """The test error (%) of each method (rows) and learner (columns) on one draw of the data."""
    books, labels = make_reviews(N_TARGET + N_UNLABELED + N_TEST, domain="books", random_state=seed)
    texts, y, sample_domain = stack_domains(
        source=make_reviews(N_SOURCE, domain="dvd", random_state=seed),
        target=(books[:N_TARGET], labels[:N_TARGET]),
        unlabeled=books[N_TARGET:-N_TEST],
    )
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    # Like for like: one constant column is the intercept of every method.
    X = add_dummy_feature(vectorizer.fit_transform(texts))
    X_test, y_test = add_dummy_feature(vectorizer.transform(books[-N_TEST:])), labels[-N_TEST:]

    errors = np.empty((len(METHODS), len(LEARNERS)))
    for i, method in enumerate(METHODS.values()):
        for j, learner in enumerate(LEARNERS.values()):
            model = method(learner).fit(X, y, sample_domain=sample_domain)
            errors[i, j] = 100 * np.mean(model.predict(X_test) != y_test)
    return errors


def main() -> None:
    print("Sentiment of book reviews, learnt mostly from DVD reviews.")
    print("These reviews are generated, not real; `make reproduce` runs on real ones.\n")
    print(f"Source: {N_SOURCE:,} labelled DVD reviews.")
    print(f"Target: {N_TARGET} labelled and {N_UNLABELED:,} unlabelled book reviews.")
    print(f"Error (%) on {N_TEST:,} new book reviews, mean +/- standard error of {N_SEEDS} runs:\n")
    errors = np.array([measure_errors(seed) for seed in range(N_SEEDS)])
    means, spreads = errors.mean(axis=0), errors.std(axis=0, ddof=1) / np.sqrt(N_SEEDS)

    print(f"{'Method':<14}" + "".join(f"{name:>22}" for name in LEARNERS))
    for name, row, spread in zip(METHODS, means, spreads, strict=True):
        cells = (f"{mean:.1f} +/- {error:.1f}" for mean, error in zip(row, spread, strict=True))
        print(f"{name:<14}" + "".join(f"{cell:>22}" for cell in cells))
    print("\nOnly EA++ uses the unlabelled reviews to fit its classifier.")


if __name__ == "__main__":
    main()
