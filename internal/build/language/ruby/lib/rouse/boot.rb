# frozen_string_literal: true

# Makes the installed gems requirable, in the versions that Bundler chose, and output unbuffered.
$stdout.sync = true

folder = File.expand_path('../..', __dir__)
Gem.paths = { 'GEM_HOME' => "#{folder}/gems", 'GEM_PATH' => ["#{folder}/defaults", *Gem.path].join(':') }

if File.exist?("#{folder}/gems/chosen")
  File.foreach("#{folder}/gems/chosen", chomp: true) do |line|
    name, value = line.split(' ', 2)
    name == '-I' ? $LOAD_PATH.unshift(File.expand_path(value, "#{folder}/..")) : gem(name, value)
  end
end
