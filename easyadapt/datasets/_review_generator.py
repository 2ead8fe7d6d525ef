"""Generated product reviews, for examples and tests that must run offline."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from easyadapt._core import check_array_size, check_number, check_option
from easyadapt.datasets._random import make_generator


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

    Examples
    --------
    >>> from easyadapt.datasets import make_reviews
    >>> texts, y = make_reviews(100, domain="kitchen", random_state=0)
    >>> len(texts), int(y.sum())
    (100, 50)
    """
    check_number("n_samples", n_samples, at_least=1, integer=True)
    check_option("domain", domain, tuple(_DOMAINS))
    check_number("positive_rate", positive_rate, at_least=0, at_most=1)
    check_array_size("The reviews", n_samples * _BYTES_PER_REVIEW, "Ask for fewer.")
    rng = make_generator(random_state, stream=list(_DOMAINS).index(domain))

    y = rng.permutation(np.arange(n_samples) < round(positive_rate * n_samples)).astype(np.int64)
    lengths = 2 + rng.poisson(_MEAN_SENTENCES - 2, n_samples)
    sentences = _write_sentences(rng, _DOMAINS[domain], verdicts=np.repeat(y, lengths))
    ends = np.cumsum(lengths)
    return [" ".join(sentences[i:j]) for i, j in zip(ends - lengths, ends, strict=True)], y


def _write_sentences(rng: np.random.Generator, own: _Words, verdicts: np.ndarray) -> list[str]:
    n = len(verdicts)
    praises = verdicts.astype(bool) ^ (rng.random(n) < _DISSENT)
    opinions = [
        np.where(praises, _draw(rng, words.praise, n), _draw(rng, words.complaints, n))
        for words in (_SHARED, own)
    ]
    words = np.choose(rng.choice(3, n, p=_KIND_SHARES), [_draw(rng, _NEUTRAL, n), *opinions])
    topics = _draw(rng, f"{own.topics} {_SHARED.topics}", n)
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
