"""Times every command and the main Python functions. `python -m benchmarks.interfaces --help` says how."""
