"""Cells as times, numbers and ids."""
