package io.kubeless;

/** Describes the function. */
public class Context {
    /** The name of the handler's method. */
    public String functionName;
    /** In seconds. */
    public String timeout;
    public String runtime;
    public String memoryLimit;

    public Context(String functionName, String timeout, String runtime, String memoryLimit) {
        this.functionName = functionName;
        this.timeout = timeout;
        this.runtime = runtime;
        this.memoryLimit = memoryLimit;
    }
}
