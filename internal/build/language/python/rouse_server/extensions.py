"""The event's extensions."""

from __future__ import annotations

import sys

from rouse_server.request import Request
from rouse_server.results import Response

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rouse_server.wire import Message


class Extensions(dict[str, object]):
    """Holds request and response. With a bottle_limit, the request becomes Bottle's when it is first looked up."""

    __slots__ = ("bottle_limit", "response")

    def __init__(self, message: Message, *, bottle_limit: int) -> None:
        self.bottle_limit, self.response = bottle_limit, Response()
        self["request"] = Request(message)

    def __missing__(self, key: str) -> object:
        # Not an item, as handlers written for Kubeless delete the request and then serialise the event.
        if key == "response":
            return self.response
        raise KeyError(key)

    def __getitem__(self, key: str) -> object:
        value = super().__getitem__(key)
        if self.bottle_limit and isinstance(value, Request):
            try:
                import bottle  # type: ignore[import-not-found]
            except ImportError:
                return value  # the build has warned
            bottle.BaseRequest.MEMFILE_MAX = self.bottle_limit
            value = self[key] = bottle.BaseRequest({**value.environ, "PATH_INFO": value.path})  # decoded, as its own server leaves it
        return value

    def bind_bottle(self) -> None:
        """Gives this thread Bottle's global request and response, which redirect and static_file read, if Bottle is loaded."""
        bottle = sys.modules.get("bottle")
        if bottle and hasattr(bottle, "response"):
            bottle.request.bind(self["request"].environ)  # type: ignore[attr-defined]
            bottle.response.bind()

    def get(self, key: str, default: object = None) -> object:
        return self[key] if key in self or key == "response" else default
