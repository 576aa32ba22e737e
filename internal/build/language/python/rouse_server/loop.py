"""One event loop for all calls of an async handler, so that they can share clients and locks."""

from __future__ import annotations

import asyncio
import threading
import warnings
from collections.abc import Coroutine


def choose() -> asyncio.AbstractEventLoop:
    """On the main thread, this finds the loop to which the handler's module has tied its objects."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        try:
            found = asyncio.get_event_loop()
        except RuntimeError:
            return asyncio.new_event_loop()
    return asyncio.new_event_loop() if found.is_closed() or found.is_running() else found


LOOP = choose()


def run() -> None:
    while True:
        try:
            LOOP.run_forever()
        except (SystemExit, KeyboardInterrupt):
            continue  # the task that raised it has failed, and the others go on


def wait(coroutine: Coroutine[object, object, object]) -> object:
    return asyncio.run_coroutine_threadsafe(coroutine, LOOP).result()


threading.Thread(target=run, daemon=True).start()
