# frozen_string_literal: true

require 'io/wait'
require_relative 'request'
require_relative 'response'

module Rouse
  # HTTP/1.1 on one socket.
  class Connection
    MAX_HEAD = 1 << 20
    MAX_BODY = 32 << 20
    REQUEST_LINE = %r{\A(\S+) (\S+) (HTTP/1\.[01])\z}

    # A request that is not passed on.
    class Refusal < StandardError
      attr_reader :response

      def initialize(status, message)
        super(message)
        @response = Response.plain(status, message)
      end
    end

    def initialize(socket)
      @socket = socket.binmode
      @socket.setsockopt(:TCP, :NODELAY, true)
      @budget = MAX_HEAD
    end

    # Answers one request with the block's response, and returns whether another may follow.
    def exchange(keep:)
      request = read_request
      keep &&= request.keep_alive?
      response = yield request
      @socket.write(response.head(keep), request.head? ? '' : response.body)
      keep
    rescue Refusal => e
      refuse(e.response)
      false
    end

    private

    def read_request
      @budget = MAX_HEAD
      match = REQUEST_LINE.match(read_line) or raise Refusal.new(400, 'The request is not HTTP/1.1.')
      headers = read_headers
      Request.new(*match.captures, headers, read_body(headers))
    end

    def read_line
      line = @socket.gets("\n", @budget) or raise EOFError
      raise Refusal.new(431, 'The headers are larger than 1 MiB.') if (@budget -= line.bytesize) <= 0

      line.chomp! or raise EOFError
    end

    def read_headers
      headers = {}
      until (line = read_line).empty?
        name, colon, value = line.partition(':')
        raise Refusal.new(400, 'A header has no colon.') if colon.empty?

        name = name.downcase
        headers[name] = Rouse.text([*headers[name]&.b, value.strip].join(name == 'cookie' ? '; ' : ', '))
      end
      headers
    end

    def read_body(headers)
      @socket.write("HTTP/1.1 100 Continue\r\n\r\n") if headers['expect']&.casecmp?('100-continue')
      return read_chunks if headers.delete('transfer-encoding')

      read_bytes(headers.fetch('content-length', '0').b[/\A\d+\z/]&.to_i, MAX_BODY)
    end

    def read_chunks
      body = String.new
      until (chunk = read_bytes(read_line[/\A\h+/]&.hex, MAX_BODY - body.bytesize)).empty?
        body << chunk
        @budget = MAX_HEAD
        read_line
      end
      read_headers
      body
    end

    def read_bytes(size, limit)
      raise Refusal.new(400, 'The length of the body is not a number.') unless size
      raise Refusal.new(413, 'The body is larger than 32 MiB.') if size > limit

      bytes = @socket.read(size)
      bytes&.bytesize == size ? bytes : raise(EOFError)
    end

    # Closing with input unread would reset the connection, and the client might lose the answer.
    def refuse(response)
      @socket.write(response.head(false), response.body)
      @socket.close_write
      scrap = String.new
      @socket.readpartial(1 << 16, scrap) while @socket.wait_readable(1)
    end
  end
end
