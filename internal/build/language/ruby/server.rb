# frozen_string_literal: true

ENV['RACK_ENV'] ||= 'production'
trap('TERM') { exit }

require_relative 'lib/rouse/boot'
require_relative 'lib/rouse/server'

function = Rouse::Function.new(ENV.fetch('MOD_NAME'), ENV.fetch('FUNC_HANDLER'))
Rouse::Server.new(function).run(Integer(ENV.fetch('PORT')))
