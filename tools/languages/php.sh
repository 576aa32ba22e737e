#!/usr/bin/env bash
# Installs PHP's toolchain, or checks the source of its runtime: php.sh install|lint
set -euo pipefail
cd "$(dirname "$0")/../.."
folder=internal/build/language/php

case ${1:-} in
  install)
    # Debian's, since conda-forge has no Composer.
    command -v composer >/dev/null && command -v phpcs >/dev/null && php -r 'require "Slim/autoload.php";' >/dev/null 2>&1 && exit
    packages=(php-cli php-xml composer php-slim php-codesniffer)
    { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"; } >/dev/null ||
      echo "Cannot install PHP: as root, run apt-get install ${packages[*]}" >&2
    ;;
  lint)
    # Neither Debian nor conda-forge has PHPStan or Psalm. PHP itself holds the declared types as it runs.
    phpcs --standard=PSR12 --extensions=php "$folder"
    find "$folder" -name '*.php' -print0 | xargs -0 -n1 php -l >/dev/null
    shellcheck "$folder"/*.sh
    ;;
  *)
    echo "Usage: $0 install|lint" >&2
    exit 2
    ;;
esac
