<?php

declare(strict_types=1);

namespace Rouse;

/** Kubeless's metrics, in Prometheus's text format. */
final class Metrics
{
    private const BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, INF];

    /** @var array<string, array{calls: int, failures: int, seconds: float, buckets: array<int, int>}> by label */
    private array $rows = [];

    public function add(string $method, int $status, float $seconds): void
    {
        $row = &$this->rows['method="' . (in_array($method, Request::METHODS, true) ? $method : 'OTHER') . '"'];
        $row ??= ['calls' => 0, 'failures' => 0, 'seconds' => 0.0, 'buckets' => array_fill(0, count(self::BOUNDS), 0)];
        $row['calls']++;
        $row['failures'] += (int) ($status >= 500);
        $row['seconds'] += $seconds;
        foreach (self::BOUNDS as $i => $bound) {
            $row['buckets'][$i] += (int) ($seconds <= $bound);
        }
    }

    public function text(): string
    {
        $calls = "# TYPE function_calls_total counter\n";
        $failures = "# TYPE function_failures_total counter\n";
        $durations = "# TYPE function_duration_seconds histogram\n";
        foreach ($this->rows as $label => $row) {
            $calls .= "function_calls_total{{$label}} {$row['calls']}\n";
            $failures .= "function_failures_total{{$label}} {$row['failures']}\n";
            foreach (self::BOUNDS as $i => $bound) {
                $bound = $bound === INF ? '+Inf' : $bound;
                $durations .= "function_duration_seconds_bucket{{$label},le=\"$bound\"} {$row['buckets'][$i]}\n";
            }
            $durations .= "function_duration_seconds_sum{{$label}} {$row['seconds']}\n";
            $durations .= "function_duration_seconds_count{{$label}} {$row['calls']}\n";
        }
        return $calls . $failures . $durations;
    }
}
