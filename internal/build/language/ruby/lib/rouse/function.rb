# frozen_string_literal: true

require_relative 'extensions'
require_relative 'response'

module Rouse
  # The user's handler. Its file's top-level methods hide Kernel's from every object, the server's too.
  class Function
    EVENT_HEADERS = %i[event-id event-type event-time event-namespace].freeze

    # Loads the handler, or ends the process with the cause.
    def initialize(module_name, name)
      @handler = find("#{module_name}.rb", name) ||
                 abort("#{module_name}.rb has no top-level method #{name}: define it, or correct the handler.")
      kinds = @handler.parameters.map(&:first)
      @arity = kinds.include?(:rest) ? 2 : kinds.count { |kind| %i[req opt].include?(kind) }
      @context = {
        'function-name': name, timeout: ENV.fetch('FUNC_TIMEOUT', '180'),
        runtime: ENV.fetch('FUNC_RUNTIME', nil), 'memory-limit': ENV.fetch('FUNC_MEMORY_LIMIT', nil)
      }
    end

    def call(request)
      data = parse(request)
    rescue JSON::ParserError, EncodingError => e
      Response.plain(400, "The body is not JSON: #{e.message[0, 200]}")
    else
      # In a thread of its own, a handler can end only its call.
      Thread.new { invoke(data, request) }.value || failure('The handler ended its thread.')
    end

    private

    def find(file, name)
      require File.expand_path(file)
      main = TOPLEVEL_BINDING.receiver
      handler = Kernel.instance_method(:method).bind_call(main, name) if main.respond_to?(name, true)
      handler unless handler&.owner == Kernel
    rescue Exception => e # rubocop:disable Lint/RescueException
      abort summary(e)
    end

    # The platform shows the last 900 bytes of a start that fails.
    def summary(error)
      places = (error.backtrace || []).select { |place| place.start_with?(Dir.pwd) && !place.include?('/.rouse/') }
      text = [*places.first(1), "#{error.message} (#{error.class})"].join(': ')
      text.gsub("#{Dir.pwd}/", '').byteslice(0, 800).scrub('')
    end

    def parse(request)
      text = Rouse.text(request.body.string)
      request.content_type == 'application/json' && !text.empty? ? JSON.parse(text) : text
    end

    def invoke(data, request)
      response = Response.new
      fields = EVENT_HEADERS.to_h { |name| [name, request.headers[name.name]] }
      event = { data: data, **fields, extensions: Extensions.new(request, response) }
      response.finish(Kernel.catch(:halt) { @handler.call(*[event, @context.dup].first(@arity)) })
    rescue Exception => e # rubocop:disable Lint/RescueException
      failure(e.full_message(highlight: false))
    end

    def failure(trace)
      $stderr.puts trace # rubocop:disable Style/StderrPuts -- warn is silent under -W0
      Response.plain(500, 'Internal Server Error')
    end
  end
end
