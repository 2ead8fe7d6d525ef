"""The tuned constants that all members share. A member's own are its constructor's defaults.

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
#: Where a model was trained for other class shares than it will meet.
OFFSET_SD_FOR_OTHER_SHARES = 2.0
#: Pseudo-labels that are held to the right class shares already put the threshold in place.
OFFSET_SD_AFTER_SELF_TRAINING = 0.1

# Search

#: A setting that trails after so many folds is not fitted in the others.
FOLDS_OF_A_RACE = 2
#: A gain in log-likelihood too small to follow further.
PLATEAU = 0.2

# Self-training

#: How much of the pool each round learns from, as a share of what the last one does.
#: Two classes take more rounds: they are cheap, and their labels keep improving.
ROUNDS, ROUNDS_WITH_MANY_CLASSES = (0.4, 0.65, 0.9, 1.0), (0.6, 1.0)
ROUNDS_AVERAGED = 2
#: The prior weight of the self-trained form: on text, where it nearly always helps, and else.
SELF_TRAINED_SHARE_ON_TEXT, SELF_TRAINED_SHARE = 0.97, 0.5

# The unlabelled rows' class shares

#: So many show those shares well enough. Tables use no more, and no source model is asked of more.
MOST_UNLABELED = 3000
#: The chance of calling a pool shifted that was drawn like the labelled rows.
POOL_FALSE_ALARM_RATE = 0.02
#: Without target labels: the share of the pool that may be off before it counts as shifted.
POOL_TOLERANCE = 0.08
#: With this many held-out rows for each class, their bias is half believed.
ROWS_PER_SHARE = 10

# Blend

#: A weight below this is not worth a fit on all rows.
SMALLEST_WEIGHT = 0.04
#: The prior standard deviation of the logarithm of a blend's sharpness.
SHARPNESS_SD = 0.3
#: Features keep their prior if they earn this share of it on the sources, which are many enough
#: to need little prior of their own.
ENOUGH_ON_SOURCES, PRIOR_SD_ON_SOURCES = 0.5, 3.0

# The first labels

ENOUGH_TO_TRUST_TARGET = 60


def trust_in_target(n_labels: int) -> float:
    """The prior weight of what the target's labels say, against what the sources alone do."""
    return min(n_labels / ENOUGH_TO_TRUST_TARGET, 1.0)


# Fine-tuning: the usual settings, which were not searched

FEWEST_TO_FINE_TUNE = 20
#: The network is kept from at most so many source rows, and target rows, which can then test it.
MOST_SPARED = 300
#: Few rows get more epochs, within these limits, until so many have been seen.
EPOCHS, ROWS_TO_FINE_TUNE = (2, 6), 4000
#: The rate is divided by the vectors' width: 1e-4 at 384. The target's turn halves both.
BATCH_SIZE, LEARNING_RATE = 32, 0.0384
#: The share of its prior weight that a network keeps if the sources do not carry over.
PRIOR_OF_A_MISLED_NETWORK = 0.15

# The shared learners of a table

N_SHARED_FOLDS = 4
#: Of the source rows, this share and at most so many are held out to weigh those learners.
HELD_OUT_SOURCE_SHARE, MOST_HELD_OUT_SOURCES = 0.3, 800
#: With fewer rows, the sources get no learner of their own.
FEWEST_SOURCE_ROWS = 60
