"""Candidates × folds → scores; then selection, threshold, uncertainty and findings, as plain values."""
