"""From predictions to a decision: metrics, selection, threshold, uncertainty and diagnostics."""
