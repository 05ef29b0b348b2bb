"""Where tasks run in parallel: threads, or a Dask cluster."""
