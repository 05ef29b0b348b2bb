"""Candidates and how they are fitted: search, encoding, imbalance and the model libraries."""
