package gateway

import (
	"math/rand/v2"
	"net"
	"strings"
	"sync"

	"rouse.dev/rouse/internal/pool"
)

// A Target is a revision and its share of a host's requests.
type Target struct {
	Revision pool.Key
	Percent  int
}

// A Host is one name that the gateway answers to.
type Host struct {
	Name string
	// Targets have shares that add up to 100.
	Targets []Target
}

// A Table maps host names to revisions. Its zero value is empty and ready to use.
type Table struct {
	mu     sync.RWMutex
	hosts  map[string]entry
	owners map[string][]string // the host names of each owner
}

type entry struct {
	owner string
	host  *Host
}

// Set replaces all the hosts of an owner, such as a Route, in one step. It leaves out and returns
// the names that another owner holds. The hosts must not be changed afterwards.
func (t *Table) Set(owner string, hosts []Host) (taken []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hosts == nil {
		t.hosts, t.owners = map[string]entry{}, map[string][]string{}
	}
	for _, name := range t.owners[owner] {
		delete(t.hosts, name)
	}
	delete(t.owners, owner)
	for i := range hosts {
		name := canonical(hosts[i].Name)
		if held, ok := t.hosts[name]; ok && held.owner != owner {
			taken = append(taken, name)
			continue
		}
		t.hosts[name] = entry{owner, &hosts[i]}
		t.owners[owner] = append(t.owners[owner], name)
	}
	return taken
}

// find returns the host that a Host header names, or nil.
func (t *Table) find(hostHeader string) *Host {
	name := canonical(hostHeader)
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.hosts[name].host
}

func canonical(host string) string {
	if strings.Contains(host, ":") {
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

func (h *Host) pick() pool.Key {
	point := rand.IntN(100)
	for _, target := range h.Targets {
		if point -= target.Percent; point < 0 {
			return target.Revision
		}
	}
	return pool.Key{}
}
