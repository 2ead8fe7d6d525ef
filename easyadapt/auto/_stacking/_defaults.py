"""The tuned constants of the engine. A member's are its constructor's defaults.

Each was chosen in paired runs over the benchmark suite, on seeds that are not published.
"""

# Cross-validation

N_FOLDS = 5
#: Further folds are skipped once this many rows have been held out.
ENOUGH_HELD_OUT = 1500
#: Fewer labelled target rows than this cannot compare models, or give an interval.
FEWEST_TO_VALIDATE = 10
#: Held-out likelihood overstates the evidence, since the folds share their training rows.
LIKELIHOOD_POWER = 0.5

# Calibration: the prior standard deviation of the offsets, in log-odds

OFFSET_SD = 0.3
#: Where a model was trained for other class proportions than it will meet.
OFFSET_SD_FOR_LABEL_SHIFT = 2.0
#: Pseudo-labels that are held to the right class proportions already put the threshold in place.
OFFSET_SD_AFTER_SELF_TRAINING = 0.1

# Search

#: A candidate that trails after so many folds is not fitted in the others.
FOLDS_OF_A_RACE = 2
#: A gain in log-likelihood too small to follow further.
PLATEAU = 0.2

# Self-training

#: How many unlabelled rows each round learns from, as a fraction of the last round's.
#: Two classes take more rounds: they are cheap, and their labels keep improving.
ROUNDS, ROUNDS_WITH_MANY_CLASSES = (0.4, 0.65, 0.9, 1.0), (0.6, 1.0)
ROUNDS_AVERAGED = 2
#: The prior weight of the self-trained form: on text, where it nearly always helps, and else.
SELF_TRAINED_SHARE_ON_TEXT, SELF_TRAINED_SHARE = 0.97, 0.5

# The unlabelled rows' class proportions

#: So many show them well enough. Tables use no more, and a source model is given no more.
MOST_UNLABELED = 3000
#: The chance of finding label shift in unlabelled rows that were drawn like the labelled ones.
SHIFT_FALSE_ALARM_RATE = 0.02
#: Without target labels: the fraction of the rows that may be off before it counts as a shift.
SHIFT_TOLERANCE = 0.08
#: With this many held-out rows for each class, their bias is half believed.
ROWS_PER_CLASS = 10

# Blend

#: A weight below this is not worth a fit on all rows.
SMALLEST_WEIGHT = 0.04
#: The prior standard deviation of the logarithm of a blend's sharpness.
SHARPNESS_SD = 0.3

# The first labels

ENOUGH_TO_TRUST_TARGET = 60


def trust_in_target(n_labels: int) -> float:
    """The prior weight of what the target's labels say, against what the sources alone do."""
    return min(n_labels / ENOUGH_TO_TRUST_TARGET, 1.0)
