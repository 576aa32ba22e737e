using System.Collections.Generic;
using System.Globalization;
using System.Text;

namespace Rouse;

/// <summary>Counts calls.</summary>
internal sealed class Metrics
{
    // The histogram's buckets, in seconds.
    private static readonly double[] Bounds = [.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10];

    // The usual methods, and OTHER.
    private readonly Dictionary<string, Series> methods = [];

    public void Record(string method, double seconds, bool failed)
    {
        method = method is "GET" or "HEAD" or "POST" or "PUT" or "PATCH" or "DELETE" or "OPTIONS" ? method : "OTHER";
        lock (methods)
        {
            if (!methods.TryGetValue(method, out Series? series))
            {
                methods[method] = series = new Series();
            }
            series.Calls++;
            series.Failures += failed ? 1 : 0;
            series.Seconds += seconds;
            for (int i = 0; i < Bounds.Length; i++)
            {
                series.Buckets[i] += seconds <= Bounds[i] ? 1 : 0;
            }
        }
    }

    /// <summary>In Prometheus's format.</summary>
    public string Text()
    {
        var plain = CultureInfo.InvariantCulture;
        var calls = new StringBuilder("# TYPE function_calls_total counter\n");
        var failures = new StringBuilder("# TYPE function_failures_total counter\n");
        var durations = new StringBuilder("# TYPE function_duration_seconds histogram\n");
        lock (methods)
        {
            foreach (var (method, series) in methods)
            {
                string label = $"method=\"{method}\"";
                calls.Append(plain, $"function_calls_total{{{label}}} {series.Calls}\n");
                failures.Append(plain, $"function_failures_total{{{label}}} {series.Failures}\n");
                for (int i = 0; i < Bounds.Length; i++)
                {
                    durations.Append(plain, $"function_duration_seconds_bucket{{{label},le=\"{Bounds[i]}\"}} {series.Buckets[i]}\n");
                }
                durations.Append(plain, $"function_duration_seconds_bucket{{{label},le=\"+Inf\"}} {series.Calls}\n")
                    .Append(plain, $"function_duration_seconds_sum{{{label}}} {series.Seconds}\n")
                    .Append(plain, $"function_duration_seconds_count{{{label}}} {series.Calls}\n");
            }
        }
        return calls.Append(failures).Append(durations).ToString();
    }

    private sealed class Series
    {
        public long Calls { get; set; }
        public long Failures { get; set; }
        public double Seconds { get; set; }
        public long[] Buckets { get; } = new long[Bounds.Length];
    }
}
