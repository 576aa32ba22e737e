#!/bin/sh
command -v ruby >/dev/null || { echo "ruby is not on PATH" >&2; exit 1; }
exec ruby - <<'RUBY'
abort "Ruby #{RUBY_VERSION} is too old: 3.0 or later is needed" if RUBY_VERSION.to_i < 3
config = RbConfig::CONFIG
puts "version #{RUBY_VERSION}"
%w[ruby bundle].each { |name| puts "program #{config['bindir']}/#{name}" }
puts "build-program #{config['bindir']}/gem"

gems = Gem.path.select { |path| File.directory?(path) }
# A prefix of Ruby's own, such as conda's, also holds the shared libraries and OpenSSL's settings.
shared = ['/', '/usr', '/usr/local', Dir.home].include?(config['prefix'])
libraries = shared ? Dir["#{config['libdir']}/libruby*"] : [config['libdir'], "#{config['prefix']}/ssl"]
[RbConfig.ruby, *libraries, *$LOAD_PATH, *gems].each { |path| puts "mount #{path}" }
config.values_at('rubyhdrdir', 'rubyarchhdrdir').each { |path| puts "build-mount #{path}" }
puts "env GEM_PATH=#{gems.join(':')}"

require 'bundler'
# Bundler's usual name for the setting has a URL in it, and sh would drop such a variable.
mirror = Bundler.settings.mirror_for('https://rubygems.org/').to_s
puts "build-env BUNDLE_MIRROR__RUBYGEMS__ORG=#{mirror}" unless mirror == 'https://rubygems.org/'
RUBY
