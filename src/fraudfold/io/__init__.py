"""Files and frames to a raw table of cells, and tables back to files."""
