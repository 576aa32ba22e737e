#!/usr/bin/env bash
# Builds the tests of containers here, and runs them on cgroup v2. Its arguments are flags for them.
set -euo pipefail
cd "$(dirname "$0")/../.."

# The others are about what lies above the containers, and would take hours in an emulator.
e2e=(
  TestLimitsAreEnforced TestRunningOutOfMemoryIsNamed TestThrottlingIsNamedOnce TestSecurityContexts TestDevicesAndSystemFiles
  TestWhatEachWritableVolumeOutlasts TestAFunctionSleepsFrozenAndAServicePrepared TestAFrozenInstanceIsNotProbedAndGivesWayWhenItMust
  TestStopLeavesNothingAndStartServesAgain TestStartAfterAKillClearsWhatWasLeft TestOutboundTrafficBesideADroppingFirewall
  TestInstancesAndBuildsReachOnlyTheGateway TestTheOperatorSetsTheBoundsOfContainers TestAFullScratchDiskIsNamedAndEmptied
  TestARestartClearsTheContainersOfRuntimesThatAreGone
)

built=$(mktemp -d)
trap 'rm -rf "$built"' EXIT
go build -o "$built" ./cmd/rouse ./test/app
go test -c -o "$built" ./internal/backend ./test/e2e
go run ./tools/pack -o "$built/app.tar" dev.local/app "$built/app"

flags="-test.v -test.timeout 2h -test.parallel 1"
tools/vm/run.sh "$built" "
  \$TMPDIR/backend.test $flags ${*@Q}; status=\$?
  cd test/e2e
  ROUSE_ISOLATED=1 ROUSE_E2E_BUILT=\$TMPDIR \$TMPDIR/e2e.test $flags -test.run '^($(IFS='|' && echo "${e2e[*]}"))\$' ${*@Q} && exit \$status"
