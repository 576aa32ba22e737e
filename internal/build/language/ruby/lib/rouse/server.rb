# frozen_string_literal: true

require 'socket'
require_relative 'connection'
require_relative 'function'
require_relative 'metrics'

module Rouse
  # Serves a function, with a thread for each connection. The threads end with the process.
  class Server
    MAX_CONNECTIONS = 512

    def initialize(function)
      @function = function
      @metrics = Metrics.new
      @slots = SizedQueue.new(MAX_CONNECTIONS)
    end

    def run(port)
      listener = TCPServer.new('127.0.0.1', port)
      listener.listen(4096)
      Kernel.loop do
        @slots.push(true)
        Thread.new(accept(listener)) { |socket| serve(socket) }
      end
    end

    private

    def accept(listener)
      listener.accept
    rescue SystemCallError => e
      warn "Cannot accept a connection: #{e.message}"
      sleep 0.1
      retry
    end

    def serve(socket)
      connection = Connection.new(socket)
      # A full server keeps no idle connection, so that those in the backlog get their turn.
      nil while connection.exchange(keep: @slots.size < MAX_CONNECTIONS) { |request| answer(request) }
    rescue IOError, SystemCallError
      nil # The client has left.
    ensure
      socket.close
      @slots.pop
    end

    def answer(request)
      case request.get? && request.path
      when '/healthz' then Response.plain(200, 'OK')
      when '/metrics' then Response.plain(200, @metrics.text)
      else @metrics.measure(request.request_method) { @function.call(request) }
      end
    end
  end
end
