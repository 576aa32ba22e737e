"""Turns a request into a call of the handler."""

from __future__ import annotations

import os
import sys
import threading
import time
from types import CoroutineType, FunctionType

from rouse_server import metrics, results, wire
from rouse_server.extensions import Extensions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

VARIADIC = 0x04  # inspect.CO_VARARGS
ASYNC = 0x80  # inspect.CO_COROUTINE


class Function:
    def __init__(self, handler: Callable[..., object], *, kubeless: bool, limit: int, slots: int) -> None:
        self.handler, self.kubeless, self.limit = handler, kubeless, limit
        self.slots = threading.Semaphore(slots) if slots < wire.MAX_CONNECTIONS else None
        fixed = isinstance(handler, FunctionType) and not handler.__code__.co_flags & VARIADIC
        self.arguments = handler.__code__.co_argcount if fixed else 2
        if isinstance(handler, FunctionType) and handler.__code__.co_flags & ASYNC:
            __import__("rouse_server.loop")  # while this is the main thread
        self.metrics = metrics.Metrics()
        self.context = {
            "function-name": os.environ["FUNC_HANDLER"],
            "timeout": float(os.environ["FUNC_TIMEOUT"]),
            "runtime": os.environ["FUNC_RUNTIME"],
            "memory-limit": os.environ["FUNC_MEMORY_LIMIT"],
        }

    def answer(self, message: wire.Message) -> wire.Answer:
        if message.path == "/healthz" and message.method == "GET":
            return 200, wire.TEXT, b"OK"
        if message.path == "/metrics" and message.method == "GET":
            return 200, metrics.CONTENT_TYPE, self.metrics.text()
        began, failed = time.monotonic(), True
        try:
            if self.slots:
                with self.slots:
                    answer = self.call(message)
            else:
                answer = self.call(message)
            failed = False
        except NotJSONError as error:
            answer = 500, wire.TEXT, f"The body is not valid JSON: {error}\n".encode()
        except BaseException as error:
            results.log(error)
            answer = 500, wire.TEXT, b"Internal Server Error"
        self.metrics.count(message.method, time.monotonic() - began, failed=failed)
        return answer

    def call(self, message: wire.Message) -> wire.Answer:
        header, extensions = message.headers.get, Extensions(message, bottle_limit=self.limit if self.kubeless else 0)
        event = {
            "data": self.data(message),
            "event-id": header("event-id"),
            "event-type": header("event-type"),
            "event-time": header("event-time"),
            "event-namespace": header("event-namespace"),
            "extensions": extensions,
        }
        if self.kubeless:
            extensions.bind_bottle()
        try:
            result = self.handler(*(event, self.context.copy())[: self.arguments])
            if isinstance(result, CoroutineType):
                from rouse_server import loop

                result = loop.wait(result)
        except getattr(sys.modules.get("bottle"), "HTTPResponse", ()) as raised:
            result = raised
        return results.answer(result, extensions.response, join_lists=self.kubeless)

    def data(self, message: wire.Message) -> object:
        kind = message.headers.get("content-type", "")
        # Handlers written for Kubeless expect bytes when the type has a charset.
        if (kind if self.kubeless else kind.partition(";")[0].strip().lower()) != "application/json":
            return message.body
        if not message.body:
            return None
        import json

        try:
            return json.loads(message.body)
        except ValueError as error:
            raise NotJSONError(error) from None


class NotJSONError(Exception):
    """A body is not what its type says."""
