"""Generated reviews and numeric domains, for examples and tests that must run offline."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from easyadapt._core import SOURCE, check_array_size, check_number, check_option, stack_domains


@dataclass(frozen=True)
class _Words:
    topics: str
    complaints: str
    praise: str


# Each list runs from common to rare. As in real reviews, related products share some words, and
# a few change sides: "predictable" blames a plot and praises an oven.
_SHARED = _Words(
    topics="product purchase price quality delivery order gift packaging experience choice",
    complaints="bad poor disappointing terrible awful worthless horrible mediocre annoying "
    "overpriced lousy dreadful frustrating pathetic inferior regrettable unacceptable subpar "
    "miserable unpleasant abysmal lacking forgettable underwhelming shabby atrocious dismal "
    "unsatisfying woeful deplorable",
    praise="great good excellent wonderful perfect amazing fantastic superb lovely outstanding "
    "terrific pleasing brilliant delightful impressive splendid marvellous worthwhile satisfying "
    "exceptional fabulous admirable remarkable stellar ideal sublime flawless magnificent "
    "phenomenal exemplary",
)
_DOMAINS = {
    "books": _Words(
        topics="book story author plot chapter writing ending narrator prose dialogue",
        complaints="boring predictable wordy repetitive shallow tedious rambling preachy dry "
        "confusing unreadable padded biased derivative pompous muddled trite turgid dated simple",
        praise="gripping insightful moving readable witty unpredictable thorough lyrical vivid "
        "informative absorbing wise lucid eloquent scholarly haunting poignant concise deep long",
    ),
    "dvd": _Words(
        topics="film movie plot cast acting ending director soundtrack scene dialogue",
        complaints="boring predictable wooden grainy miscast tedious cheesy long unfunny shallow "
        "confusing overacted choppy derivative corny dubbed unwatchable campy dated muffled",
        praise="gripping hilarious moving stunning unpredictable thrilling cinematic witty "
        "suspenseful charming epic atmospheric haunting riveting scary touching stylish dry "
        "poignant restored",
    ),
    "electronics": _Words(
        topics="device battery screen cable sound remote charger software speaker signal",
        complaints="defective flimsy slow unreliable buggy noisy unpredictable hot incompatible "
        "laggy bulky dead grainy muffled fragile glitchy dim tinny scary heavy",
        praise="reliable fast sturdy crisp compact simple portable responsive quiet predictable "
        "wireless bright intuitive durable seamless accurate stable loud light efficient",
    ),
    "kitchen": _Words(
        topics="pan knife blender kettle lid handle oven toaster blade mixer",
        complaints="flimsy leaky rusty defective blunt sticky loud unpredictable warped cracked "
        "wobbly scratched unreliable bulky scorched chipped messy fragile light smelly",
        praise="sturdy sharp handy durable reliable simple nonstick quiet predictable hot heavy "
        "washable versatile roomy solid efficient balanced airtight compact ergonomic",
    ),
}
_NEUTRAL = (
    "new different ordinary typical small large recent familiar standard popular modern plain "
    "basic usual similar average unusual traditional serious early regular common expected "
    "original current conventional specific general classic modest"
)
_SENTENCES = (
    "The {topic} is {word}.",
    "I found the {topic} {word}.",
    "Really {word} {topic}.",
    "We thought the {topic} was {word}.",
    "Overall the {topic} seems {word}.",
    "My friend called the {topic} {word}.",
)
#: How often a sentence takes a neutral word, a shared opinion, or an opinion of the domain's own.
_KIND_SHARES = (0.25, 0.35, 0.4)
#: How often an opinion goes against the review's verdict.
_DISSENT = 0.18
_MEAN_SENTENCES = 8
_BYTES_PER_REVIEW = 1000  # while it is being built


def make_reviews(
    n_samples: int,
    *,
    domain: str = "books",
    positive_rate: float = 0.5,
    random_state: Any = None,
) -> tuple[list[str], np.ndarray]:
    """Generate product reviews with a positive or negative label.

    Some opinion words are shared by all domains, some belong to one or two, and a few praise one
    product and blame another. Reviews also hold opinions against their own verdict, so no
    classifier is always right. Results on them say nothing about real reviews.

    Parameters
    ----------
    n_samples : int
        The number of reviews.
    domain : {"books", "dvd", "electronics", "kitchen"}, default="books"
        The product type. Books are close to DVDs, and electronics to kitchen goods.
    positive_rate : float, default=0.5
        The share of positive reviews.
    random_state : int, RandomState, Generator or None, default=None
        Pass an integer for the same reviews on every call. Different domains are independent
        even under one seed.

    Returns
    -------
    texts : list of str, of length n_samples
        The reviews, in random order.
    y : ndarray of shape (n_samples,)
        1 for a positive review, 0 for a negative one.

    See Also
    --------
    fetch_amazon_reviews : Real reviews of the same product types.
    make_shifted_domains : Generate numeric domains.

    Examples
    --------
    >>> from easyadapt.datasets import make_reviews
    >>> texts, y = make_reviews(100, domain="kitchen", random_state=0)
    >>> texts[0].split(". ")[:2], int(y[0])
    (['We thought the price was handy', 'I found the lid excellent'], 1)
    """
    check_number("n_samples", n_samples, at_least=1, integer=True)
    check_option("domain", domain, tuple(_DOMAINS))
    check_number("positive_rate", positive_rate, at_least=0, at_most=1)
    check_array_size("The reviews", n_samples * _BYTES_PER_REVIEW, "Ask for fewer.")
    rng = _make_generator(random_state, stream=list(_DOMAINS).index(domain))

    y = rng.permutation(np.arange(n_samples) < round(positive_rate * n_samples)).astype(np.int64)
    lengths = 2 + rng.poisson(_MEAN_SENTENCES - 2, n_samples)
    sentences = _write_sentences(rng, _DOMAINS[domain], verdicts=np.repeat(y, lengths))
    ends = np.cumsum(lengths)
    return [" ".join(sentences[i:j]) for i, j in zip(ends - lengths, ends, strict=True)], y


def _write_sentences(rng: np.random.Generator, specific: _Words, verdicts: np.ndarray) -> list[str]:
    n = len(verdicts)
    praises = verdicts.astype(bool) ^ (rng.random(n) < _DISSENT)
    opinions = [
        np.where(praises, _draw(rng, words.praise, n), _draw(rng, words.complaints, n))
        for words in (_SHARED, specific)
    ]
    words = np.choose(rng.choice(3, n, p=_KIND_SHARES), [_draw(rng, _NEUTRAL, n), *opinions])
    topics = _draw(rng, f"{specific.topics} {_SHARED.topics}", n)
    forms = rng.integers(len(_SENTENCES), size=n)
    return [
        _SENTENCES[form].format(topic=topic, word=word)
        for form, topic, word in zip(forms, topics, words, strict=True)
    ]


def _draw(rng: np.random.Generator, words: str, size: int) -> np.ndarray:
    """Draw words with the long tail of natural language (the Zipf-Mandelbrot law)."""
    choices = np.array(words.split(), dtype=object)
    frequency = 1 / (np.arange(len(choices)) + 5)
    return rng.choice(choices, size, p=frequency / frequency.sum())


def make_shifted_domains(
    *,
    n_source: int = 300,
    n_target: int = 30,
    n_unlabeled: int = 300,
    n_test: int = 0,
    n_sources: int = 1,
    n_features: int = 10,
    task: str = "classification",
    n_classes: int = 2,
    shift: float = 0.5,
    noise: float = 0.3,
    random_state: Any = None,
) -> tuple[np.ndarray, ...]:
    """Generate stacked rows from related linear problems.

    Each domain has Gaussian features around a mean of its own, and weights that are the shared
    ones plus a change of its own. The outcome is the noisy linear score, or for classification
    the class with the highest one.

    Parameters
    ----------
    n_source : int, default=300
        Labelled rows in each source.
    n_target : int, default=30
        Labelled target rows.
    n_unlabeled : int, default=300
        Unlabelled target rows.
    n_test : int, default=0
        Further labelled target rows, returned apart. They do not change the other rows.
    n_sources : int, default=1
        One source is called ``"source"``; several are ``"source_1"``, ``"source_2"``, ...
    n_features : int, default=10
        Columns of ``X``.
    task : {"classification", "regression"}, default="classification"
        The kind of outcome.
    n_classes : int, default=2
        The classes are 0, 1, ... and need not be equally common. Ignored in regression.
    shift : float, default=0.5
        The length of each domain's mean, and of its change to the weights, beside features and
        shared weights of scale 1. At 0 all domains have one distribution.
    noise : float, default=0.3
        The standard deviation of the noise on the scores, which have a scale of 1.
    random_state : int, RandomState, Generator or None, default=None
        Pass an integer for the same data on every call.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The source, labelled target and unlabelled target rows, in that order.
    y : ndarray of shape (n_samples,)
        NaN on the unlabelled rows.
    sample_domain : ndarray of shape (n_samples,)
        The source names and ``"target"``.
    X_test : ndarray of shape (n_test, n_features)
        Only if ``n_test`` is above 0.
    y_test : ndarray of shape (n_test,)
        Only if ``n_test`` is above 0.

    See Also
    --------
    make_reviews : Generate texts in four domains.
    easyadapt.stack_domains : Stack data of your own in the same way.

    Examples
    --------
    >>> from easyadapt.datasets import make_shifted_domains
    >>> X, y, sample_domain = make_shifted_domains(n_sources=2, random_state=0)
    >>> X.shape, sorted(set(sample_domain.tolist()))
    ((930, 10), ['source_1', 'source_2', 'target'])
    """
    check_option("task", task, ("classification", "regression"))
    for name, count, least in [
        ("n_source", n_source, 1),
        ("n_target", n_target, 0),
        ("n_unlabeled", n_unlabeled, 0),
        ("n_test", n_test, 0),
        ("n_sources", n_sources, 1),
        ("n_features", n_features, 1),
        ("n_classes", n_classes, 2),
    ]:
        check_number(name, count, at_least=least, integer=True)
    check_number("shift", shift, at_least=0)
    check_number("noise", noise, at_least=0)
    n_scores = n_classes if task == "classification" else 1
    n_rows = n_sources * n_source + n_target + n_unlabeled + n_test
    n_values = max(n_rows * n_features, n_rows * n_scores, n_features * n_scores)
    check_array_size("The generated data", 8 * n_values, "Ask for fewer rows or features.")

    rng = _make_generator(random_state)
    shared = _unit_columns(rng, n_features, n_scores)
    if n_scores == 2:
        shared[:, 1] = -shared[:, 0]  # two random directions could all but coincide

    def new_domain() -> tuple[np.ndarray, np.ndarray]:
        mean = shift * _unit_columns(rng, n_features, 1).ravel()
        return mean, shared + shift * _unit_columns(rng, n_features, n_scores)

    def draw(n: int, mean: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X = mean + rng.standard_normal((n, n_features))
        scores = X @ weights + noise * rng.standard_normal((n, n_scores))
        return X, scores.argmax(axis=1) if task == "classification" else scores.ravel()

    target = new_domain()
    names = [SOURCE] if n_sources == 1 else [f"{SOURCE}_{i + 1}" for i in range(n_sources)]
    stacked = stack_domains(
        source={name: draw(n_source, *new_domain()) for name in names},
        target=draw(n_target, *target) if n_target else None,
        unlabeled=draw(n_unlabeled, *target)[0] if n_unlabeled else None,
    )
    return (*stacked, *draw(n_test, *target)) if n_test else stacked


def _unit_columns(rng: np.random.Generator, n_rows: int, n_columns: int) -> np.ndarray:
    columns = rng.standard_normal((n_rows, n_columns))
    return columns / np.linalg.norm(columns, axis=0)


def _make_generator(random_state: Any, stream: int = 0) -> np.random.Generator:
    """A generator of our own: ``None`` draws fresh entropy, not from NumPy's global state.

    Different streams are independent even under one seed.
    """
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        random_state = int.from_bytes(random_state.bytes(8), "little")
    if random_state is not None:
        check_number("random_state", random_state, at_least=0, integer=True)
    return np.random.default_rng(np.random.SeedSequence(random_state, spawn_key=(stream,)))
