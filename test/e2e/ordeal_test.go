//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
)

// ordealSize is how many messages go through an ordeal.
const ordealSize = 10_000

// quickRetries is a trigger's spec.delivery for an ordeal, in which the default delays would add up to a minute.
const quickRetries = "{backoffDelay: PT0.001S}"

// numbered returns the body of the nth message, from 0. A lane is a partition or a shard, or "" for no order.
func numbered(n int, lane string) []byte { return fmt.Appendf(nil, `{"n":%d,"lane":%q}`, n, lane) }

// ordeal has send put ordealSize numbered messages into a source whose trigger is ready, and leads to the
// forwarder of the given manifest. That fails one call in ten and is redeployed, and the platform crashes
// with calls under way. All messages must arrive, and those of a lane for the first time in order.
func (u *user) ordeal(c *collector, manifest func(version string) string, send func()) {
	u.t.Helper()
	var calls, kept atomic.Int64
	quarter, half := make(chan struct{}), make(chan struct{})
	passQuarter, passHalf := sync.OnceFunc(func() { close(quarter) }), sync.OnceFunc(func() { close(half) })
	defer passQuarter()
	defer passHalf()
	c.setJudge(func(received) bool {
		if calls.Add(1)%10 == 0 {
			return false
		}
		switch n := kept.Add(1); {
		case n > ordealSize/2:
			<-half
		case n > ordealSize/4:
			<-quarter
		}
		return true
	})
	send()
	c.awaitFirsts(u, ordealSize/4-100)
	u.apply(manifest("redeployed"))
	passQuarter()
	for seen := int64(0); seen <= ordealSize/2; seen = kept.Load() {
		u.until("more calls arrive", func() bool { return kept.Load() > seen })
	}
	u.crash(passHalf)

	last := map[string]int{}
	for _, m := range c.awaitFirsts(u, ordealSize) {
		if before, any := last[m.Lane]; any && m.Lane != "" && m.N < before {
			u.t.Fatalf("in lane %s, message %d came after %d", m.Lane, m.N, before)
		}
		last[m.Lane] = m.N
	}
	u.t.Logf("%d messages arrived in %d lanes, with %d duplicates", ordealSize, len(last), len(c.all())-ordealSize)
}

type numberedMessage struct {
	N    int
	Lane string
}

// awaitFirsts returns the first arrival of each message once there are n. It fails only when they stop coming.
func (c *collector) awaitFirsts(u *user, n int) (firsts []numberedMessage) {
	u.t.Helper()
	seen := map[int]bool{}
	for read := 0; len(firsts) < n; {
		for _, call := range c.await(u, read+min(500, n-len(firsts)))[read:] {
			var m numberedMessage
			u.must(json.Unmarshal([]byte(call.Body), &m))
			if read++; !seen[m.N] {
				seen[m.N], firsts = true, append(firsts, m)
			}
		}
	}
	return firsts
}
