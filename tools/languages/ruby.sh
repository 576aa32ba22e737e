#!/usr/bin/env bash
# Installs Ruby's toolchain, or checks the source of its runtime: ruby.sh install|lint
set -euo pipefail
cd "$(dirname "$0")/../.."
folder=internal/build/language/ruby

case ${1:-} in
  install)
    # Debian's, since conda-forge's Ruby comes without Sinatra.
    ruby -e 'gem "bundler"; gem "rake"; gem "rbs"; gem "sinatra"' 2>/dev/null && command -v rubocop >/dev/null && exit
    packages=(ruby ruby-bundler ruby-sinatra rubocop)
    { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"; } >/dev/null ||
      echo "Cannot install Ruby: as root, run apt-get install ${packages[*]}" >&2
    ;;
  lint)
    rubocop --cache false --format quiet --config tools/languages/rubocop.yml "$folder"
    # Neither Debian nor conda-forge has Steep, so the signatures are checked but not against the code.
    ruby -e 'load Gem.bin_path("rbs", "rbs")' -- -r socket -I "$folder/_sig/rouse.rbs" validate --silent
    shellcheck --exclude=SC1091 "$folder"/*.sh
    ;;
  *)
    echo "Usage: $0 install|lint" >&2
    exit 2
    ;;
esac
