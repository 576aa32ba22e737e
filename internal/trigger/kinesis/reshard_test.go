package kinesis

import (
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"rouse.dev/rouse/internal/delivery"
)

func TestChildrenWaitForTheirParents(t *testing.T) {
	for name, down := range map[string]bool{"while reading": false, "while down": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2)
			if r.Run(r.source); down {
				r.stop()
			}
			releaseParent := r.hold("parent")
			r.put(0, "parent")
			r.split(0) // into 2 and 3
			r.put(2, "left")
			r.put(3, "right")
			r.merge(2, 3) // into 4
			r.put(4, "merged")
			if down {
				r.Run(r.source)
			}
			r.await("parent")
			// The end of another shard makes the source look at all of them.
			r.split(1) // into 5 and 6
			r.put(6, "other")
			r.want("parent", "other")

			releaseRight := r.hold("right")
			releaseParent()
			r.await("left", "right")
			r.until("one parent of the merge has ended", func() bool { return r.stored().Shards[id(2)].Done })
			r.split(6) // into 7 and 8
			r.put(7, "last")
			if got := r.await("last"); slices.Contains(got, "merged") {
				t.Fatalf("a child did not wait for both parents: %q", got)
			}
			releaseRight()
			if got := r.await("merged"); len(got) != 6 {
				t.Errorf("the calls were %q", got)
			}
		})
	}
}

func TestNewTriggerLeavesClosedShards(t *testing.T) {
	r := newRig(t, 1)
	r.put(0, "closed")
	r.split(0)
	r.put(1, "old")
	r.Run(r.source)
	r.put(1, "new")
	r.want("new")
}

func TestNamedShardStopsWhenItCloses(t *testing.T) {
	r := newRig(t, 2)
	r.source.Shard = id(7)
	r.Start(r.source)
	r.untilFailure("has no open shard " + id(7))
	r.source.Shard = id(0)
	r.put(1, "old")
	r.Run(r.source)
	r.put(1, "not named")
	r.put(0, "named")
	r.split(0)
	r.put(3, "child")
	r.untilFailure("name one of " + id(2) + ", " + id(3))
	r.want("named")

	r.source.Shard = ""
	r.Run(r.source)
	r.want("named", "child")
	r.put(1, "now wanted")
	r.want("named", "child", "now wanted")
}

// paged lists one shard a page, without those that are to have expired.
func paged(expired ...string) func(exchange) answer {
	return func(e exchange) answer {
		if e.operation != "ListShards" {
			return e.forward()
		}
		token, _ := e.input["NextToken"].(string)
		if (token == "") == (e.input["StreamName"] == nil) {
			return refusal(invalidArgument, "give a name or a token")
		}
		delete(e.input, "NextToken")
		e.input["StreamName"] = stream
		a := e.forward()
		all, _ := a.body["Shards"].([]any)
		all = slices.DeleteFunc(all, func(s any) bool { return slices.Contains(expired, s.(fields)["ShardId"].(string)) })
		if page, _ := strconv.Atoi(token); page < len(all) {
			a.body["Shards"], a.body["NextToken"] = all[page:page+1], strconv.Itoa(page+1)
		} else {
			a.body["Shards"] = []any{}
		}
		return a
	}
}

func TestExpiredShardIsForgottenAndHoldsUpNoChild(t *testing.T) {
	r := newRig(t, 2)
	r.through(paged())
	r.Run(r.source)
	r.stop()
	r.split(0)
	r.put(3, "child")
	r.through(paged(id(0)))
	r.Run(r.source)
	r.want("child")
	r.Until(func(s delivery.Status) bool {
		return strings.Contains(s.LastError, id(0)+" passed the stream's retention")
	})
	r.stop()
	shards := r.stored().Shards
	if _, kept := shards[id(0)]; kept || len(shards) != 3 {
		t.Errorf("the checkpoints are %+v", shards)
	}
}

func TestShardThatExpiresWhileItIsRead(t *testing.T) {
	r := newRig(t, 1)
	r.refuse("GetRecords", "InternalFailure")
	r.Start(r.source)
	r.untilFailure("InternalFailure")
	r.split(0)
	r.put(1, "child")
	list := paged(id(0))
	var opened atomic.Bool
	r.through(func(e exchange) answer {
		if e.operation == "GetShardIterator" && e.input["ShardId"] != id(0) {
			opened.Store(true)
		}
		if e.input["ShardId"] == id(0) || e.operation == "GetRecords" && !opened.Load() {
			return refusal(notFound, "expired")
		}
		return list(e)
	})
	r.want("child")
	r.Until(func(s delivery.Status) bool { return s.Reading })
}
