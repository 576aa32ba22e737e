import os

print("started", flush=True)
failed = set()


def handler(event, context):
    if event["data"] == b"crash":
        os._exit(1)
    if event["data"] == b"fail once" and event["event-id"] not in failed:
        failed.add(event["event-id"])
        raise ValueError("told to fail")
    return "Hello!"


foo = handler
