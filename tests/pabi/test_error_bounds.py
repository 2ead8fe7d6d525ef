import itertools

import numpy as np
import pytest

from easyadapt import pabi

SAMPLE = {"vc_dimension": 10, "n_samples": 10**6, "target_share": 0.1}


def test_reference_values():
    assert pabi.error_lower_bound(11, 100) == 0.003125
    assert pabi.weighted_error_deviation(**SAMPLE) == pytest.approx(0.055064, abs=1e-6)
    assert pabi.joint_training_bound(**SAMPLE, noise_rate=0.1) == pytest.approx(0.320815, abs=1e-6)


def test_the_general_form_adds_three_times_each_best_error():
    bound = pabi.joint_training_bound(
        **SAMPLE, noise_rate=0.1, best_target_error=0.02, best_joint_error=0.11
    )
    assert bound == pytest.approx(0.320815 + 0.39, abs=1e-6)


def test_the_lower_bound_never_claims_an_impossible_error():
    bounds = [pabi.error_lower_bound(1001, n_samples) for n_samples in range(1, 500)]
    assert max(bounds) == 1 / 8
    assert bounds == sorted(bounds, reverse=True)


def test_the_deviation_is_least_when_every_row_weighs_the_same():
    alphas = np.linspace(0, 1, 21)
    deviations = [pabi.weighted_error_deviation(**SAMPLE, alpha=alpha) for alpha in alphas]
    assert alphas[np.argmin(deviations)] == pytest.approx(SAMPLE["target_share"])


@pytest.mark.parametrize(
    "bad",
    [
        {"target_share": 0},
        {"target_share": 1},
        {"delta": 0},
        {"n_samples": 5},
        {"vc_dimension": 0},
        {"noise_rate": 1.2},
        {"best_target_error": -1},
        {"best_joint_error": 3},
    ],
)
def test_arguments_outside_the_theorem_are_errors(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        pabi.joint_training_bound(**SAMPLE | {"noise_rate": 0.1} | bad)


def test_the_bias_bound_holds_for_every_concept_and_is_attained():
    rng, slack = np.random.default_rng(0), []
    labelings = np.array(list(itertools.product([0, 1], repeat=5)))
    for _ in range(100):
        concepts, alpha = rng.permutation(labelings)[:8], rng.random()
        inputs, rules = rng.dirichlet(np.ones(5), size=2), rng.choice(labelings, size=2)
        source, target = ((concepts != rule) @ p for rule, p in zip(rules, inputs, strict=True))
        best = np.argmin(source + target)
        gaps = np.abs((concepts != concepts[best]) @ (inputs[0] - inputs[1]))
        biases = np.abs(alpha * target + (1 - alpha) * source - target)
        for gap, bias in zip(gaps, biases, strict=True):
            bound = pabi.weighted_error_bias(
                best_joint_error=(source + target)[best], disagreement_gap=gap, alpha=alpha
            )
            slack.append((bound - bias, gap, (source + target)[best]))
    assert min(slack)[0] > -1e-12
    assert any(room < 1e-12 and gap > 0.05 and joint > 0.05 for room, gap, joint in slack)


@pytest.mark.parametrize("bad", [{"alpha": 2}, {"disagreement_gap": -0.1}, {"best_joint_error": 3}])
def test_the_bias_bound_refuses_impossible_rates(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        pabi.weighted_error_bias(**{"best_joint_error": 0.1, "disagreement_gap": 0.1} | bad)
