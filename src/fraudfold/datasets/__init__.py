"""Simulated payments."""
