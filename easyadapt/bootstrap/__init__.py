"""Learn from weak labels: partial, noisy, coarse, or known only through constraints."""

from easyadapt.bootstrap._classifier import CWBPPClassifier
from easyadapt.bootstrap._label_priors import coarse_prior, noisy_prior, partial_prior
from easyadapt.bootstrap._learner import log_posterior as log_posterior
from easyadapt.bootstrap._sequences import decode_bio, detection_prior, kgram_prior

__all__ = [
    "CWBPPClassifier",
    "coarse_prior",
    "decode_bio",
    "detection_prior",
    "kgram_prior",
    "noisy_prior",
    "partial_prior",
]
