#!/usr/bin/env bash
# Runs each fuzz target for a time, and lists those that have failed.
#
#   tools/fuzz.sh [TIME [PACKAGE...]]    as in: tools/fuzz.sh 1m ./internal/gateway
#
# FUZZ_WORKERS is how many processors to use, by default all. Go keeps an input that fails in the
# package's testdata/fuzz, where every later `go test` tries it.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0

time=${1:-10s}
shift || true
failed=()
while read -r folder files; do
  # shellcheck disable=SC2086 # the files are a list
  for target in $(cd "$folder" && sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' $files /dev/null); do
    name="${folder#"$PWD"/} $target"
    # Go would spend up to a minute on making each new input smaller.
    if output=$(go test -run '^$' -fuzz "^$target\$" -fuzztime "$time" -fuzzminimizetime 20x ${FUZZ_WORKERS:+-parallel "$FUZZ_WORKERS"} "$folder" 2>&1 </dev/null); then
      echo "ok    $name: $(grep -o 'execs: [0-9]*' <<<"$output" | tail -n 1)"
    else
      printf 'FAIL  %s\n%s\n' "$name" "$output"
      failed+=("$name")
    fi
  done
done <<<"$(go list -f '{{.Dir}} {{join .TestGoFiles " "}} {{join .XTestGoFiles " "}}' "${@:-./...}")"

if ((${#failed[@]})); then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
