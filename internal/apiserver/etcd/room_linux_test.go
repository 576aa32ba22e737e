package etcd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rouse.dev/rouse/internal/disk"
	"rouse.dev/rouse/internal/testenv/smalldisk"
)

func TestMain(m *testing.M) { smalldisk.Main(m) }

func isRefusal(err error, words string) bool {
	return apierrors.ReasonForError(err) == "InsufficientStorage" && strings.Contains(err.Error(), words)
}

// Large values use up the blocks that are set aside, and small ones meet the snapshots that cannot be saved.
func TestNoProgramThatTakesEveryFreeBlockHaltsTheDatabase(t *testing.T) {
	for _, kind := range smalldisk.Kinds {
		for _, size := range []int{100, 500 << 10} {
			t.Run(fmt.Sprint(kind, "/", size), func(t *testing.T) {
				d := smalldisk.Mount(t, t.TempDir(), kind, 400)
				dir, value := filepath.Join(d.Dir, "etcd"), strings.Repeat("x", size)
				m, stop := run(t, dir, disk.Open(d.Dir), usualLimits)
				filling, stopFilling := context.WithCancel(t.Context())
				var filler sync.WaitGroup
				defer filler.Wait()
				defer stopFilling()
				d.Fill()
				filler.Go(func() {
					for filling.Err() == nil {
						d.Fill()
					}
				})
				stored := 0
				for ; stored < 1500; stored++ {
					if _, err := m.client.Put(t.Context(), fmt.Sprint("/", stored), value); isRefusal(err, d.Dir) {
						break
					} else if err != nil {
						t.Fatal(err)
					}
				}
				t.Logf("%d writes were taken on the full disk", stored)
				stopFilling()
				filler.Wait()
				if err := m.Room(t.Context()); !isRefusal(err, d.Dir) {
					t.Errorf("users are told %v", err)
				}
				stop()
				d.Fill()
				m, stop = run(t, dir, disk.Open(d.Dir), usualLimits)
				if got := count(t, m); got != stored || stored == 0 {
					t.Errorf("a start on the full disk finds %d of %d keys", got, stored)
				}

				d.Free()
				for range 40 { // which cuts the log twice
					put(t, m, "/again", 500<<10)
				}
				stop()
				if m, _ = run(t, dir, nil, usualLimits); count(t, m) != stored+1 {
					t.Errorf("%d keys at the end, want %d", count(t, m), stored+1)
				}
			})
		}
	}
}

func TestTheLogStaysShortAndWhole(t *testing.T) {
	dir := t.TempDir()
	m, stop := run(t, dir, nil, usualLimits)
	for i := range 1000 {
		put(t, m, fmt.Sprint("/", i%100), 60<<10)
	}
	stop()
	isFirst := func(file os.DirEntry) bool { return strings.HasPrefix(file.Name(), "0000000000000000-") }
	if files, err := os.ReadDir(filepath.Join(dir, "member", "wal")); err != nil || len(files) > 6 || slices.ContainsFunc(files, isFirst) {
		t.Errorf("after eight segments the log has %v: %v", files, err)
	}
	if m, _ = run(t, dir, nil, usualLimits); count(t, m) != 100 {
		t.Errorf("%d keys, want 100", count(t, m))
	}
}

func TestAFullDatabaseTakesWritesAgainAfterADeletion(t *testing.T) {
	small := usualLimits
	small.size = 8 << 20
	m, _ := run(t, t.TempDir(), nil, small)
	for range 40 {
		if put(t, m, "/replaced", 500<<10); m.Room(t.Context()) != nil {
			t.Fatal("history counts against the limit")
		}
	}
	stored := 0
	for ; m.Room(t.Context()) == nil; stored++ {
		put(t, m, fmt.Sprint("/", stored), 500<<10)
		m.etcd.Server.Backend().ForceCommit()
	}
	if err := m.Room(t.Context()); !isRefusal(err, "limit of 8 MiB: delete") || stored < 12 || stored > 17 {
		t.Fatalf("after %d values: %v", stored, err)
	}
	for i := range 4 {
		if _, err := m.client.Delete(t.Context(), fmt.Sprint("/", i)); err != nil {
			t.Fatal(err)
		}
	}
	if err := m.Room(t.Context()); err != nil {
		t.Error(err)
	}
}
