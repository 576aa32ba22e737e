package io.kubeless;

import com.sun.net.httpserver.Headers;
import java.net.URI;

/** One call. Its other types are nested, as handlers keep their own classes in this package. */
public class Event {
    /** The request's body. */
    public String Data;
    public String EventID;
    public String EventType;
    public String EventTime;
    public String EventNamespace;
    /** Transient, so that a handler that writes the event as JSON gets the five strings alone. */
    public final transient Extension Extensions = new Extension();

    public Event(String data, String id, String type, String time, String namespace) {
        Data = data;
        EventID = id;
        EventType = type;
        EventTime = time;
        EventNamespace = namespace;
    }

    /** The HTTP exchange behind an event. */
    public static final class Extension {
        public final Request Request = new Request();
        public final Response Response = new Response();
    }

    /** What the caller sent. */
    public static final class Request {
        public String Method;
        /** The path and query. */
        public URI URI;
        public Headers Headers;
        public byte[] Body;
    }

    /** What goes out with the handler's result. */
    public static final class Response {
        public int Status = 200;
        public final Headers Headers = new Headers();
    }
}
