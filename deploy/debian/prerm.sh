#!/bin/sh
set -e
# Through an upgrade it goes on serving, until the new one is configured.
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
  deb-systemd-invoke stop rouse.service || true
fi
