package toolchain

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"rouse.dev/rouse/internal/build/language"
)

// absentFor is how long a toolchain that was not found is not looked for again.
const absentFor = 2 * time.Second

// A Finder remembers toolchains until their programs change.
type Finder struct {
	table  func() language.Table
	probes singleflight.Group

	mu    sync.Mutex
	found map[string]finding // by script; one for each that the table has had
}

type finding struct {
	toolchain *Toolchain
	err       error
	stamp     string
	at        time.Time
}

// NewFinder returns a finder for the runtimes of the table in force.
func NewFinder(table func() language.Table) *Finder {
	return &Finder{table: table, found: map[string]finding{}}
}

// Find returns the present toolchain for an image of the Registry, whatever that is pinned to. It
// returns the same pointer for as long as nothing has changed, at the cost of a few stats.
func (f *Finder) Find(ctx context.Context, image string) (*Toolchain, error) {
	return f.FindSince(ctx, image, time.Time{})
}

// FindSince is Find, but looks again if it last did before a time. Only that shows a tool that has
// been added, a switch of versions, or a new mirror.
func (f *Finder) FindSince(ctx context.Context, image string, since time.Time) (*Toolchain, error) {
	name, _ := Runtime(image)
	runtime := f.table()[name]
	if runtime == nil || !runtime.Has(language.Find) {
		return nil, fmt.Errorf("the runtime table has no %s that runs on a machine's own toolchain", name)
	}
	script := runtime.Files[language.Find]
	f.mu.Lock()
	last := f.found[script]
	f.mu.Unlock()
	if !last.holds() || last.at.Before(since) {
		select {
		case result := <-f.probes.DoChan(script, func() (any, error) { return f.probe(context.WithoutCancel(ctx), script), nil }):
			last = result.Val.(finding)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if last.err != nil {
		return nil, fmt.Errorf("the server's machine has no toolchain for %s: %w", runtime.Title, last.err)
	}
	return last.toolchain, nil
}

// Pin returns an image of the Registry with the digest of its toolchain.
func (f *Finder) Pin(ctx context.Context, image string) (string, error) {
	t, err := f.Find(ctx, image)
	if err != nil {
		return "", err
	}
	name, _ := Runtime(image)
	return Registry + name + "@" + t.Digest(), nil
}

func (f *Finder) probe(ctx context.Context, script string) (next finding) {
	if next.toolchain, next.err = Probe(ctx, script); next.err == nil {
		next.stamp = stamp(next.toolchain)
	}
	next.at = time.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	// A look that fails, as on a busy machine, takes nothing away that is still there.
	if last := f.found[script]; last.toolchain != nil && last.holds() && (next.err != nil || reflect.DeepEqual(last.toolchain, next.toolchain)) {
		next.toolchain, next.stamp, next.err = last.toolchain, last.stamp, nil
	}
	f.found[script] = next
	return next
}

func (f finding) holds() bool {
	if f.toolchain == nil {
		return time.Since(f.at) < absentFor
	}
	return stamp(f.toolchain) == f.stamp
}

func stamp(t *Toolchain) string {
	var text strings.Builder
	for _, program := range t.Build.Programs {
		if info, err := os.Stat(program); err == nil {
			fmt.Fprintln(&text, program, info.Size(), info.ModTime().UnixNano())
		}
	}
	return text.String()
}
