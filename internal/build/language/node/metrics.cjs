// Kubeless's three metrics, in Prometheus's text format.
'use strict';

const bounds = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, Infinity];
/** @type {Map<string, {buckets: number[], failures: number, seconds: number}>} bounded by the methods that Node.js parses */
const series = new Map();

/**
 * @param {string} method
 * @param {number} seconds
 * @param {boolean} failed
 */
function count(method, seconds, failed) {
  let one = series.get(method);
  if (!one) series.set(method, (one = { buckets: bounds.map(() => 0), failures: 0, seconds: 0 }));
  one.buckets[bounds.findIndex((bound) => seconds <= bound)]++;
  one.failures += Number(failed);
  one.seconds += seconds;
}

function text() {
  const calls = ['# TYPE function_calls_total counter'];
  const failures = ['# TYPE function_failures_total counter'];
  const durations = ['# TYPE function_duration_seconds histogram'];
  for (const [method, one] of series) {
    const label = `method=${JSON.stringify(method)}`;
    let total = 0;
    bounds.forEach((bound, index) => {
      total += one.buckets[index];
      durations.push(`function_duration_seconds_bucket{le="${bound === Infinity ? '+Inf' : bound}",${label}} ${total}`);
    });
    durations.push(`function_duration_seconds_sum{${label}} ${one.seconds}`, `function_duration_seconds_count{${label}} ${total}`);
    calls.push(`function_calls_total{${label}} ${total}`);
    failures.push(`function_failures_total{${label}} ${one.failures}`);
  }
  return [...calls, ...failures, ...durations, ''].join('\n');
}

module.exports = { contentType: 'text/plain; version=0.0.4; charset=utf-8', count, text };
