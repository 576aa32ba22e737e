package supervise

import "time"

// Cold starts take turns. More at a time would finish no sooner, and would delay the first.
const (
	turnsPerCore = 2
	// A start that has used less than a busyShare of a core in one paceStep is waiting for something
	// else, and gives up its turn.
	paceStep, busyShare = 50 * time.Millisecond, 10
	// A turn lasts for at most longestTurn, or for blindTurn while there is no program to measure, as
	// during a pull.
	blindTurn, longestTurn = time.Second, 5 * time.Second
)

// watchStart closes begin when the instance may be built. It returns once the instance is ready, is
// overdue or is stopped. The time allowed does not count the wait for a turn.
func (i *instance) watchStart(cold bool, begin chan<- struct{}) {
	var turns chan struct{} // nil unless it has a turn
	if cold {
		select {
		case i.launcher.fleet.turns <- struct{}{}:
			turns = i.launcher.fleet.turns
		case <-i.stopping.Done():
		}
	}
	close(begin)
	allowed := i.launcher.deadline()
	overdue := time.After(allowed)
	if turns != nil {
		i.whileBusy(allowed)
		<-turns
	}
	for !i.health.hasBeenReady() {
		select {
		case <-i.settled:
		case <-overdue:
			i.health.overdue(allowed)
			return
		case <-i.stopping.Done():
			return
		}
	}
}

// whileBusy returns when a starting instance no longer needs the processor.
func (i *instance) whileBusy(allowed time.Duration) {
	ticker := time.NewTicker(paceStep)
	defer ticker.Stop()
	var before time.Duration
	for began, measured := time.Now(), false; time.Since(began) < min(allowed, longestTurn); {
		select {
		case <-ticker.C:
		case <-i.settled:
			return
		case <-i.stopping.Done():
			return
		}
		usage, running := i.Usage()
		if running && measured && usage.CPU-before < paceStep/busyShare || !running && time.Since(began) > blindTurn {
			return
		}
		before, measured = usage.CPU, running
	}
}
