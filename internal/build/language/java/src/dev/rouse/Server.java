package dev.rouse;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** Loads the handler's class, which its argument names, and then listens. */
final class Server {
    private static final int BACKLOG = 4096;
    private static final int MAX_THREADS = 1024;

    private Server() { }

    public static void main(String[] arguments) throws IOException {
        // The JDK reads these once, and the handler may start a server of its own as it loads.
        System.setProperty("sun.net.httpserver.nodelay", "true");
        System.setProperty("sun.net.httpserver.idleInterval", String.valueOf(Integer.MAX_VALUE));
        System.setProperty("sun.net.httpserver.maxIdleConnections", "65536");

        Calls calls = new Calls(load(arguments[0]), bodyLimit());
        InetSocketAddress address = new InetSocketAddress("127.0.0.1", Integer.parseInt(System.getenv("PORT")));
        HttpServer server = HttpServer.create(address, BACKLOG);
        server.createContext("/", calls);
        // With every thread busy, the dispatcher takes the call itself, and so accepts no more.
        server.setExecutor(new ThreadPoolExecutor(1, MAX_THREADS, 1, TimeUnit.MINUTES,
            new SynchronousQueue<>(), new ThreadPoolExecutor.CallerRunsPolicy()));
        server.start();
    }

    private static Handler load(String className) {
        try {
            return new Handler(className);
        } catch (ReflectiveOperationException | LinkageError e) {
            Throwable cause = e.getCause() == null ? e : e.getCause();
            StringBuilder text = new StringBuilder(String.format("%s cannot be loaded: %.400s", className, cause));
            for (StackTraceElement frame : cause.getStackTrace()) {
                // The JDK's own frames are in modules.
                if (frame.getModuleName() == null && !frame.getClassName().startsWith("dev.rouse.")) {
                    text.append("\n\tat " + frame);
                }
            }
            throw exit(String.format("%.850s", text));
        }
    }

    private static int bodyLimit() {
        String text = System.getenv().getOrDefault("REQ_MB_LIMIT", "");
        try {
            double megabytes = text.isEmpty() ? 100 : Double.parseDouble(text);
            if (megabytes > 0 && megabytes <= 2000) {
                return (int) (megabytes * (1 << 20));
            }
        } catch (NumberFormatException e) {
            System.err.println(e);
        }
        throw exit("REQ_MB_LIMIT must be a number of megabytes up to 2000, such as 10.");
    }

    /** Does not return, whatever threads the handler has started. */
    private static Error exit(String message) {
        System.err.println(message);
        System.exit(1);
        return new AssertionError();
    }
}
