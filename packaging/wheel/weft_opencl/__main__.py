"""The `weft` on the path. It becomes the real one, which must stay beside its library."""

import os
import signal
import sys

from weft_opencl import LIBRARY


def main() -> None:
    # Python ignores these, and the next program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = str(LIBRARY.parent.parent / "bin/weft")
    try:
        os.execv(program, [program, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"weft: cannot run {program}: {error.strerror}")


if __name__ == "__main__":
    main()
