"""Rebuild the tables and texts of the benchmark suite from their public originals."""
