"""One event loop for all calls of an async handler, so that they can share clients and locks."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Coroutine

LOOP = asyncio.new_event_loop()


def run() -> None:
    while True:
        try:
            LOOP.run_forever()
        except (SystemExit, KeyboardInterrupt):
            continue  # the task that raised it has failed, and the others go on


def wait(coroutine: Coroutine[object, object, object]) -> object:
    return asyncio.run_coroutine_threadsafe(coroutine, LOOP).result()


threading.Thread(target=run, daemon=True).start()
