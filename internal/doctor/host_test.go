package doctor

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/datadir"
	"rouse.dev/rouse/internal/testenv"
)

func TestEachFaultOfAHostHasItsRemedy(t *testing.T) {
	t.Setenv("PATH", t.TempDir()) // and so no runc or toolchain
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer func() { _ = taken.Close() }()
	foreign, newer, fresh := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "a", "b")
	testenv.Must(t, os.WriteFile(foreign+"/notes", nil, 0o600))
	testenv.Must(t, os.WriteFile(newer+"/rouse-format", []byte("99"), 0o600))
	open, err := datadir.Open(t.TempDir())
	testenv.Must(t, err)
	defer func() { _ = open.Close() }()
	busy := []Listener{{"--http", taken.Addr().String()}}

	for _, c := range []struct {
		host Host
		want Finding
	}{
		{Host{Data: fresh}, Finding{"data folder", OK, "can be used"}},
		{Host{Data: foreign}, Finding{"data folder", Failure, "name an empty or new folder"}},
		{Host{Data: foreign + "/notes"}, Finding{"data folder", Failure, "name another with --data"}},
		{Host{Data: newer}, Finding{"data folder", Failure, "upgrade Rouse"}},
		{Host{Data: fresh, Listeners: busy}, Finding{"--http", Failure, "give --http another address"}},
		{Host{Data: open.Path(), Listeners: busy}, Finding{"--http", Warning, "the running server"}},
		{Host{Data: fresh, Listeners: []Listener{{"--api", "6443"}}}, Finding{"--api", Failure, "as HOST:PORT"}},
		{Host{Data: fresh, Containers: true}, Finding{"isolation", Warning, "images do not run, because"}},
		{Host{Data: fresh, Containers: true, NeedsContainers: true}, Finding{"isolation", Failure, "containers"}},
		{Host{Data: fresh}, Finding{"languages", Warning, "on PATH"}},
	} {
		found := c.host.Examine(t.Context())
		if !slices.ContainsFunc(found, func(f Finding) bool {
			return f.Check == c.want.Check && f.Result == c.want.Result && strings.Contains(f.Message, c.want.Message)
		}) {
			t.Errorf("%+v has no %v among %v", c.host, c.want, found)
		}
	}
	if _, err := os.Stat(filepath.Dir(fresh)); err == nil {
		t.Error("a check has made a folder")
	}
}
