# frozen_string_literal: true

module Rouse
  # The event's extensions. Sinatra is loaded when a handler first asks for the request.
  class Extensions < Hash
    DEFAULTS = File.expand_path('../../defaults/Gemfile', __dir__)
    SINATRA = File.exist?(DEFAULTS) && File.read(DEFAULTS).include?("'sinatra'")

    def initialize(request, response)
      super()
      @request = request
      update(request: request, response: response)
    end

    def [](key) = fetch(key, nil)
    def dig(key, *rest) = rest.empty? ? self[key] : self[key]&.dig(*rest)
    def values_at(*keys) = keys.map { |key| self[key] }

    def fetch(key, *)
      if SINATRA && key == :request && super.equal?(@request)
        require 'sinatra/base'
        store(key, Sinatra::Request.new(@request.env))
      end
      super
    end
  end
end
