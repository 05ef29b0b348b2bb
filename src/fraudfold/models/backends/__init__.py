"""One module for each model library. The catalogue finds them by itself."""
