"""Generalisation bounds of EA and EA++, and the distance between two domains."""

from easyadapt.bounds._distance import proxy_a_distance

__all__ = ["proxy_a_distance"]
