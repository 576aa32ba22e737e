package member_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/backlog/member"
	"rouse.dev/rouse/internal/backlog/remote"
	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return listener
}

// servers describes some that have an address of the loopback network each, and the key "first".
func servers(t *testing.T, n int) (all []member.Options) {
	clients, routes := listen(t), listen(t)
	defer func() { _, _ = clients.Close(), routes.Close() }()
	key, hosts := filepath.Join(t.TempDir(), "key"), []string{"127.0.7.1", "127.0.7.2", "127.0.7.3"}[:n]
	must(t, os.WriteFile(key, []byte("first"), 0o600))
	for i, host := range hosts {
		all = append(all, member.Options{
			Name: "server-" + strconv.Itoa(i), Data: t.TempDir(), KeyFile: key, Members: hosts, Host: host,
			ClientPort: clients.Addr().(*net.TCPAddr).Port, RoutePort: routes.Addr().(*net.TCPAddr).Port,
		})
	}
	return all
}

// start returns when all are ready.
func start(t *testing.T, all ...member.Options) (stops []func()) {
	for i := range all {
		all[i].Admin = listen(t)
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		running.Go(func() {
			if err := member.Run(ctx, all[i]); err != nil {
				t.Error(err)
			}
		})
		stops = append(stops, func() {
			cancel()
			running.Wait()
		})
		t.Cleanup(stops[i])
	}
	for _, o := range all {
		testenv.Eventually(t, func() error {
			response, err := http.Get("http://" + o.Admin.Addr().String() + "/readyz")
			if err == nil && response.Body.Close() == nil && response.StatusCode != http.StatusOK {
				err = fmt.Errorf("%s answers %s", o.Name, response.Status)
			}
			return err
		})
	}
	return stops
}

func values(t *testing.T, at member.Options, key []byte, name string) backlog.Values {
	store := backlog.New(remote.Dialer(func() link.Storage {
		return link.Storage{URL: "nats://" + net.JoinHostPort(at.Host, strconv.Itoa(at.ClientPort)), Key: key}
	}))
	t.Cleanup(store.Close)
	return store.Results(name)
}

func untilStored(t *testing.T, in backlog.Values) {
	t.Helper()
	testenv.Eventually(t, func() error {
		value, err := in.Get(t.Context(), "key")
		if err == nil && string(value) != "value" {
			t.Fatalf("got %q", value)
		}
		return err
	})
}

func TestTwoOfThreeKeepAllAndTakeNewStreams(t *testing.T) {
	all := servers(t, 3)
	stops := start(t, all...)
	names := []string{"a", "b", "c", "d", "e", "f"}
	for _, name := range names {
		must(t, values(t, all[0], []byte("first"), name).Put(t.Context(), "key", []byte("value")))
	}
	stops[0]()
	for _, name := range names {
		untilStored(t, values(t, all[1], []byte("first"), name))
	}
	fresh := values(t, all[2], []byte("first"), "fresh")
	testenv.Eventually(t, func() error { return fresh.Put(t.Context(), "key", []byte("value")) })
}

func TestAStreamCanBeReadAndWrittenWhileItIsMade(t *testing.T) {
	all := servers(t, 3)
	start(t, all...)
	for round := range 10 {
		var users sync.WaitGroup
		for _, at := range all {
			results := values(t, at, []byte("first"), strconv.Itoa(round))
			users.Go(func() {
				if err := results.Put(t.Context(), "key", []byte("value")); err != nil {
					t.Error(err)
				}
			})
			users.Go(func() {
				err := backlog.ErrNotFound
				for errors.Is(err, backlog.ErrNotFound) && !t.Failed() {
					_, err = results.Get(t.Context(), "key")
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		if users.Wait(); t.Failed() {
			return
		}
	}
}

func TestANewKeyShutsOutTheOldAndLosesNothing(t *testing.T) {
	only := servers(t, 1)[0]
	start(t, only)
	old := values(t, only, []byte("first"), "a")
	must(t, old.Put(t.Context(), "key", []byte("value")))
	must(t, os.WriteFile(only.KeyFile, []byte("second"), 0o600))
	untilStored(t, values(t, only, []byte("second"), "a"))
	for name, other := range map[string]backlog.Values{"the old key": old, "no key": values(t, only, nil, "a")} {
		if _, err := other.Get(t.Context(), "key"); err == nil {
			t.Errorf("a client with %s can read", name)
		}
	}
}

func TestAVolumeIsNotUsedWithAnotherNumberOfServers(t *testing.T) {
	only := servers(t, 1)[0]
	start(t, only)[0]()
	only.Members, only.Admin = []string{"127.0.7.1", "127.0.7.2", "127.0.7.3"}, listen(t)
	if err := member.Run(t.Context(), only); err == nil || !strings.Contains(err.Error(), "one-of-1") {
		t.Errorf("got %v", err)
	}
}
