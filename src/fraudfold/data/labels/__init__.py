"""Labels and report times, from a column or from a file of their own."""
