"""HTTP/1.1, with a thread for each connection. http.server is several times slower, to start and to answer."""

from __future__ import annotations

import _socket  # socket's own imports would add a fifth to the start
import os
import select
import sys
import threading
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import BinaryIO

    # The status, the header lines, and the body: whole, or in parts.
    Answer = tuple[int, str, bytes | Iterable[bytes]]

MAX_CONNECTIONS = 4096
MAX_HEAD = 1 << 20
TEXT = "Content-Type: text/plain; charset=utf-8\r\n"
REASONS = {200: "OK", 400: "Bad Request", 413: "Content Too Large", 500: "Internal Server Error"}


class Message:
    """A request, read whole. Its text is Latin-1, and its headers' names are in lower case."""

    __slots__ = ("body", "headers", "method", "path", "query", "version")

    def __init__(self, line: str, headers: dict[str, str]) -> None:
        self.method, target, self.version = line.split(" ")
        self.path, _, self.query = target.partition("?")
        self.headers, self.body = headers, b""


class TooLargeError(Exception):
    """A body is over the limit."""


def serve(port: int, limit: int, answer: Callable[[Message], Answer], signals: int) -> None:
    """Runs until the process ends, and so do its threads. A byte on the pipe signals wakes it to run a signal's handler."""
    listener = _socket.socket()
    listener.settimeout(None)  # the handler's module may have set a default
    listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
    listener.bind((b"127.0.0.1", port))
    listener.listen(MAX_CONNECTIONS)
    room = threading.Semaphore(MAX_CONNECTIONS)

    def attend(peer: _socket.socket) -> None:
        try:
            peer.settimeout(None)
            peer.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            with open(peer.fileno(), "rb", buffering=16384, closefd=False) as reader:
                while exchange(peer, reader, limit, answer):
                    pass
        except (OSError, EOFError):
            pass  # the client has left
        finally:
            peer.close()
            room.release()

    while room.acquire():
        try:
            while signals in select.select([listener.fileno(), signals], [], [])[0]:
                os.read(signals, 64)
            descriptor, _ = listener._accept()  # type: ignore[attr-defined]
            threading.Thread(target=attend, args=(_socket.socket(fileno=descriptor),), daemon=True).start()
        except (OSError, RuntimeError) as error:  # out of files or threads, until some calls end
            print(f"A connection cannot be taken: {error}", file=sys.stderr)
            room.release()
            time.sleep(0.1)


def exchange(peer: _socket.socket, reader: BinaryIO, limit: int, answer: Callable[[Message], Answer]) -> bool:
    """Answers one request, and returns whether another may follow. An idle connection then holds neither body."""
    try:
        message = Message(read_line(reader) or read_line(reader), read_headers(reader))
        if "expect" in message.headers:
            peer.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        message.body = read_body(reader, message.headers, limit)
    except ValueError:
        refuse(peer, 400, "The request is not valid HTTP/1.1.\n")
        return False
    except TooLargeError:
        refuse(peer, 413, f"The body is over {limit} bytes: send less, or raise FUNC_MEMFILE_MAX.\n")
        return False
    status, headers, body = answer(message)
    keep = message.version == "HTTP/1.1" and "close" not in message.headers.get("connection", "").lower()
    write(peer, (status, headers if keep else headers + "Connection: close\r\n", body), head_only=message.method == "HEAD")
    return keep


def read_line(reader: BinaryIO) -> str:
    line = reader.readline(MAX_HEAD)
    if line[-1:] != b"\n":
        raise ValueError if len(line) == MAX_HEAD else EOFError
    return line.decode("latin-1").rstrip("\r\n")


def read_headers(reader: BinaryIO) -> dict[str, str]:
    headers: dict[str, str] = {}
    room = MAX_HEAD
    while line := read_line(reader):
        name, value = line.split(":", 1)
        name, value, room = name.lower(), value.strip(" \t"), room - len(line)
        if room < 0:
            raise ValueError
        headers[name] = headers[name] + ("; " if name == "cookie" else ", ") + value if name in headers else value
    return headers


def read_body(reader: BinaryIO, headers: dict[str, str], limit: int) -> bytes:
    if "transfer-encoding" not in headers:
        return read_exactly(reader, int(headers["content-length"]), limit) if "content-length" in headers else b""
    if headers.pop("transfer-encoding").lower() != "chunked":
        raise ValueError
    body = bytearray()
    while size := int(read_line(reader).partition(";")[0], 16):
        body += read_exactly(reader, size, limit - len(body))
        if read_line(reader):
            raise ValueError
    read_headers(reader)  # the trailers
    headers["content-length"] = str(len(body))
    return bytes(body)


def read_exactly(reader: BinaryIO, size: int, limit: int) -> bytes:
    if not 0 <= size <= limit:
        raise ValueError if size < 0 else TooLargeError
    if len(data := reader.read(size)) < size:
        raise EOFError
    return data


def write(peer: _socket.socket, answer: Answer, *, head_only: bool) -> None:
    status, headers, body = answer
    head = f"HTTP/1.1 {status} {REASONS.get(status, '')}\r\n{headers}"
    if status in (204, 304):
        peer.sendall(f"{head}\r\n".encode())
    elif isinstance(body, bytes):
        peer.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + (b"" if head_only else body))
    else:
        peer.sendall(f"{head}Transfer-Encoding: chunked\r\n\r\n".encode())
        if not head_only:
            for part in filter(None, body):
                peer.sendall(b"%x\r\n%b\r\n" % (len(part), part))
            peer.sendall(b"0\r\n\r\n")


def refuse(peer: _socket.socket, status: int, text: str) -> None:
    write(peer, (status, TEXT + "Connection: close\r\n", text.encode()), head_only=False)
    # Closing with input unread would reset the connection, and lose the answer.
    peer.shutdown(_socket.SHUT_WR)
    peer.settimeout(2)
    until = time.monotonic() + 10
    while peer.recv(1 << 16) and time.monotonic() < until:
        pass
