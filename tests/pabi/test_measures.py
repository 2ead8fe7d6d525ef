import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score

from easyadapt import pabi

pytestmark = pytest.mark.filterwarnings("error")

UNIFORM, PEAKED = [0.25] * 4, [0.7, 0.1, 0.1, 0.1]


def by_counting(n_remaining, n_concepts):
    return pytest.approx(math.sqrt(1 - math.log(n_remaining) / math.log(n_concepts)), abs=1e-7)


def by_information(joint):
    """S from I(Y; signal) / H(Y), with Y on the rows."""
    joint = np.asarray(joint, dtype=float)
    information = entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint.ravel())
    return pytest.approx(math.sqrt(max(information, 0) / entropy(joint.sum(1))), abs=1e-7)


def noise_channel(noise_rate, n_labels):
    return np.where(np.eye(n_labels), 1 - noise_rate, noise_rate / (n_labels - 1))


@pytest.mark.parametrize(
    ("measure", "arguments", "expected"),
    [
        (pabi.counting_form, (8, 64), 0.707107),
        (pabi.partial_labels, (0.4,), 0.774597),
        (pabi.noisy_labels, (0.2, 3), 0.646783),
        (pabi.partial_noisy_labels, (0.4, 0.2, 3), 0.500996),
        (pabi.bio_constraint, (19, 1), 0.373447),
        (pabi.bio_constraint, (3, 2), 0.480496),
        (pabi.partial_bio_labels, ([["B", None, None, "O", None]], 1), 0.703744),
        (pabi.partial_bio_labels, ([[None, None, "I", None, "O"]], 1), 0.774597),
        (pabi.assignment_constraint, (3, 5), 0.389889),
        (pabi.ranking_constraint, (4,), 0.485633),
        (pabi.cross_sentence_constraint, (0.9, 2, 8, 2), 0.785277),
        (pabi.detection_labels, (0.875, 18), 0.948653),
        (pabi.coarse_labels, ([0.02, 0.01, 0.92], [3, 4, 19], 37), 0.489779),
        (pabi.mutual_information, ([[0.4, 0.1], [0.2, 0.3]],), 0.352862),
        (pabi.finite_signal, (math.sqrt(0.5), 1, 4), 0.353553),
        (pabi.cross_domain, (0.1, 0.26, 2), 0.527325),
    ],
)
def test_reference_values_come_back_as_plain_floats(measure, arguments, expected):
    score = measure(*arguments)
    assert type(score) is float
    assert score == pytest.approx(expected, abs=1e-6)


def test_the_three_forms_agree_on_uniform_priors():
    beliefs = {"prior": np.full(64, 1 / 64), "informed_prior": (np.arange(64) < 8) / 8}
    assert pabi.kl_form(gold=np.eye(64)[0], **beliefs) == by_counting(8, 64)
    assert pabi.entropy_form(**beliefs) == by_counting(8, 64)
    assert pabi.counting_form(3, 6, log=True) == by_counting(8, 64)


def test_kl_and_entropy_forms_match_scipy():
    for gold, prior, informed in np.random.default_rng(0).dirichlet(np.ones(5), size=(30, 3)):
        kl = pabi.kl_form(gold=gold, prior=prior, informed_prior=informed)
        assert kl * abs(kl) == pytest.approx(1 - entropy(gold, informed) / entropy(gold, prior))
        h = pabi.entropy_form(prior=prior, informed_prior=informed)
        assert h * abs(h) == pytest.approx(1 - entropy(informed) / entropy(prior))


def test_a_misleading_signal_scores_below_zero():
    score = pabi.kl_form(gold=[0, 1, 0, 0], prior=UNIFORM, informed_prior=PEAKED)
    assert score == pytest.approx(-math.sqrt(math.log(10) / math.log(4) - 1))
    assert pabi.finite_signal(score, 1, 4) == pytest.approx(score / 2)
    assert pabi.kl_form(gold=[0, 1], prior=[0.5, 0.5], informed_prior=[1, 0]) == -math.inf


@pytest.mark.parametrize("n_labels", range(2, 12))
def test_useless_signals_score_exactly_zero(n_labels):
    assert pabi.noisy_labels((n_labels - 1) / n_labels, n_labels) == 0
    assert pabi.cross_domain(0.1, 1 - 1 / n_labels, n_labels) == 0
    assert pabi.mutual_information(np.ones((n_labels, 3))) == 0
    assert pabi.coarse_labels([1], [n_labels], n_labels) == 0
    assert pabi.assignment_constraint(1, n_labels) == 0
    assert pabi.cross_sentence_constraint(1, n_labels, 5, 5) == 0


