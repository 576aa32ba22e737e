#!/usr/bin/env bash
# archive.sh IMAGE FOLDER CONFIG prints a `docker save` archive of one layer, which holds FOLDER.
# CONFIG is the JSON object that gives the entrypoint, the user and so on.
set -euo pipefail

image=$1 folder=$2 config=$3
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

tar --create --file "$work/layer.tar" --directory "$folder" --owner 0 --group 0 --numeric-owner --sort name .
cd "$work"
read -r digest _ < <(sha256sum layer.tar)
cat >image.json <<END
{"os": "linux", "architecture": "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')", "config": $config,
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]}}
END
echo "[{\"RepoTags\": [\"$image\"], \"Config\": \"image.json\", \"Layers\": [\"layer.tar\"]}]" >manifest.json
tar --create manifest.json image.json layer.tar
