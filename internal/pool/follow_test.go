package pool

import (
	"context"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/upstream"
)

var endpoint = backend.Endpoint{Name: "one", Address: "127.0.0.1:1", Key: "key"}

func following(t *testing.T, test func(*testing.T, *Set, func(...Listed))) {
	synctest.Test(t, func(t *testing.T) {
		set := NewSet(Unlimited)
		defer set.Close(context.Background())
		test(t, set, func(instances ...Listed) {
			set.Follow(key, Roster{Config: Config{Limit: 1, Timeout: time.Minute}, Instances: instances})
		})
	})
}

func TestADrainingInstanceThatStaysListedIsTriedAgain(t *testing.T) {
	following(t, func(t *testing.T, set *Set, list func(...Listed)) {
		list(Listed{endpoint, true})
		slot, _ := set.Get(key).AcquireFor(t.Context(), nil)
		slot.Refused(upstream.Draining)
		slot.Release()
		began := time.Now()
		slot, err := set.Get(key).AcquireFor(t.Context(), nil)
		if slot.Release(); err != nil || time.Since(began) != 3*time.Second {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
		if time.Sleep(10 * time.Second); len(set.activePools()) > 0 {
			t.Error("an idle pool is still on the clock")
		}
	})
}

type generous struct{}

func (generous) Borrow(context.Context, Key) (*Loan, error) {
	return &Loan{Instance: endpoint, Return: func(error) {}}, nil
}

// A retired member would have its WebSockets cut.
func TestALoanAheadOfItsRosterIsNotDrained(t *testing.T) {
	following(t, func(t *testing.T, set *Set, list func(...Listed)) {
		set.BorrowFrom(generous{})
		list()
		slot, _ := set.Get(key).AcquireFor(t.Context(), nil)
		defer slot.Release()
		if list(Listed{endpoint, true}); slot.member.drained != nil || set.Get(key).Status().Ready != 1 {
			t.Error("the instance was retired")
		}
	})
}

func TestAnInstanceThatDoesNotAnswerIsPassedOverForAWhile(t *testing.T) {
	following(t, func(t *testing.T, set *Set, list func(...Listed)) {
		list(Listed{endpoint, true}, Listed{backend.Endpoint{Name: "two", Address: "127.0.0.1:2"}, true})
		slot, _ := set.Get(key).AcquireFor(t.Context(), nil)
		slot.Refused(os.ErrDeadlineExceeded)
		slot.Release()
		for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(700 * time.Millisecond) {
			slot, _ := set.Get(key).AcquireFor(t.Context(), nil)
			if slot.Release(); slot.Instance() == endpoint {
				if time.Since(began) < silentTicks*time.Second {
					t.Errorf("it was tried after %v", time.Since(began))
				}
				return
			}
		}
		t.Error("it was never tried again")
	})
}
