package apiserver

import (
	"sync"

	"k8s.io/apiserver/pkg/authentication/user"

	"rouse.dev/rouse/internal/apiserver/rbac"
)

// One user's requests at a time. The library has 200 places for the writes of all, and counts no long request.
const shortShare, longShare = 50, 1000

type sharer struct {
	user string
	long bool
}

// shares counts the requests under way. Its zero value is ready.
type shares struct {
	mu    sync.Mutex
	taken map[sharer]int // no entry is 0
}

// take returns nil if the user has no share left, and otherwise what gives it back.
func (s *shares) take(who user.Info, long bool) (release func()) {
	if rbac.IsMaster(who) {
		return func() {}
	}
	key, most := sharer{who.GetName(), long}, shortShare
	if long {
		most = longShare
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken[key] == most {
		return nil
	}
	if s.taken == nil {
		s.taken = map[sharer]int{}
	}
	s.taken[key]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.taken[key]--; s.taken[key] == 0 {
			delete(s.taken, key)
		}
	}
}
