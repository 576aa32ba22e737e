"""Serves a handler. The flag --kubeless asks for Bottle's request, and for Bottle's rules on JSON."""

import _signal  # type: ignore[import-not-found]  # signal's own imports would add a tenth to the start
import os
import sys

from rouse_server import calls, loading, wire


def restore_signals() -> None:
    """Lets SIGTERM end a forked child, even one that is busy outside Python."""
    _signal.set_wakeup_fd(-1)
    _signal.signal(_signal.SIGTERM, _signal.SIG_DFL)


def main() -> None:
    # Only the main thread runs a signal's handler, and it may sleep on when another thread takes the signal.
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    _signal.set_wakeup_fd(wakeup)
    _signal.signal(_signal.SIGTERM, lambda *_: os._exit(0))
    os.register_at_fork(after_in_child=restore_signals)
    if "MP_CONTEXT" in os.environ:
        print("MP_CONTEXT has no effect: calls run in threads of one process.", file=sys.stderr)
    limit = loading.setting("FUNC_MEMFILE_MAX", 100 << 20)
    slots = loading.setting("CHERRYPY_NUMTHREADS", wire.MAX_CONNECTIONS)
    function = calls.Function(loading.load(), kubeless="--kubeless" in sys.argv, limit=limit, slots=slots)
    wire.serve(int(os.environ["PORT"]), limit, function.answer, signals)


# multiprocessing imports this file in each process that it spawns.
if __name__ == "__main__":
    main()
