"""The saved model: storing it, loading it, and scoring new transactions."""
