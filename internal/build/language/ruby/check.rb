# frozen_string_literal: true

# Checks the syntax, and runs none of the code. Only the entry file is sure to be loaded.
entry, handler = ARGV
abort "#{entry} is not at the root of the source: correct the handler's first half." if entry && !File.file?(entry)

files = [*entry] | Dir['**/*.rb'].select { |file| File.file?(file) }
files.each do |file|
  next if file != entry && file.start_with?('vendor/')

  RubyVM::InstructionSequence.compile_file(file)
rescue SyntaxError => e
  abort e.message if file == entry
  puts "rouse: warning: #{file} cannot be loaded: #{e.message.lines.first}"
end

if handler && files.none? { |file| File.binread(file).include?(handler.b) }
  abort "#{entry} has no top-level method #{handler}: define it, or correct the handler."
end
