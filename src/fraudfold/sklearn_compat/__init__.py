"""Splitters and a scorer for scikit-learn's own searches."""
