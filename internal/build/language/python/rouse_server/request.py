"""A request with the commonly used members of Bottle's. Each is worked out when it is read."""

from __future__ import annotations

import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rouse_server.forms import Fields, Upload
    from rouse_server.wire import Message


class Headers(dict[str, str]):
    """Looks names up in any case."""

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(name.title())

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).title())

    def get(self, name: str, default: object = None) -> object:  # type: ignore[override]
        return super().get(name.title(), default)


class Request:
    _form: tuple[Fields[str], Fields[Upload]] | None = None

    def __init__(self, message: Message) -> None:
        self._message, self.method = message, message.method

    def __repr__(self) -> str:
        return f"<Request: {self.method} {self.url}>"

    @property
    def url(self) -> str:
        message = self._message
        origin = f"{message.headers.get('x-forwarded-proto', 'http')}://{message.headers.get('host', '')}"
        return origin + message.path + (message.query and "?" + message.query)

    @property
    def path(self) -> str:
        from urllib.parse import unquote

        return unquote(self._message.path.encode("latin-1"))

    @property
    def query_string(self) -> str:
        return self._message.query

    @property
    def query(self) -> Fields[str]:
        from rouse_server import forms

        return forms.parse_query(self._message.query.encode("latin-1"))

    @property
    def headers(self) -> Headers:
        return Headers({name.title(): value for name, value in self._message.headers.items()})

    def get_header(self, name: str, default: object = None) -> object:
        return self._message.headers.get(name.lower(), default)

    @property
    def content_type(self) -> str:
        return self._message.headers.get("content-type", "").lower()

    @property
    def content_length(self) -> int:
        return len(self._message.body)

    @property
    def remote_addr(self) -> str:
        return self._message.headers.get("x-forwarded-for", "127.0.0.1").partition(",")[0].strip()

    @property
    def cookies(self) -> dict[str, str]:
        pairs = (pair.strip().partition("=") for pair in self._message.headers.get("cookie", "").split(";"))
        return {name: value.strip('"') for name, _, value in pairs if name}

    def get_cookie(self, name: str, default: object = None) -> object:
        return self.cookies.get(name, default)

    @property
    def body(self) -> io.BytesIO:
        return io.BytesIO(self._message.body)

    @property
    def json(self) -> object:
        import json

        return json.loads(self._message.body or "null") if self.content_type.startswith("application/json") else None

    @property
    def forms(self) -> Fields[str]:
        return self._parsed()[0]

    @property
    def files(self) -> Fields[Upload]:
        return self._parsed()[1]

    @property
    def params(self) -> Fields[str]:
        from rouse_server import forms

        return forms.Fields(self.query.allitems() + self.forms.allitems())

    def _parsed(self) -> tuple[Fields[str], Fields[Upload]]:
        from rouse_server import forms

        self._form = self._form or forms.parse_body(self._message.headers.get("content-type", ""), self._message.body)
        return self._form

    @property
    def environ(self) -> dict[str, object]:
        """The request as WSGI gives it."""
        from urllib.parse import unquote

        message = self._message
        environ: dict[str, object] = {
            "REQUEST_METHOD": message.method,
            "SCRIPT_NAME": "",
            "PATH_INFO": unquote(message.path, "latin-1"),
            "QUERY_STRING": message.query,
            "SERVER_NAME": "127.0.0.1",
            "SERVER_PORT": os.environ["PORT"],
            "SERVER_PROTOCOL": message.version,
            "REMOTE_ADDR": "127.0.0.1",
            "wsgi.version": (1, 0),
            "wsgi.url_scheme": "http",
            "wsgi.input": self.body,
            "wsgi.errors": sys.stderr,
            "wsgi.multithread": True,
            "wsgi.multiprocess": False,
            "wsgi.run_once": False,
        }
        for name, value in message.headers.items():
            if "_" not in name:  # or it could pass for the header with a hyphen
                prefix = "" if name in ("content-type", "content-length") else "HTTP_"
                environ[prefix + name.upper().replace("-", "_")] = value
        return environ
