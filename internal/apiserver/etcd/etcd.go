// Package etcd runs a single etcd member inside the process and stores API objects in it.
// The member has no socket of any kind: its one client reaches it through memory.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"rouse.dev/rouse/internal/disk"
)

// Member is a running etcd.
type Member struct {
	etcd   *embed.Etcd
	grpc   *grpc.Server
	client *kubernetes.Client

	dir    string
	guard  *disk.Guard
	limits limits

	failed context.Context
	fail   context.CancelCauseFunc

	// mapping is shared by those who need the database to stay one file, mapped where it is.
	mapping sync.RWMutex

	mu     sync.Mutex
	credit int64

	compacting sync.Mutex
	compacted  int64 // by dropHistory
}

// Start opens or creates the database in dir, and returns once it takes writes.
func Start(ctx context.Context, dir string, guard *disk.Guard) (m *Member, err error) {
	if err = prepare(ctx, dir); err == nil {
		m, err = launch(ctx, dir, guard, usualLimits)
	}
	switch {
	case disk.Exhausted(err):
		err = guard.Explain(err)
	case err != nil && !errors.Is(err, context.Cause(ctx)):
		err = fmt.Errorf("cannot open the database in %s (%w); use `rouse restore` to make a new data folder from a backup", dir, err)
	}
	return m, err
}

func launch(ctx context.Context, dir string, guard *disk.Guard, limits limits) (*Member, error) {
	m := &Member{dir: dir, guard: guard, limits: limits}
	if err := m.backFirstSegment(); err != nil {
		return nil, err
	}
	m.failed, m.fail = context.WithCancelCause(context.Background())
	opened := make(chan error, 1)
	go func() { opened <- m.open() }()
	var err error
	select {
	case err = <-opened:
	case <-m.failed.Done():
		err = context.Cause(m.failed)
	}
	if err != nil {
		return nil, err
	}
	select {
	case <-m.etcd.Server.ReadyNotify():
		if m.renewLocked(startCredit) != nil {
			m.credit = startCredit
		}
		if err = m.disarm(ctx); err == nil {
			return m, nil
		}
	case <-m.failed.Done():
		err = context.Cause(m.failed)
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	m.Stop()
	return nil, err
}

func config(dir string) *embed.Config {
	cfg := embed.NewConfig()
	cfg.Dir = dir
	cfg.ListenClientUrls, cfg.ListenPeerUrls = nil, nil
	// A lone member still waits out an election timeout before it leads. But its ticks are most of what an
	// idle server does, with the commits of a database that the log can restore.
	cfg.TickMs, cfg.ElectionMs, cfg.BackendBatchInterval = 50, 250, time.Second
	// Few raft entries need stay in memory, as there are no followers. But a start replays those since
	// the last snapshot, and panics if an election finds one dropped. etcd drops the very first after
	// 100, so a snapshot must come sooner; and it must keep one snapshot's worth plus the writes in flight.
	cfg.SnapshotCount, cfg.SnapshotCatchUpEntries = 50, 250
	cfg.MaxWalFiles, cfg.QuotaBackendBytes = 0, -1 // trimLog and Room take their places
	cfg.WatchProgressNotifyInterval = time.Minute
	return cfg
}

func (m *Member) open() (err error) {
	cfg := config(m.dir)
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModePeriodic, m.limits.history.String()
	// What matters in etcd's log reaches the caller as an error, from a request or from Wait.
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(zapcore.NewNopCore(), zap.WithFatalHook(halt(m.fail)), zap.WithPanicHook(halt(m.fail))))
	if m.etcd, err = embed.StartEtcd(cfg); err != nil {
		return err
	}

	pipe := bufconn.Listen(256 << 10)
	m.grpc = v3rpc.Server(m.etcd.Server, nil, nil)
	go func() {
		if err := m.grpc.Serve(pipe); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			m.fail(err)
		}
	}()
	m.client, err = kubernetes.New(clientv3.Config{
		Endpoints: []string{"etcd.invalid:2379"},
		Logger:    zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(m.charge), grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return pipe.DialContext(ctx)
		})},
	})
	if err != nil {
		m.grpc.Stop()
		m.etcd.Close()
	}
	return err
}

// File returns the database, by the path that the kernel has for it, and a lock that keeps it mapped where it
// is. It is far below the size at which etcd would map it anew by itself.
func (m *Member) File() (string, sync.Locker) {
	path, _ := filepath.EvalSymlinks(datadir.ToBackendFileName(m.dir))
	return path, m.mapping.RLocker()
}

// halt takes the place of the exit that etcd makes on a fault such as a broken disk, so that the
// program can stop its instances first. The goroutine at fault is parked: it must write no more.
type halt context.CancelCauseFunc

func (h halt) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	err := errors.New(entry.Message)
	for _, f := range fields {
		if cause, ok := f.Interface.(error); ok {
			err = fmt.Errorf("%w: %w", err, cause)
		}
	}
	if missedSnapshot(err) {
		return
	}
	h(err)
	select {}
}

// Wait looks after the database until the member ends or ctx does. It returns the cause if it was the member.
func (m *Member) Wait(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tended := make(chan struct{})
	go func() { // one that has met a fault is parked, and cannot be waited for
		defer close(tended)
		m.tend(ctx)
	}()
	select {
	case <-m.failed.Done():
		return fmt.Errorf("the database failed: %w", context.Cause(m.failed))
	case <-m.etcd.Server.StopNotify():
		return errors.New("the database stopped")
	case <-tended:
		return nil
	}
}

// Stop closes the database. It does not wait for a member that has failed.
func (m *Member) Stop() {
	_ = m.client.Close() // It reports only its own cancellation.
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		m.grpc.Stop()
		m.etcd.Close()
		m.keepSpareSegments()
	}()
	select {
	case <-closed:
	case <-m.failed.Done():
	}
}
