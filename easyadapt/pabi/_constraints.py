"""PABI of constraints on the output. Counts are kept as logarithms, so nothing overflows."""

import math

from scipy.special import betaln

from easyadapt.pabi._forms import check_count, check_rate, entropy, log_n_tags, reduction_score


def bio_constraint(length: int, n_types: int) -> float:
    """Score the rule that ``I-X`` follows ``B-X`` or ``I-X``: S² = 1 − ln aₙ / (n ln(2T + 1)).

    aₙ counts the valid tag sequences: a₀ = 1, a₁ = T + 1 and aₙ = (T + 2)aₙ₋₁ − aₙ₋₂. This
    corrects the sum printed in appendix A.6.

    Parameters
    ----------
    length : int
        Number of tokens in a sentence, n.
    n_types : int
        Number of entity types, T.

    Returns
    -------
    score : float
        S, in [0, 1].

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.bio_constraint(19, n_types=1), 4)
    0.3734
    """
    check_count("length", length)
    check_count("n_types", n_types)
    return reduction_score(_log_bio_count(int(length), int(n_types)), length * log_n_tags(n_types))


def _log_bio_count(length: int, n_types: int) -> float:
    """ln aₙ, from aₙ = (rⁿ⁺¹ + r⁻ⁿ)/(r + 1) with r the larger root of r² = (T + 2)r − 1."""
    root = (n_types + 2 + math.sqrt(n_types * (n_types + 4))) / 2
    return (length + 1) * math.log(root) + math.log1p(root ** -(2 * length + 1)) - math.log1p(root)


def assignment_constraint(n_agents: int, n_tasks: int) -> float:
    """Score the rule that no two agents share a task: S² = 1 − ln(d′!/(d′ − d)!) / (d ln d′).

    Appendix A.6 prints a binomial coefficient, which leaves out who takes which task.

    Parameters
    ----------
    n_agents : int
        Number of agents, d.
    n_tasks : int
        Number of tasks, d′; at least 2 and at least ``n_agents``.

    Returns
    -------
    score : float
        S, in [0, 1].

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.assignment_constraint(3, 5), 4)
    0.3899
    """
    check_count("n_agents", n_agents)
    check_count("n_tasks", n_tasks, 2)
    if n_agents > n_tasks:
        raise ValueError(
            f"n_agents={n_agents} cannot each have one of n_tasks={n_tasks}. Pass the smaller "
            "side as n_agents."
        )
    if n_agents == 1:
        return 0.0
    # A difference of two log-factorials would lose its digits when there are many tasks.
    log_count = math.lgamma(n_agents) - float(betaln(n_agents, n_tasks - n_agents + 1))
    return reduction_score(log_count, n_agents * math.log(n_tasks))


def ranking_constraint(n_items: int) -> float:
    """Score transitivity of pairwise orders: S² = 1 − ln t! / (t(t − 1)/2 · ln 2) (appendix A.6).

    Parameters
    ----------
    n_items : int
        Number of items to rank, t; at least 2.

    Returns
    -------
    score : float
        S, in [0, 1].

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.ranking_constraint(4), 4)
    0.4856
    """
    check_count("n_items", n_items, 2)
    return reduction_score(math.lgamma(int(n_items) + 1), math.comb(n_items, 2) * math.log(2))


def cross_sentence_constraint(
    probability: float, n_labels: int, n_slots: int, n_groups: int
) -> float:
    """Score a soft rule that tokens of one group share their label (appendix A.6).

    S² = 1 − [h(p) + pK ln L + (1 − p) ln(Lᴺ − Lᴷ)] / (N ln L). The paper's shortcut S = √p holds
    only when K is far smaller than N.

    Parameters
    ----------
    probability : float
        Probability that the rule holds, p; :func:`kgram_uniqueness` estimates it.
    n_labels : int
        Number of labels, L.
    n_slots : int
        Number of tokens to label, N.
    n_groups : int
        Number of groups that they fall into, K; at most ``n_slots``.

    Returns
    -------
    score : float
        S, in [0, 1].

    Examples
    --------
    >>> from easyadapt import pabi
    >>> round(pabi.cross_sentence_constraint(0.9, n_labels=2, n_slots=8, n_groups=2), 4)
    0.7853
    """
    check_rate("probability", probability)
    check_count("n_labels", n_labels, 2)
    check_count("n_slots", n_slots)
    check_count("n_groups", n_groups)
    if n_groups > n_slots:
        raise ValueError(f"n_groups={n_groups} must not exceed n_slots={n_slots}.")
    if n_groups == n_slots:
        if probability < 1:
            raise ValueError(
                "With one slot in each group the rule always holds, so probability must be 1; "
                f"got {probability!r}. Use fewer groups than slots."
            )
        return 0.0
    p = float(probability)
    log_all, log_obeying = n_slots * math.log(n_labels), n_groups * math.log(n_labels)
    log_breaking = log_all + math.log1p(-math.exp(log_obeying - log_all))
    return reduction_score(entropy([p, 1 - p]) + p * log_obeying + (1 - p) * log_breaking, log_all)
