package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"rouse.dev/rouse/internal/disk"
	"rouse.dev/rouse/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run starts a member, and fails the test if that fails before it is stopped.
func run(t *testing.T, dir string, guard *disk.Guard, limits limits) (m *Member, stop func()) {
	t.Helper()
	must(t, prepare(t.Context(), dir))
	m, err := launch(t.Context(), dir, guard, limits)
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var waiting sync.WaitGroup
	waiting.Go(func() {
		if err := m.Wait(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = sync.OnceFunc(func() {
		cancel()
		waiting.Wait()
		m.Stop()
	})
	t.Cleanup(stop)
	return m, stop
}

func put(t *testing.T, m *Member, key string, size int) (revision int64) {
	t.Helper()
	answer, err := m.client.Put(t.Context(), key, strings.Repeat("x", size))
	must(t, err)
	return answer.Header.Revision
}

func count(t *testing.T, m *Member) int {
	t.Helper()
	answer, err := m.client.KV.Get(t.Context(), "/", clientv3.WithPrefix(), clientv3.WithCountOnly())
	must(t, err)
	return int(answer.Count)
}

func TestARunningDatabaseDropsItsHistoryShrinksAndThenRests(t *testing.T) {
	m, _ := run(t, t.TempDir(), nil, limits{history: 200 * time.Millisecond, pace: 20 * time.Millisecond, size: 1 << 30, waste: 1 << 20})
	changes := m.client.Watch(t.Context(), "/watched")
	held := m.Snapshot()
	var last int64
	for i := range 60 {
		last = put(t, m, fmt.Sprint("/", i%2), 300<<10)
	}
	testenv.Eventually(t, func() error {
		if first := m.etcd.Server.KV().FirstRev(); first < last {
			return fmt.Errorf("the history begins at %d of %d", first, last)
		}
		return nil
	})
	last = put(t, m, "/0", 1) // a defragmentation that waited for the snapshot would block this
	path, _ := m.File()
	before, err := os.Stat(path)
	must(t, errors.Join(err, held.Close()))

	testenv.Eventually(t, func() error {
		now, err := os.Stat(path)
		if size := m.etcd.Server.Backend().Size(); err == nil && (size > 2<<20 || os.SameFile(before, now) || m.etcd.Server.KV().FirstRev() < last) {
			err = fmt.Errorf("the database has %d bytes", size)
		}
		return err
	})
	// A rest of many times the pace shows that upkeep does not feed itself.
	since, commits := time.Now(), int64(-1)
	testenv.Eventually(t, func() error {
		if now := m.etcd.Server.Backend().(interface{ Commits() int64 }).Commits(); now != commits {
			since, commits = time.Now(), now
		}
		if time.Since(since) < 1200*time.Millisecond {
			return errors.New("the idle database still writes")
		}
		return nil
	})
	put(t, m, "/watched", 1)
	if seen := <-changes; len(seen.Events) != 1 || count(t, m) != 3 {
		t.Errorf("afterwards the watch has %v, and there are %d keys", seen, count(t, m))
	}
}

func TestAStartLiftsTheAlarmOfEtcdsQuota(t *testing.T) {
	dir := t.TempDir()
	m, stop := run(t, dir, nil, usualLimits)
	_, err := m.etcd.Server.Alarm(t.Context(), &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: uint64(m.etcd.Server.MemberID()), Alarm: pb.AlarmType_NOSPACE})
	must(t, err)
	if _, err := m.client.Put(t.Context(), "/key", ""); !errors.Is(err, rpctypes.ErrNoSpace) {
		t.Fatalf("under the alarm: %v", err)
	}
	stop()
	m, _ = run(t, dir, nil, usualLimits)
	put(t, m, "/key", 1)
}

func TestARestoredSnapshotIsItsMomentAndLiesPastItsOriginal(t *testing.T) {
	m, _ := run(t, t.TempDir(), nil, usualLimits)
	for i := range 120 {
		put(t, m, fmt.Sprint("/", i), 10)
	}
	taken := m.Snapshot()
	later := put(t, m, "/later", 1)
	file, err := os.Create(filepath.Join(t.TempDir(), "snapshot"))
	must(t, err)
	_, err = taken.WriteTo(file)
	dir := t.TempDir()
	must(t, errors.Join(err, taken.Close(), file.Close(), Restore(t.Context(), file.Name(), dir)))

	for starts := range 3 {
		restored, stop := run(t, dir, nil, usualLimits)
		if got := count(t, restored); got != 120+60*starts {
			t.Errorf("start %d finds %d keys", starts, got)
		}
		if seen := <-restored.client.Watch(t.Context(), "/", clientv3.WithRev(later)); !errors.Is(seen.Err(), rpctypes.ErrCompacted) {
			t.Errorf("a watch from the original's revision gets %v", seen.Err())
		}
		for i := range 60 {
			put(t, restored, fmt.Sprint("/new", starts, "-", i), 1)
		}
		stop()
	}
}
