"""Queries, forms and uploads."""

from __future__ import annotations

import io
import os
import re
from typing import TypeVar
from urllib.parse import parse_qsl

Value = TypeVar("Value")


class Fields(dict[str, Value]):
    """Has each name's last value. As an attribute, a missing name is the empty string."""

    def __init__(self, pairs: list[tuple[str, Value]]) -> None:
        super().__init__(pairs)
        self._pairs = pairs

    def __getattr__(self, name: str) -> Value | str:
        if name.startswith("_"):
            raise AttributeError(name)
        return self.get(name, "")

    def getall(self, name: str) -> list[Value]:
        return [value for key, value in self._pairs if key == name]

    def allitems(self) -> list[tuple[str, Value]]:
        return list(self._pairs)


class Upload:
    def __init__(self, raw_filename: str, content_type: str, content: bytes) -> None:
        self.raw_filename, self.content_type, self.file = raw_filename, content_type, io.BytesIO(content)
        # The client chose the name, so it is made one plain element of a path.
        self.filename = re.sub(r"[^\w.-]+", "-", re.split(r"[/\\]", raw_filename)[-1]).strip(".-")[:200] or "empty"

    def save(self, destination: str, overwrite: bool = False) -> None:
        if os.path.isdir(destination):
            destination = os.path.join(destination, self.filename)
        with open(destination, "wb" if overwrite else "xb") as file:
            file.write(self.file.getvalue())


def parse_query(text: bytes) -> Fields[str]:
    return Fields(parse_qsl(text.decode(errors="replace"), keep_blank_values=True))


def parse_body(content_type: str, body: bytes) -> tuple[Fields[str], Fields[Upload]]:
    if not content_type.lower().startswith("multipart/"):
        return parse_query(body), Fields([])
    from email import message_from_string

    boundary = message_from_string(f"Content-Type: {content_type}").get_boundary("")
    texts, uploads = [], []
    for part in (b"\r\n" + body).split(b"\r\n--" + boundary.encode("latin-1"))[1:-1]:
        lines, _, content = part.partition(b"\r\n\r\n")
        head = message_from_string(lines.lstrip().decode(errors="replace"))
        name = str(head.get_param("name", "", "content-disposition"))
        if filename := head.get_filename():
            uploads.append((name, Upload(filename, head.get_content_type(), content)))
        else:
            texts.append((name, content.decode(errors="replace")))
    return Fields(texts), Fields(uploads)
