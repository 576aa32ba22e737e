import os
import time


def handler(event, context):
    data, extensions = event["data"], event["extensions"]
    if isinstance(data, dict):
        return "json:" + data["name"]
    if data == b"event":
        return "|".join(event[key] or "" for key in ("event-id", "event-type", "event-time", "event-namespace"))
    if data == b"context":
        return "|".join(str(context[key]) for key in ("function-name", "timeout", "runtime", "memory-limit"))
    if data == b"env":
        return os.environ["GREETING"]
    if data == b"request":
        request = extensions["request"]
        return "|".join([request.method, request.path, request.query.q, request.get_header("X-Note")])
    if data == b"status":
        extensions["response"].status = 201
        extensions["response"].headers["X-Made"] = "yes"
        return "made"
    if data == b"throw":
        raise RuntimeError("thrown on purpose")
    if data == b"wait":
        print("waiting")
        while not os.path.exists(os.environ["GATE"]):
            time.sleep(0.01)
        return "released"
    if data and data.startswith(b"header:"):
        extensions["response"].headers["X-Made"] = data[7:].decode()
        return "set"
    return b"text:" + (data or b"")
