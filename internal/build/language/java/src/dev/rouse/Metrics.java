package dev.rouse;

/** Counts calls. */
final class Metrics {
    /** The histogram's buckets, in seconds. */
    private static final double[] BOUNDS = {.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10};

    private final long[] buckets = new long[BOUNDS.length];
    private long calls;
    private long failures;
    private double total;

    synchronized void record(double seconds, boolean failed) {
        calls++;
        failures += failed ? 1 : 0;
        total += seconds;
        for (int i = 0; i < BOUNDS.length; i++) {
            buckets[i] += seconds <= BOUNDS[i] ? 1 : 0;
        }
    }

    /** In Prometheus's format. */
    synchronized String text() {
        StringBuilder text = new StringBuilder()
            .append("# TYPE function_calls_total counter\nfunction_calls_total " + calls + "\n")
            .append("# TYPE function_failures_total counter\nfunction_failures_total " + failures + "\n")
            .append("# TYPE function_duration_seconds histogram\n");
        for (int i = 0; i < BOUNDS.length; i++) {
            text.append("function_duration_seconds_bucket{le=\"" + BOUNDS[i] + "\"} " + buckets[i] + "\n");
        }
        return text + "function_duration_seconds_bucket{le=\"+Inf\"} " + calls + "\n"
            + "function_duration_seconds_sum " + total + "\n"
            + "function_duration_seconds_count " + calls + "\n";
    }
}
