// Package footprint trades a process's memory against its speed: room for garbage while it is busy, and
// none once it is idle.
package footprint

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// headroom is address space. It is never written, and so never resident.
const headroom = 8 << 20

// Headroom keeps a proxy with next to no heap from collecting every thousand requests, until the returned
// function is called. A higher GOGC would also multiply a large heap.
func Headroom() (release func()) {
	unused := make([]byte, headroom)
	return func() { runtime.KeepAlive(unused) }
}

// Hurry makes collections rarer, until the returned function is called.
func Hurry() (relax func()) {
	usual := debug.SetGCPercent(100)
	debug.SetGCPercent(usual * 5 / 2)
	return func() { debug.SetGCPercent(usual) }
}

// A spell of work is over when one look finds less than quiet newly allocated. It is worth a collection
// if it has allocated more than the heap holds.
const (
	lookEvery = 3 * time.Second
	quiet     = 1 << 20
)

// Trim gives memory back after each spell of work, until ctx ends. Go would keep it for the next.
//
// It also lets go of the pages of a file, which must stay mapped as it is while steady is held, and the first
// time of the program's own, most of which only a start needs. They stay in the kernel's cache.
func Trim(ctx context.Context, file string, steady sync.Locker) {
	executable, _ := os.Executable()
	unmapped := []string{file, executable}
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	for looked, trimmed := uint64(0), uint64(0); ; {
		metrics.Read(heap)
		allocated := heap[0].Value.Uint64()
		if allocated-looked < quiet && allocated-trimmed > heap[1].Value.Uint64() {
			runtime.GC() // pools keep their objects through one collection
			debug.FreeOSMemory()
			steady.Lock()
			dropPages(unmapped)
			steady.Unlock()
			trimmed, unmapped = allocated, unmapped[:1]
		}
		looked = allocated
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
