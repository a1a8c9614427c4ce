"""`python -m nabe`: the `nabe` command, for when its folder is not on the path."""

import signal
import sys

from . import _core

if __name__ == "__main__":
    # Python's handler would only take effect once the command had finished.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_core.command(["nabe", *sys.argv[1:]]))
