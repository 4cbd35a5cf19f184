"""The `hpcsim` command, also as `python -m hpcsim`."""

import atexit
import gc
import os
import sys


def main() -> None:
    atexit.register(gc.freeze)  # Python's last collection would take tenths of a second.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # Its idle threads would spin beside the kernels.
    try:
        from hpcsim.cli.app import app  # in here, so that Ctrl-C is clean while it loads

        app(prog_name="hpcsim")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
