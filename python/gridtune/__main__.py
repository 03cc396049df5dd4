"""`python -m gridtune` is the executable that pip installed, whether or not that is on PATH."""

import importlib.metadata
import os
import signal
import sys


def main() -> None:
    try:
        files = importlib.metadata.files("gridtune") or []
    except importlib.metadata.PackageNotFoundError:
        files = []
    executables = [file.locate() for file in files if file.name == "gridtune"]
    if not executables:
        sys.exit("gridtune: pip did not install this package, so it has no executable")
    # Python ignores these, which the program that gridtune runs would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.normpath(str(executables[0])), ["gridtune", *sys.argv[1:]])


if __name__ == "__main__":
    main()