@pytest.mark.parametrize("unlabeled_rate", [0, 0.3, 1])
@pytest.mark.parametrize(("noise_rate", "n_labels"), [(0, 2), (0.2, 2), (0.6, 5)])
def test_partial_and_noisy_labels_match_their_channel(unlabeled_rate, noise_rate, n_labels):
    def with_gaps(channel):
        return np.c_[(1 - unlabeled_rate) * channel, np.full(n_labels, unlabeled_rate)]

    noisy = noise_channel(noise_rate, n_labels)
    assert pabi.partial_labels(unlabeled_rate) == by_information(with_gaps(np.eye(n_labels)))
    assert pabi.noisy_labels(noise_rate, n_labels) == by_information(noisy)
    mixed = pabi.partial_noisy_labels(unlabeled_rate, noise_rate, n_labels)
    assert mixed == by_information(with_gaps(noisy))


def test_labels_worse_than_a_guess_warn_and_rise_again():
    with pytest.warns(UserWarning, match="worse than guessing"):
        assert pabi.noisy_labels(0.9, 2) == pytest.approx(pabi.noisy_labels(0.1, 2))


def test_auxiliary_labels_match_mutual_information_on_equal_classes():
    groups = np.eye(3)[[0, 0, 0, 1, 1, 2]]
    assert pabi.coarse_labels([3 / 6, 2 / 6], [3, 2], 6) == by_information(groups)
    spans = np.eye(3)[[0, 1, 1, 1, 2, 2, 2]]
    assert pabi.detection_labels(1 / 7, n_types=3) == by_information(spans)


def test_mutual_information_matches_scikit_learn():
    for counts in np.random.default_rng(0).integers(0, 20, size=(10, 3, 4)):
        information = mutual_info_score(None, None, contingency=counts)
        expected = information / entropy(counts.sum(axis=1))
        assert pabi.mutual_information(counts) ** 2 == pytest.approx(expected)


@pytest.mark.parametrize(("n_agents", "n_tasks"), [(2, 2), (2, 5), (4, 4), (3, 6)])
def test_assignment_matches_enumeration(n_agents, n_tasks):
    choices = list(itertools.product(range(n_tasks), repeat=n_agents))
    n_valid = sum(len(set(choice)) == n_agents for choice in choices)
    assert pabi.assignment_constraint(n_agents, n_tasks) == by_counting(n_valid, len(choices))


@pytest.mark.parametrize("n_items", [2, 3, 4, 5])
def test_ranking_matches_enumeration(n_items):
    pairs = list(itertools.combinations(range(n_items), 2))
    n_valid = 0
    for outcomes in itertools.product([False, True], repeat=len(pairs)):
        before = dict(zip(pairs, outcomes, strict=True))
        triples = itertools.combinations(range(n_items), 3)
        n_valid += not any(before[a, b] == before[b, c] != before[a, c] for a, b, c in triples)
    assert pabi.ranking_constraint(n_items) == by_counting(n_valid, 2 ** len(pairs))


@pytest.mark.parametrize("probability", [0, 0.3, 0.9, 1])
def test_cross_sentence_matches_enumeration(probability):
    labelings = itertools.product(range(3), repeat=5)
    obeys = np.array([a == b == c and d == e for a, b, c, d, e in labelings])
    belief = np.where(obeys, probability / obeys.sum(), (1 - probability) / (~obeys).sum())
    expected = 1 - entropy(belief) / math.log(3**5)
    assert pabi.cross_sentence_constraint(probability, 3, 5, 2) ** 2 == pytest.approx(expected)


def test_finite_signal_matches_counting():
    # Four inputs with four labels each; the signal halves the choice on one of them.
    assert pabi.finite_signal(pabi.counting_form(2, 4), 1, 4) == by_counting(2 * 4**3, 4**4)


def test_huge_problems_do_not_overflow():
    assert pabi.counting_form(10**2000, 10**4000) == pytest.approx(math.sqrt(0.5))
    assert pabi.ranking_constraint(3000) == by_counting(
        math.factorial(3000), 2 ** math.comb(3000, 2)
    )
    assert pabi.assignment_constraint(500, 10**7) == by_counting(math.perm(10**7, 500), 10**3500)
    assert pabi.cross_sentence_constraint(0.81, 37, 10**12, 100) == pytest.approx(0.9)
    assert pabi.bio_constraint(10**12, 1) == by_counting((3 + math.sqrt(5)) / 2, 3)


def test_small_numpy_integers_do_not_wrap_around():
    assert pabi.bio_constraint(np.uint8(200), np.uint8(200)) == pabi.bio_constraint(200, 200)
    assert pabi.detection_labels(0.5, np.uint8(200)) == pabi.detection_labels(0.5, 200)
    assert pabi.ranking_constraint(np.uint8(255)) == pabi.ranking_constraint(255)


