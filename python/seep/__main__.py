"""`python -m seep` is the `seep` command."""

import os
import signal
import sys

from seep.program import SeepError, find_program


def main() -> None:
    # Python ignores these two, and the traced command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(find_program(), ["seep", *sys.argv[1:]])
    except (SeepError, OSError) as error:
        print(f"seep: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
