from math import log, sqrt

import pytest

from easyadapt.bounds import adaptation_bound, domain_gap_bound, generalization_bound

SAMPLE = {"empirical_error": 0.1, "complexity": 0.02, "n_samples": 2500, "lipschitz": 3}
GAP = {
    "hypothesis_distance": 0.01,
    "mean_source_norm": 2,
    "divergence": 0.4,
    "eta_source": 0.03,
    "nu_source": 0.05,
    "nu_target": 0.07,
    "lipschitz": 3,
}
BOTH = GAP | {
    "source_error": 0.1,
    "target_error": 0.2,
    "source_complexity": 0.01,
    "target_complexity": 0.04,
    "n_source": 10_000,
    "n_target": 2500,
}


def test_theorem_4_1_term_by_term():
    confidence = (2 + 3 * sqrt(log(20) / 2)) / 50
    assert generalization_bound(**SAMPLE, delta=0.1).terms == pytest.approx(
        {"empirical_error": 0.1, "complexity": 0.12, "confidence": confidence}
    )


def test_theorem_4_2_term_by_term():
    assert list(domain_gap_bound(**GAP).terms.values()) == pytest.approx(
        [0.06, 0.2, 0.03, 0.05, 0.07]
    )


def test_theorem_4_3_is_the_printed_formula_with_delta_split_in_two():
    expected = (
        (0.1 + 0.2) / 2
        + 3 * (0.01 + 0.04)
        + (1 / 100 + 1 / 50) / 2 * (2 + 3 * sqrt(log(4 / 0.05) / 2))
        + 3 * 0.01 * 2 / 2
        + 0.4 / 4
        + (0.03 + 0.05 + 0.07) / 2
    )
    bound = adaptation_bound(**BOTH)
    assert bound.value == pytest.approx(expected)
    assert (bound.terms["source_error"], bound.terms["target_complexity"]) == (0.05, 0.12)


def test_printing_shows_terms_assumptions_and_vacuity():
    useful, vacuous = adaptation_bound(**BOTH), adaptation_bound(**BOTH | {"n_target": 9})
    assert all(name in str(useful) for name in useful.terms)
    assert "Assumptions, not measured: divergence=0.4, eta_source=0.03" in str(useful)
    assert (useful.vacuous, "vacuous" in str(useful)) == (False, False)
    assert (vacuous.vacuous, "vacuous" in str(vacuous)) == (True, True)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [(generalization_bound, SAMPLE), (domain_gap_bound, GAP), (adaptation_bound, BOTH)],
)
@pytest.mark.parametrize("bad", [-1, float("nan"), "1"])
def test_every_bad_argument_is_named(function, arguments, bad):
    for name in arguments:
        with pytest.raises(ValueError, match=f"^{name} must"):
            function(**arguments | {name: bad})


@pytest.mark.parametrize("delta", [0, 1, 1.5, -0.1])
def test_delta_lies_strictly_between_0_and_1(delta):
    with pytest.raises(ValueError, match="delta"):
        generalization_bound(**SAMPLE, delta=delta)
    with pytest.raises(ValueError, match="delta"):
        adaptation_bound(**BOTH, delta=delta)


def test_an_error_above_1_is_refused():
    with pytest.raises(ValueError, match=r"target_error .* <= 1"):
        adaptation_bound(**BOTH | {"target_error": 1.2})
