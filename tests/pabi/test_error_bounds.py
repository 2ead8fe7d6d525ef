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
