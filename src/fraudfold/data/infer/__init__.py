"""Guesses at each column's role and kind."""
