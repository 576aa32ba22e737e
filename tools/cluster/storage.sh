#!/usr/bin/env bash
# Runs in control: makes the default StorageClass and its volumes, which both nodes can mount and
# any user can write. A volume serves one claim and is not used again, hence their number.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"
inside || die "$0 runs only within the cluster"

volumes=("$state"/data/volumes/volume-{01..40})
mkdir -p "${volumes[@]}"
chmod 777 "${volumes[@]}"

{
  cat <<END
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: kubernetes.io/no-provisioner
END
  for volume in "${volumes[@]}"; do
    cat <<END
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: ${volume##*/}}
spec:
  storageClassName: standard
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce, ReadWriteMany, ReadOnlyMany]
  hostPath: {path: "$volume", type: Directory}
END
  done
} | kubectl create --validate=false -f - >/dev/null
