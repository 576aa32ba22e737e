package io.kubeless;

import java.io.File;
import java.net.URLDecoder;

public class Main {
    private int counted;

    public String handler(Event event, Context context) throws Exception {
        Event.Request request = event.Extensions.Request;
        switch (event.Data) {
            case "event":
                return String.join("|", event.EventID, event.EventType, event.EventTime, event.EventNamespace);
            case "context":
                return String.join("|", context.functionName, context.timeout, context.runtime, context.memoryLimit);
            case "env":
                return System.getenv("GREETING");
            case "request":
                String q = URLDecoder.decode(request.URI.getRawQuery().substring(2), "UTF-8");
                return String.join("|", request.Method, request.URI.getPath(), q, request.Headers.getFirst("X-Note"));
            case "status":
                event.Extensions.Response.Status = 201;
                event.Extensions.Response.Headers.set("X-Made", "yes");
                return "made";
            case "throw":
                throw new Exception("thrown on purpose");
            case "wait":
                System.out.println("waiting");
                while (!new File(System.getenv("GATE")).exists()) {
                    Thread.sleep(10);
                }
                return "released";

            // The rest is Java's own.
            case "null":
                return null;
            case "overflow":
                return handler(event, context);
            case "interrupt":
                Thread.currentThread().interrupt();
                return "interrupted";
            case "count":
                return String.valueOf(++counted);
            case "no content":
                event.Extensions.Response.Status = 204;
                return "dropped";
            default:
                if (event.Data.startsWith("header:")) {
                    event.Extensions.Response.Headers.set("X-Made", event.Data.substring(7));
                    return "set";
                }
                return "text:" + event.Data;
        }
    }
}
