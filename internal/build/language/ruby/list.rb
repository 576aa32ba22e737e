# frozen_string_literal: true

# Writes down what Bundler chose, so that an instance starts without loading Bundler. A line is a
# gem's name and version, or -I and a folder. It is not JSON, as json is among the gems to choose.
require 'bundler'

specs = Bundler.load.requested_specs.reject { |spec| spec.name == 'bundler' }
# RubyGems does not know the gems that come from a folder or from Git.
unpacked, packed = specs.partition { |spec| spec.source.is_a?(Bundler::Source::Path) }
# Dependencies come first in the list, so that activating a gem never picks another's version.
lines = packed.map { |spec| "#{spec.name} #{spec.version}\n" } +
        unpacked.flat_map(&:full_require_paths).map { |path| "-I #{path.delete_prefix("#{Dir.pwd}/")}\n" }
File.write(File.join(ENV.fetch('GEM_HOME'), 'chosen'), lines.join)
