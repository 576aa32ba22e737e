# frozen_string_literal: true

require 'stringio'

autoload :URI, 'uri'

# The server of Ruby functions.
module Rouse
  # Returns bytes as UTF-8 if they are that, and otherwise as binary.
  def self.text(bytes)
    text = bytes.dup.force_encoding(Encoding::UTF_8)
    text.valid_encoding? ? text : bytes
  end

  # What a handler gets where there is no Sinatra. Sinatra's request has its methods too, but for
  # headers, so that a handler can move between the two.
  class Request
    attr_reader :request_method, :path, :query_string, :headers, :body

    def initialize(request_method, target, protocol, headers, body)
      @request_method = Rouse.text(request_method)
      @path, _, @query_string = Rouse.text(target).partition('?')
      @protocol = protocol
      @headers = headers
      @body = StringIO.new(body)
    end

    def get? = request_method == 'GET'
    def head? = request_method == 'HEAD'
    def post? = request_method == 'POST'
    def content_type = headers['content-type']
    def get_header(name) = env[name]
    def keep_alive? = @protocol == 'HTTP/1.1' && !headers['connection']&.match?(/close/i)
    def inspect = "#<#{self.class} #{request_method} #{path}>"

    # The fields of the query and of a form.
    def params
      @params ||= begin
        form = content_type&.start_with?('application/x-www-form-urlencoded') ? body.string : ''
        "#{query_string.b}&#{form}".split('&').reject(&:empty?).to_h do |field|
          field.partition('=').values_at(0, 2).map { |part| URI.decode_www_form_component(part) }
        end
      end
    end

    # The request as Rack describes it.
    def env
      @env ||= header_variables.merge(
        'REQUEST_METHOD' => request_method, 'SCRIPT_NAME' => '', 'PATH_INFO' => path, 'QUERY_STRING' => query_string,
        'SERVER_NAME' => 'localhost', 'SERVER_PORT' => ENV.fetch('PORT'), 'SERVER_PROTOCOL' => @protocol,
        'REMOTE_ADDR' => '127.0.0.1', 'CONTENT_LENGTH' => body.size.to_s,
        'rack.input' => body, 'rack.errors' => $stderr, 'rack.url_scheme' => 'http'
      )
    end

    private

    # A name with an underscore could pass for one with a hyphen that the gateway has set.
    def header_variables
      headers.slice(*headers.keys.grep_v(/_/)).transform_keys do |name|
        "HTTP_#{name.upcase.tr('-', '_')}".sub(/\AHTTP_(CONTENT_(TYPE|LENGTH))\z/, '\1')
      end
    end
  end
end
