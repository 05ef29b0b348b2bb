"""The library's entry points. Their keywords mirror the command line's flags."""
