package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/build/toolchain"
	"rouse.dev/rouse/internal/datadir"
	"rouse.dev/rouse/internal/disk"
	"rouse.dev/rouse/internal/socket"
)

// Less than these is allowed, and soon felt.
const ampleDisk, ampleConnections = 2 << 30, 4096

// A Host is this machine, as `rouse up` would use it.
type Host struct {
	Data      string
	Listeners []Listener
	Subnet    netip.Prefix
	// Containers says that they are used if they can be, and NeedsContainers that nothing else will do.
	Containers, NeedsContainers bool
}

// A Listener has no address if it is off.
type Listener struct{ Flag, Address string }

// Examine runs every check.
func (h Host) Examine(ctx context.Context) (f Findings) {
	running, err := datadir.Check(h.Data)
	state := h.Data + " can be used, and no server runs on it"
	if running {
		state = h.Data + " is in use by a running server"
	}
	f.Judge("data folder", err, state)
	near := nearestFolder(h.Data)
	f.examineDisk(near)
	f.examineListeners(h.Listeners, running)
	if held := socket.Capacity(); held < ampleConnections {
		f.Add("open files", Warning, "their limit leaves room for %d connections: raise it, as with `ulimit -Hn 524288` or LimitNOFILE", held)
	} else {
		f.Add("open files", OK, "their limit leaves room for %d connections", held)
	}
	contained := h.examineIsolation(&f, near, err == nil)
	f.examineToolchains(ctx, contained)
	return f
}

func nearestFolder(path string) string {
	for path, _ = filepath.Abs(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			break
		}
	}
	return path
}

func (f *Findings) examineDisk(dir string) {
	const remedy = "free some, or choose another disk with --data"
	switch space := disk.Measure(dir); {
	case space.Full():
		f.Add("disk", Failure, "%d MiB and %d inodes are free, which is too little for any write: %s", space.Free>>20, space.Inodes, remedy)
	case space.Free < ampleDisk:
		f.Add("disk", Warning, "%d MiB are free, which images and logs will soon fill: %s", space.Free>>20, remedy)
	default:
		f.Add("disk", OK, "%d GiB are free", space.Free>>30)
	}
}

// examineListeners holds all of them at once, as the server would.
func (f *Findings) examineListeners(all []Listener, running bool) {
	for _, l := range all {
		if l.Address == "" {
			continue
		}
		listener, err := net.Listen("tcp", l.Address)
		switch inUse := errors.Is(err, syscall.EADDRINUSE); {
		case err == nil:
			defer func() { _ = listener.Close() }()
			f.Add(l.Flag, OK, "%s is free", l.Address)
		case inUse && running:
			f.Add(l.Flag, Warning, "%s is in use: unless the running server has it, give %s another address", l.Address, l.Flag)
		case inUse:
			f.Add(l.Flag, Failure, "%s is in use: stop the program that listens there, or give %s another address", l.Address, l.Flag)
		case errors.Is(err, os.ErrPermission):
			f.Add(l.Flag, Failure, "%s needs root: use sudo, or give %s a port above 1023", l.Address, l.Flag)
		default:
			f.Add(l.Flag, Failure, "cannot listen on %q (%v): give %s an address of this machine, as HOST:PORT", l.Address, err, l.Flag)
		}
	}
}

// examineIsolation reports whether instances would be containers.
func (h Host) examineIsolation(f *Findings, near string, usable bool) bool {
	const without = "functions run as plain processes that nothing isolates, and images do not run"
	if !h.Containers {
		f.Add("isolation", Warning, "%s: leave out --isolation process for containers", without)
		return false
	}
	err := tryContainers()
	if err != nil && !h.NeedsContainers {
		f.Add("isolation", Warning, "%s, because %v", without, err)
		return false
	}
	if f.Judge("isolation", err, "instances and builds are containers"); err == nil {
		f.examineKernel(h.Subnet, near, usable)
	}
	return true
}

func (f *Findings) examineToolchains(ctx context.Context, contained bool) {
	table := language.Builtin()
	var runtimes []*language.Runtime
	for _, name := range table.Names() {
		if r := table[name]; r.Like == "" && r.Has(language.Find) {
			runtimes = append(runtimes, r)
		}
	}
	found := make([]*toolchain.Toolchain, len(runtimes))
	var probes sync.WaitGroup
	for i, r := range runtimes {
		probes.Go(func() { found[i], _ = toolchain.Probe(ctx, r.Files[language.Find]) })
	}
	probes.Wait()
	var present, absent []string
	for i, r := range runtimes {
		if found[i] != nil {
			present = append(present, fmt.Sprint(r.Title, " ", found[i].Version))
		} else {
			absent = append(absent, r.Title)
		}
	}
	if len(present) > 0 {
		f.Add("languages", OK, "this machine has %s", strings.Join(present, ", "))
	}
	switch lacking := strings.Join(absent, ", "); {
	case lacking == "":
	case contained:
		f.Add("languages", OK, "images are pulled for %s", lacking)
	default:
		f.Add("languages", Warning, "functions in %s cannot be built: put the toolchains that you need on PATH", lacking)
	}
}
