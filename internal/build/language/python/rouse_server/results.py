"""Turns what a handler returns into an answer."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from rouse_server.wire import Answer

HTML = "Content-Type: text/html; charset=UTF-8\r\n"
JSON = "Content-Type: application/json\r\n"
# These are the server's to write.
FRAMING = frozenset(["content-length", "transfer-encoding", "connection"])
NAME_CHARACTERS = frozenset("!#$%&'*+-.^_`|~0123456789abcdefghijklmnopqrstuvwxyz")


class Response:
    """The status and headers of a call. A header's value may be a list, for several lines."""

    __slots__ = ("headers", "status")

    def __init__(self) -> None:
        self.status = 200
        self.headers: dict[str, object] = {}

    def set_header(self, name: str, value: object) -> None:
        self.headers[name] = value


def answer(result: Any, response: Response, *, join_lists: bool) -> Answer:
    from_bottle = isinstance(result, getattr(sys.modules.get("bottle"), "HTTPResponse", ()))
    # This comes first, as a generator sets its status and headers on the way to its first part.
    kind, body = encode(result.body if from_bottle else result, join_lists=join_lists)
    status, headers = response.status, list(response.headers.items())
    if from_bottle:
        # Bottle gives its values as WSGI does, and a default type where none was set.
        kept = [(name, value) for name, value in result.headerlist if name in result.headers or name == "Set-Cookie"]
        headers += [(name, value.encode("latin-1").decode(errors="replace")) for name, value in kept]
        status = result.status_code
    if not isinstance(status, int) or not 200 <= status <= 599:
        raise ValueError(f"the status must be a number from 200 to 599, not {status!r}")
    return int(status), header_lines(headers, kind) if headers else kind, body


def encode(result: Any, *, join_lists: bool) -> tuple[str, bytes | Iterable[bytes]]:
    if isinstance(result, (str, bytes, bytearray)):
        return HTML, as_bytes(result)
    if result is None:
        return HTML, b""
    if join_lists and isinstance(result, (list, tuple)) and all(isinstance(part, (str, bytes)) for part in result):
        return HTML, b"".join(map(as_bytes, result))
    if hasattr(result, "read") or hasattr(result, "__next__"):
        rest = parts(result)
        return HTML, stream(next(rest, b""), rest)
    import json

    return JSON, json.dumps(result).encode()


def as_bytes(part: str | bytes | bytearray) -> bytes:
    return part.encode() if isinstance(part, str) else b"" + part


def parts(source: Any) -> Iterator[bytes]:
    try:
        yield from map(as_bytes, iter(lambda: source.read(1 << 16) or None, None) if hasattr(source, "read") else source)
    finally:
        if hasattr(source, "close"):
            source.close()


def stream(first: bytes, rest: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield first
        yield from rest
    except (Exception, SystemExit) as error:
        # The status has gone out, so only a broken connection can tell the client.
        log(error)
        raise ConnectionAbortedError from None


def header_lines(headers: list[tuple[str, object]], kind: str) -> str:
    lines = ""
    for name, values in headers:
        if name.lower() == "content-type":
            kind = ""
        for value in map(str, values if isinstance(values, list) else [values]):
            if not name or not NAME_CHARACTERS.issuperset(name.lower()) or any(bad in value for bad in "\r\n\0"):
                raise ValueError(f"the header {name!r}: {value!r} has a character that HTTP does not allow")
            if name.lower() not in FRAMING:
                lines += f"{name}: {value}\r\n"
    return lines + kind


def log(error: BaseException) -> None:
    # The hook needs no import, which a file of the user's could stand in for.
    sys.__excepthook__(type(error), error, error.__traceback__)
