Gem::Specification.new('greeting', '1.0.0') do |spec|
  spec.summary = 'A greeting'
  spec.authors = ['Rouse']
  spec.files = ['lib/greeting.rb']
end
