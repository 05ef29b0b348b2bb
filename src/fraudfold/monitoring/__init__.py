"""Whether a deployed model still works, before its labels have matured."""
