ruby:
  title: Ruby
  image: docker.io/library/ruby:3.4
  suffix: .rb
  dependencyFile: Gemfile
  installInputs: [Gemfile.lock, vendor/cache, .bundle/config, .ruby-version]
  # A gemspec at the root makes all of the source a gem.
  localPaths: |-
    (?m)(?:\b(?:path|git|file)(?::|\s*=>)?|eval_gemfile|require_relative)[ (]*['"]([^'"\n]+)['"]|^\s*gemspec\b
  installed: [.rouse/gems, Gemfile.lock]
  run: [ruby, -EUTF-8, .rouse/server.rb]
ruby2.3: {like: ruby2.6, version: "2.3"}
ruby2.4: {like: ruby2.6, version: "2.4"}
ruby2.5: {like: ruby2.6, version: "2.5"}
ruby2.6: {like: ruby, version: "2.6", defaults: [sinatra]}
