"""Point-in-time features, and the screening of the file's own columns."""
