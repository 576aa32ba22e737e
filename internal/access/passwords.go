package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"hash/crc32"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/tg123/go-htpasswd"
)

const (
	// maxPassword is above what htpasswd takes. The work of crypt-SHA grows with the square of the length.
	maxPassword = 256
	// maxKnown bounds the right passwords that are remembered.
	maxKnown = 4096
	// patience is how long a request waits for its turn to be checked.
	patience = 10 * time.Second
)

// Users are those who may pass. With none, every request gets 503.
type Users struct {
	// Hashes has each user's, as in an htpasswd file. They must be well-formed.
	Hashes map[string]string
}

// A Checker checks passwords. It hashes a right one only once, and gives wrong ones an eighth of the
// processors' time at most, or half of one processor.
type Checker struct {
	salt     string
	patience time.Duration
	// A request takes its hash's lane and then a turn, so that guesses at one user hold up few others.
	lanes [64]chan struct{}
	turns chan struct{}

	mu    sync.RWMutex
	known map[[sha256.Size]byte]struct{} // by hash and password, so a changed hash finds nothing
}

// NewChecker returns one that knows no password yet.
func NewChecker() *Checker {
	c := &Checker{salt: rand.Text(), patience: patience, turns: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/4)), known: map[[sha256.Size]byte]struct{}{}}
	for i := range c.lanes {
		c.lanes[i] = make(chan struct{}, 1)
	}
	return c
}

// Admit reports whether a request is from one of the users, and takes the password out of it. If not, it has answered.
func (c *Checker) Admit(w http.ResponseWriter, r *http.Request, users *Users) bool {
	if len(users.Hashes) == 0 {
		http.Error(w, "passwords cannot be checked: the trigger's status says why", http.StatusServiceUnavailable)
		return false
	}
	user, password, given := r.BasicAuth()
	if hash := users.Hashes[user]; given && hash != "" && len(password) <= maxPassword {
		right, err := c.check(r.Context(), hash, password)
		if err != nil {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "too many passwords wait to be checked: try again later", http.StatusTooManyRequests)
			return false
		}
		if right {
			delete(r.Header, "Authorization")
			return true
		}
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="Authentication Required", charset="UTF-8"`)
	http.Error(w, "a user name and its password are needed", http.StatusUnauthorized)
	return false
}

// check fails if its turn does not come.
func (c *Checker) check(ctx context.Context, hash, password string) (bool, error) {
	key := sha256.Sum256([]byte(c.salt + hash + "\n" + password))
	if c.knows(key) {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	for _, queue := range []chan struct{}{c.lanes[crc32.ChecksumIEEE([]byte(hash))%uint32(len(c.lanes))], c.turns} {
		select {
		case queue <- struct{}{}:
			defer func() { <-queue }()
		case <-ctx.Done():
			return false, ctx.Err()
		}
		if c.knows(key) { // from the request ahead of this one
			return true, nil
		}
	}
	began := time.Now()
	if !matches(hash, password) {
		time.Sleep(time.Since(began)) // with the turn held, whether or not the client stays
		return false, nil
	}
	c.remember(key)
	return true, nil
}

func matches(hash, password string) bool {
	for _, parse := range []htpasswd.PasswdParser{htpasswd.AcceptMd5, htpasswd.AcceptBcrypt, htpasswd.AcceptSha, htpasswd.AcceptSsha, htpasswd.AcceptCryptSha} {
		if parsed, _ := parse(hash); parsed != nil {
			return parsed.MatchesPassword(password)
		}
	}
	return false
}

func (c *Checker) knows(key [sha256.Size]byte) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	_, known := c.known[key]
	return known
}

func (c *Checker) remember(key [sha256.Size]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for other := range c.known {
		if len(c.known) < maxKnown {
			break
		}
		delete(c.known, other)
	}
	c.known[key] = struct{}{}
}
