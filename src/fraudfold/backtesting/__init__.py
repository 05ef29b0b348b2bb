"""Replay history: cut the folds, fit the candidates, assess them, and fit the final model."""
