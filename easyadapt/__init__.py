"""Semi-supervised domain adaptation for scikit-learn."""

from easyadapt._stacking import stack_domains

__all__ = ["stack_domains"]
__version__ = "0.1.0"
