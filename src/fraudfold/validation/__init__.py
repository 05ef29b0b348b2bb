"""Plan the label delay and the folds."""
