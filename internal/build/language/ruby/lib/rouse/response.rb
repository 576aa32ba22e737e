# frozen_string_literal: true

require 'json'

module Rouse
  # The answer to a call. A handler may set its status and headers.
  class Response
    NAME = /\A[\w!#$%&'*+.^`|~-]+\z/
    FRAMING = %w[connection content-length transfer-encoding].freeze

    attr_accessor :status
    attr_reader :headers, :body

    def self.plain(status, text) = new.finish([status, { 'content-type' => 'text/plain; charset=utf-8' }, text])

    def initialize
      @status = 200
      @headers = {}
      @body = ''
      @lines = ''
    end

    def [](name) = headers[name]

    def []=(name, value)
      headers[name] = value
    end

    # Takes a handler's result by Sinatra's rules. It raises if that cannot be sent.
    def finish(result)
      no_rows = result == [] # unlike the empty body in [200, {}, []]
      result = unpack(result)
      unless status.is_a?(Integer) && status.between?(200, 599)
        raise ArgumentError, "the status #{status.inspect} is not from 200 to 599: return a body as a string"
      end

      @body, type = no_rows ? json(result) : render(result)
      @body = '' if empty?
      @lines = header_lines(type)
      self
    end

    def head(keep)
      length = "content-length: #{body.bytesize}\r\n" unless empty?
      "HTTP/1.1 #{status} \r\n#{@lines}#{length}#{"connection: close\r\n" unless keep}\r\n"
    end

    private

    def empty? = [204, 304].include?(status)

    # Takes the status and headers from a number, [status, body] or [status, headers, body], and returns the body.
    def unpack(result)
      return result unless result.is_a?(Integer) || rack_like?(result)

      @status, *rest = result
      headers.merge!(rest.first) if rest.size == 2
      rest.last
    end

    def rack_like?(result)
      return false unless result.is_a?(Array) && result.size <= 3 && result.first.is_a?(Integer)

      result.first.between?(100, 599) && result.drop(1).none?(Numeric)
    end

    # Sinatra fails on a hash, and on an array of anything but strings. Here they are JSON.
    def render(result)
      return json(result) if result.is_a?(Hash) || (result.is_a?(Array) && !result.all?(String))

      [result.is_a?(String) ? result : gather(result), 'text/html;charset=utf-8']
    end

    def json(result) = [JSON.generate(result), 'application/json']

    def gather(parts)
      text = String.new
      parts.each { |part| text << part.to_s.b } if parts.respond_to?(:each)
      text
    ensure
      parts.close if parts.respond_to?(:close)
    end

    def header_lines(type)
      fields = { 'content-type' => type }.merge(headers.transform_keys { |name| name.to_s.downcase })
      fields.except(*FRAMING).flat_map { |name, values| Array(values).map { |value| header_line(name, value) } }.join
    end

    # Rack 2 puts a newline between the values of one header.
    def header_line(name, value)
      value = value.to_s.b
      raise ArgumentError, "the header #{name.inspect} cannot be sent" if !NAME.match?(name) || value.match?(/[\r\0]/)

      "#{name}: #{value.gsub("\n") { "\r\n#{name}: " }}\r\n"
    end
  end
end
