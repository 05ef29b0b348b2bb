"""The cluster bootstrap, and the intervals and verdicts that come from it."""
