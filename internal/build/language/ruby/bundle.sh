#!/bin/sh
# Installs ./Gemfile into $GEM_HOME. It asks a gem server only if local gems do not satisfy it.
export BUNDLE_USER_CACHE="$ROUSE_CACHE/bundler" BUNDLE_GLOBAL_GEM_CACHE=1 BUNDLE_NO_PRUNE=1
# Otherwise Bundler downloads the version of itself that wrote the lock file.
BUNDLER_VERSION=$(ruby -rbundler/version -e 'print Bundler::VERSION')
export BUNDLER_VERSION

bundler() { ruby -e 'load Gem.bin_path("bundler", "bundle")' -- "$@"; }

said=$(bundler install --no-cache --local 2>&1)
status=$?
case $status in
  0 | 4 | 5 | 14 | 18) # done, or the fault is in the Gemfile, a gem's build, a gemspec or Ruby's version
    printf '%s\n' "$said"
    [ $status = 0 ] || exit $status
    ;;
  *) bundler install --no-cache || exit ;;
esac
rm -rf "$GEM_HOME/cache" "$GEM_HOME/doc"
mkdir -p "$GEM_HOME"
ruby "$(dirname "$0")/list.rb"
