import installed_greeting


def handler(event, context):
    return installed_greeting.TEXT
