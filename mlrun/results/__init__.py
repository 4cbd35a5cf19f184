"""What `learn` finds, as typed values, and the files that hold them."""

from mlrun.results.files import FORMAT, NAME, plain, read, read_json, write, write_json

__all__ = ["FORMAT", "NAME", "plain", "read", "read_json", "write", "write_json"]
