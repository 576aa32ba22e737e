package gateway

import (
	"net"
	"strings"
	"sync"
	"time"

	"rouse.dev/rouse/internal/access"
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
	// Targets have shares that add up to 100. There are none until a revision is ready.
	Targets []Target
	// Internal hosts answer instances, and the others answer the world.
	Internal bool
	// Alias, if set, names the internal host that decides where the requests go.
	Alias string
	// Redirect, if set, is the scheme and authority to which requests without TLS are sent.
	Redirect string
	// Sticky is how long a cookie keeps a client on its revision; 0 is no cookie.
	Sticky time.Duration

	// Policies must all be passed. Those of a host with an Alias do not count.
	Policies []access.Policy `json:",omitempty"`

	// Paths, if there are any, decide where a public host's requests go.
	Paths []Path `json:",omitempty"`
	// Except has patterns, as for MatchHost, of the names that AnyHost leaves unanswered.
	Except []string `json:",omitempty"`

	// Broker, if set, is the queue that takes the requests in place of any target.
	Broker string `json:",omitempty"`
	// Async, if not nil, lets a client have its request stored.
	Async *Async `json:",omitempty"`

	// Tags, if not nil, lets a request's tag header choose a revision.
	Tags map[string]pool.Key
	// Tag, if set, is put into that header for the program.
	Tag string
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

// Owner returns who holds a canonical name, or "".
func (t *Table) Owner(name string) string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.hosts[name].owner
}

// HasInternal reports whether instances can call a name.
func (t *Table) HasInternal(name string) bool {
	_, host := t.find(name, true)
	return host != nil
}

// Targets returns where a public host's requests go.
func (t *Table) Targets(name string) []Target {
	if _, host := t.find(name, false); host != nil {
		return host.Targets
	}
	return nil
}

// find returns the host of a canonical name, and the one that decides for it. Either may be nil.
func (t *Table) find(name string, internal bool) (named, deciding *Host) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	named = t.hosts[name].host
	switch {
	case named == nil || named.Internal != internal:
		return nil, nil
	case named.Alias != "":
		return named, t.hosts[named.Alias].host
	}
	return named, named
}

func canonical(host string) string {
	if strings.Contains(host, ":") {
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}
