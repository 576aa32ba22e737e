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
      result = unpack(result.is_a?(Integer) ? [result] : result)
      unless status.is_a?(Integer) && status.between?(200, 599)
        raise ArgumentError, "the status #{status.inspect} is not from 200 to 599: return a body as a string"
      end

      @body, type = render(result)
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

    # Takes the status and headers from [status, body] or [status, headers, body], and returns the body.
    def unpack(result)
      return result unless result.is_a?(Array) && result.first.is_a?(Integer)

      @status, *rest = result
      raise ArgumentError, 'an array that starts with a status has at most headers and a body too' if rest.size > 2

      headers.merge!(rest.first) if rest.size == 2
      rest.last
    end

    # Sinatra fails on a hash, and on an array of anything but strings. Here they are JSON.
    def render(result)
      if result.is_a?(Hash) || (result.is_a?(Array) && !result.all?(String))
        return [JSON.generate(result), 'application/json']
      end

      [result.is_a?(String) ? result : gather(result), 'text/html;charset=utf-8']
    end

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
