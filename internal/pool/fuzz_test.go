package pool

import (
	"encoding/json"
	"testing"
	"time"
)

// No report of a gateway's takes a revision past its most instances, or outlasts that gateway.
func FuzzReport(f *testing.F) {
	f.Add(`{"Running":2,"Queued":1000000,"Concurrency":1e300,"RPS":-1,"Busy":{"":3},"Stuck":[""],"Calls":{"GET":{"Total":1},"ODD":{}}}`)
	f.Fuzz(func(t *testing.T, message string) {
		var report Report
		if json.Unmarshal([]byte(message), &report) != nil {
			return
		}
		report.Revision = key
		withPool(t, asleep(1, 3), func(r *rig) {
			r.set.Hear("a", report)
			r.pass(3 * time.Second)
			r.set.Hear("a", report)
			r.set.Forget("a")
			r.pool.mu.Lock()
			defer r.pool.mu.Unlock()
			if len(r.pool.members) > 3 || r.pool.queued() != 0 {
				r.Errorf("%d instances, and %d requests that wait", len(r.pool.members), r.pool.queued())
			}
		})
	})
}
