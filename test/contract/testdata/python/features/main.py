"""Each path names the function that answers it."""

import io
import sys


def handler(event, context):
    return globals()[event["extensions"]["request"].path[1:]](event, event["extensions"]["request"])


def data(event, request):
    return repr(event["data"])


def evaluate(event, request):
    return eval(event["data"], {"io": io, "sys": sys, "request": request})


def header(event, request):
    event["extensions"]["response"].headers["X-Note"] = event["data"].decode().split(",")
    event["extensions"]["response"].set_header("Content-Type", "text/csv")


def upload(event, request):
    file = request.files.get("file")
    file.save(request.query.get("folder"), overwrite=True)
    return request.forms.get("note") + " " + file.filename


def returned(event, request):
    import bottle

    response = bottle.HTTPResponse({"made": True}, status=201, headers={"X-Made": "yes"})
    response.set_cookie("a", "1")
    return response


def raised(event, request):
    import bottle

    bottle.abort(403, "not you")


def counted(event, request):
    import cherrypy
    import prometheus_client

    prometheus_client.Counter("own", "The handler's.").inc()
    return cherrypy.__name__
