#!/usr/bin/env bash
# Installs Debian's Chromium, in which the dashboard is tested, unless there is one.
set -euo pipefail
command -v chromium >/dev/null && exit
if ((EUID == 0)) && command -v apt-get >/dev/null; then
  apt-get -qq update && DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends chromium fonts-dejavu-core >/dev/null
else
  echo "Cannot install Chromium without root and apt: put chromium on PATH." >&2
fi