@pytest.mark.parametrize("n_labels", [2, 3, 10])
@pytest.mark.parametrize(("source_error", "noise_rate"), [(0, 0.3), (0.1, 0.05), (0.4, 0.45)])
def test_cross_domain_undoes_two_noise_channels(source_error, noise_rate, n_labels):
    both = noise_channel(noise_rate, n_labels) @ noise_channel(source_error, n_labels)
    score = pabi.cross_domain(source_error, 1 - both[0, 0], n_labels)
    assert score == by_information(noise_channel(noise_rate, n_labels))


@pytest.mark.parametrize(
    ("errors", "expected", "message"),
    [
        ((0.3, 0.2), 1, "clipped to 1: the model errs less"),
        ((0.1, 0.8), 0, "misleading"),
        ((0.5, 0.2), 0, "no better than chance"),
        ((0.7, 0.6), 0, "no better than chance"),
    ],
)
def test_cross_domain_warns_when_it_clips(errors, expected, message):
    with pytest.warns(UserWarning, match=message):
        assert pabi.cross_domain(*errors, 2) == expected


def test_cross_domain_gives_equal_errors_a_perfect_score():
    assert pabi.cross_domain(0.4, Fraction(2, 5), 2) == 1


@pytest.mark.parametrize("rate", [-0.01, 1.01, math.nan, math.inf, "0.5", None, True, [0.5]])
@pytest.mark.parametrize(
    "measure",
    [
        pabi.partial_labels,
        lambda rate: pabi.noisy_labels(rate, 3),
        lambda rate: pabi.partial_noisy_labels(rate, 0.1, 3),
        lambda rate: pabi.partial_noisy_labels(0.1, rate, 3),
        lambda rate: pabi.detection_labels(rate, 3),
        lambda rate: pabi.cross_sentence_constraint(rate, 2, 8, 2),
        lambda rate: pabi.cross_domain(rate, 0.2, 2),
        lambda rate: pabi.cross_domain(0.2, rate, 2),
    ],
)
def test_rates_outside_their_range_are_errors(measure, rate):
    with pytest.raises(ValueError, match="must be a finite number >= 0 and <= 1"):
        measure(rate)


@pytest.mark.parametrize(
    ("measure", "arguments", "message"),
    [
        (pabi.counting_form, (9, 8), "exceeds"),
        (pabi.counting_form, (0, 8), "n_remaining"),
        (pabi.counting_form, (1, 1), "n_concepts"),
        (pabi.noisy_labels, (0.1, 1), "n_labels"),
        (pabi.noisy_labels, (0.1, 2.5), "n_labels"),
        (pabi.bio_constraint, (0, 1), "length"),
        (pabi.bio_constraint, (5, 0), "n_types"),
        (pabi.assignment_constraint, (5, 3), "smaller side"),
        (pabi.ranking_constraint, (1,), "n_items"),
        (pabi.cross_sentence_constraint, (0.9, 2, 3, 4), "must not exceed"),
        (pabi.cross_sentence_constraint, (0.9, 2, 3, 3), "always holds"),
        (pabi.coarse_labels, ([0.5], [2, 2], 5), "one of each"),
        (pabi.coarse_labels, ([0.5], [6], 5), "group_sizes"),
        (pabi.coarse_labels, ([2, 3], [0.5, 0.5], 5), "group_sizes"),
        (pabi.coarse_labels, ([0.7, 0.7], [2, 2], 5), "at most 1"),
        (pabi.coarse_labels, ([0.2, 0.2], [2, 3], 5), "must sum to 1"),
        (pabi.mutual_information, ([0.5, 0.5],), "2-dimensional"),
        (pabi.mutual_information, ([[1, 2], [0, 0]],), "two labels"),
        (pabi.mutual_information, ([[1, -2], [1, 1]],), "not negative"),
        (pabi.mutual_information, ([["a", "b"]],), "array of real numbers"),
        (pabi.finite_signal, (0.5, 5, 4), "must not exceed"),
        (pabi.finite_signal, (1.5, 1, 4), "score"),
    ],
)
def test_impossible_arguments_are_errors(measure, arguments, message):
    with pytest.raises(ValueError, match=message):
        measure(*arguments)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ([1, 1, 1, 1], "sum to 1"),
        ([0.5, 0.5], "same concepts"),
        ([0, 0.5, 0.5, 0], "0 on a concept"),
        ([1, 0, 0, 0], "already equals"),
    ],
)
def test_unusable_priors_are_errors(prior, message):
    with pytest.raises(ValueError, match=message):
        pabi.kl_form(gold=[1, 0, 0, 0], prior=prior, informed_prior=PEAKED)


def test_a_certain_prior_leaves_no_entropy_to_reduce():
    with pytest.raises(ValueError, match="already certain"):
        pabi.entropy_form(prior=[1, 0, 0, 0], informed_prior=PEAKED)
