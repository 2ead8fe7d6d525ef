"""Why a model predicts what it does."""

from easyadapt.inspection._explain import explain

__all__ = ["explain"]
