#!/bin/sh
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi
if [ "$1" = purge ]; then
  deb-systemd-helper purge rouse.service >/dev/null || true
  [ ! -d /var/lib/rouse ] || echo "The services and their data stay in /var/lib/rouse, until you remove that."
fi
