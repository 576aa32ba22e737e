#!/bin/sh
set -e
[ "$1" = configure ] || exit 0

# A new unit counts as enabled, and one that the operator has disabled stays so.
if deb-systemd-helper --quiet was-enabled rouse.service; then
  deb-systemd-helper enable rouse.service >/dev/null || true
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
  deb-systemd-invoke restart rouse.service ||
    echo "Rouse has not started. To learn why, run: journalctl -u rouse; rouse doctor" >&2
fi
