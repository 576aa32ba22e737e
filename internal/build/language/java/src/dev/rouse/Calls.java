package dev.rouse;

import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import io.kubeless.Event;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.regex.Pattern;

/** Turns requests into events, and results into responses. */
final class Calls implements HttpHandler {
    private static final int PIECE = 1 << 16;
    private static final String FAILED = "Error: 500 Internal Server Error";
    private static final Pattern NAME = Pattern.compile("[\\w!#$%&'*+.^`|~-]+");
    private static final Pattern VALUE = Pattern.compile("[\\t -~\\x80-\\xff]*");

    private final Handler handler;
    private final int bodyLimit;
    private final Metrics metrics = new Metrics();

    Calls(Handler handler, int bodyLimit) {
        this.handler = handler;
        this.bodyLimit = bodyLimit;
    }

    @Override
    public void handle(HttpExchange exchange) throws IOException {
        try {
            route(exchange);
        } catch (OutOfMemoryError e) {
            // After an Error the JDK neither answers nor closes. It closes if send throws, as it does mid-answer.
            e.printStackTrace();
            exchange.getResponseHeaders().clear();
            exchange.getResponseHeaders().set("Connection", "close");
            send(exchange, 500, FAILED);
        }
    }

    private void route(HttpExchange exchange) throws IOException {
        boolean get = "GET".equals(exchange.getRequestMethod());
        String path = exchange.getRequestURI().getPath();
        if (get && "/healthz".equals(path)) {
            send(exchange, 200, "OK");
        } else if (get && "/metrics".equals(path)) {
            exchange.getResponseHeaders().set("Content-Type", "text/plain; version=0.0.4");
            send(exchange, 200, metrics.text());
        } else {
            String length = header(exchange, "Content-Length");
            boolean over = !length.isEmpty() && Long.parseLong(length) > bodyLimit;
            byte[] body = exchange.getRequestBody().readNBytes(over ? 0 : bodyLimit + 1);
            if (over || body.length > bodyLimit) {
                exchange.getResponseHeaders().set("Connection", "close");
                send(exchange, 413, "The body is over " + bodyLimit + " bytes: send less, or raise REQ_MB_LIMIT.\n");
            } else {
                call(exchange, event(exchange, body));
            }
        }
    }

    private void call(HttpExchange exchange, Event event) throws IOException {
        long start = System.nanoTime();
        Headers headers = exchange.getResponseHeaders();
        String result = null;
        try {
            String returned = handler.call(event);
            event.Extensions.Response.Headers.forEach(Calls::checkHeader);
            headers.putAll(event.Extensions.Response.Headers);
            headers.remove("Content-Length");
            headers.remove("Transfer-Encoding");
            result = returned;
        } catch (InvocationTargetException e) {
            e.getCause().printStackTrace();
        } catch (ReflectiveOperationException | RuntimeException e) {
            e.printStackTrace();
        }
        // An interrupt that the handler left pending would close the connection.
        Thread.interrupted();
        metrics.record((System.nanoTime() - start) / 1e9, result == null);
        if (result == null) {
            send(exchange, 500, FAILED);
        } else {
            send(exchange, event.Extensions.Response.Status, result);
        }
    }

    /** The JDK sends the low byte of each character, so one beyond Latin-1 could end the line. */
    private static void checkHeader(String name, List<String> values) {
        for (String value : values) {
            if (!NAME.matcher(name).matches() || !VALUE.matcher(value).matches()) {
                throw new IllegalArgumentException("the header " + name + " has a character that HTTP does not allow");
            }
        }
    }

    private static Event event(HttpExchange exchange, byte[] body) {
        Event event = new Event(new String(body, StandardCharsets.UTF_8), header(exchange, "Event-Id"),
            header(exchange, "Event-Type"), header(exchange, "Event-Time"), header(exchange, "Event-Namespace"));
        Event.Request request = event.Extensions.Request;
        request.Method = exchange.getRequestMethod();
        request.URI = exchange.getRequestURI();
        request.Headers = exchange.getRequestHeaders();
        request.Body = body;
        return event;
    }

    private static String header(HttpExchange exchange, String name) {
        String value = exchange.getRequestHeaders().getFirst(name);
        return value == null ? "" : value;
    }

    private static void send(HttpExchange exchange, int status, String text) throws IOException {
        boolean bodiless = status == 204 || status == 304 || "HEAD".equals(exchange.getRequestMethod());
        byte[] body = bodiless ? new byte[0] : text.getBytes(StandardCharsets.UTF_8);
        exchange.sendResponseHeaders(status, body.length == 0 ? -1 : body.length);
        // The JDK keeps, for each connection, a buffer of twice the largest write.
        for (int at = 0; at < body.length; at += PIECE) {
            exchange.getResponseBody().write(body, at, Math.min(PIECE, body.length - at));
        }
        exchange.close();
    }
}
