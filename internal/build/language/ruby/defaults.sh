#!/bin/sh
set -e
. .rouse/env.sh
export GEM_HOME="$PWD/.rouse/defaults" BUNDLE_RETRY=0 BUNDLE_TIMEOUT=5
mkdir -p "$GEM_HOME"
cd "$GEM_HOME"
echo "source 'https://rubygems.org'" >Gemfile
printf "gem '%s'\n" "$@" >>Gemfile
ruby -e 'exit ARGV.all? { |name| Gem::Specification.find_all_by_name(name).any? }' "$@" && exit
sh ../bundle.sh && exit
echo "rouse: warning: $* cannot be installed, so extensions[:request] is not Sinatra's: install it on the machine, or set a mirror for Bundler"
rm Gemfile
