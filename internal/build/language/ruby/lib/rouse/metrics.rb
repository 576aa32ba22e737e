# frozen_string_literal: true

module Rouse
  # Kubeless's metrics, in Prometheus's text format.
  class Metrics
    # Any other method is counted as OTHER, which bounds the labels.
    METHODS = %w[GET HEAD POST PUT PATCH DELETE OPTIONS].freeze
    BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, Float::INFINITY].freeze
    Row = Struct.new(:calls, :failures, :seconds, :buckets)

    def initialize
      @lock = Mutex.new
      @rows = Hash.new { |rows, method| rows[method] = Row.new(0, 0, 0.0, Array.new(BOUNDS.size, 0)) }
    end

    # Returns the block's response.
    def measure(method)
      start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
      response = yield
      seconds = Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
      @lock.synchronize { add(@rows[METHODS.include?(method) ? method : 'OTHER'], response.status, seconds) }
      response
    end

    def text
      @lock.synchronize do
        lines = counter('function_calls_total', &:calls) + counter('function_failures_total', &:failures)
        lines << '# TYPE function_duration_seconds histogram'
        "#{(lines + @rows.flat_map { |method, row| histogram(%(method="#{method}"), row) }).join("\n")}\n"
      end
    end

    private

    def add(row, status, seconds)
      row.calls += 1
      row.failures += 1 if status >= 500
      row.seconds += seconds
      BOUNDS.each_with_index { |bound, i| row.buckets[i] += 1 if seconds <= bound }
    end

    def counter(name)
      ["# TYPE #{name} counter", *@rows.map { |method, row| %(#{name}{method="#{method}"} #{yield row}) }]
    end

    def histogram(label, row)
      buckets = BOUNDS.zip(row.buckets).map do |bound, count|
        %(function_duration_seconds_bucket{#{label},le="#{bound.finite? ? bound : '+Inf'}"} #{count})
      end
      buckets + ["function_duration_seconds_sum{#{label}} #{row.seconds}",
                 "function_duration_seconds_count{#{label}} #{row.calls}"]
    end
  end
end
