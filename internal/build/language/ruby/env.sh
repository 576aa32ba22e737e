#!/bin/sh
# Where Bundler and RubyGems look, in a build and in a whole program. A gem that the toolchain has is
# used where it is.
export GEM_HOME="$PWD/.rouse/gems" LANG="${LANG:-C.UTF-8}"
export BUNDLE_APP_CONFIG="$HOME/.bundle" BUNDLE_WITHOUT="${BUNDLE_WITHOUT-development:test}"
export BUNDLE_SILENCE_ROOT_WARNING=1 BUNDLE_DISABLE_VERSION_CHECK=1 BUNDLE_VERSION=system
