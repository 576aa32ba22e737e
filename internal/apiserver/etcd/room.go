package etcd

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.dev/rouse/internal/disk"
)

// etcd cannot go on after a failed write to its database or its log. So both get their blocks ahead of
// time, and a request goes through only on the credit that those give.
const (
	// A request costs copies times its size, since the database writes its neighbours anew, and baseCost.
	copies, baseCost = 4, 16 << 10
	// mostCredit lets through half a segment of the log, so that two renewals have at most one cut between them.
	mostCredit, segment = 16 << 20, 8 << 20
	// A segment is cut only after the write that passes its end.
	longestSegment = segment + mostCredit/copies
	// startCredit is for a start that finds no room, and has little to write.
	startCredit = 2 << 20
	// slack is for the requests under way at a renewal, and for compactions.
	slack = 8 << 20
	// A raft snapshot needs a new file, which cannot be set aside. A start can replay mostBehind entries
	// and those that the next snapshot waits for.
	snapshotRoom, mostBehind = 256 << 10, 150
)

func init() { wal.SegmentSizeBytes = segment }

// refusal gives a lack of room the form in which the API passes it on.
func refusal(err error) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusInsufficientStorage, Reason: "InsufficientStorage", Message: err.Error(),
	}}
}

// charge stands before each of the client's calls.
func (m *Member) charge(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
	switch request.(type) {
	case *pb.TxnRequest, *pb.PutRequest, *pb.DeleteRangeRequest, *pb.LeaseGrantRequest, *pb.CompactionRequest:
		if err := m.spend(copies*int64(proto.Size(request.(proto.Message))) + baseCost); err != nil {
			return refusal(err)
		}
	}
	return call(ctx, method, request, reply, conn, options...)
}

func (m *Member) spend(cost int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if full := m.guard.Room(); full != nil {
		_ = m.guard.Spare(snapshotRoom) // what counts is whether snapshots are being saved
		if saved := m.snapshots(); len(saved) > 0 && m.etcd.Server.AppliedIndex() > saved[len(saved)-1]+mostBehind {
			return full
		}
	}
	if m.credit < cost {
		if err := m.renewLocked(cost); err != nil {
			return err
		}
	}
	m.credit -= cost
	return nil
}

// renewLocked gets as much credit as the disk allows, and fails if that is less than least.
func (m *Member) renewLocked(least int64) (err error) {
	m.etcd.Server.Backend().ForceCommit()
	m.trimLog()
	segments, _ := numbered(datadir.ToWALDir(m.dir), ".wal")
	for _, path := range append(m.spareSegments(), segments[max(len(segments)-1, 0):]...) {
		if err := m.guard.Back(path, longestSegment); err != nil {
			return err
		}
	}
	for credit := max(mostCredit, least); credit >= least; credit /= 2 {
		if err = m.guard.Back(datadir.ToBackendFileName(m.dir), m.etcd.Server.Backend().Size()+credit+slack); err == nil {
			m.credit = credit
			break
		}
	}
	return err
}

// spareSegments are where etcd prepares its next segments, in turn. It keeps the blocks that it finds.
func (m *Member) spareSegments() []string {
	return []string{filepath.Join(datadir.ToWALDir(m.dir), "0.tmp"), filepath.Join(datadir.ToWALDir(m.dir), "1.tmp")}
}

// keepSpareSegments takes back the room of the one that etcd removes at its close. The next start may find none.
func (m *Member) keepSpareSegments() {
	for _, path := range m.spareSegments() {
		_ = (*disk.Guard)(nil).Back(path, longestSegment)
	}
}

// backFirstSegment comes before a start. A member that cannot prepare that one fails at its first cut, however much later.
func (m *Member) backFirstSegment() error {
	if !wal.Exist(datadir.ToWALDir(m.dir)) {
		return nil
	}
	return m.guard.Back(m.spareSegments()[0], segment)
}

// snapshots returns the raft indexes at which some have been saved, in order.
func (m *Member) snapshots() []uint64 {
	_, indexes := numbered(datadir.ToSnapDir(m.dir), ".snap")
	return indexes
}

// trimLog removes the segments that no start will read. etcd's own purge would go by a snapshot that it
// has failed to save. A snapshot's file also comes before its record in the log, so the last two do not count.
func (m *Member) trimLog() {
	saved := m.snapshots()
	paths, firsts := numbered(datadir.ToWALDir(m.dir), ".wal")
	for i := 1; len(saved) > 2 && i < len(paths) && firsts[i] < saved[len(saved)-3]; i++ {
		if os.Remove(paths[i-1]) != nil {
			return // a gap would be taken for damage
		}
	}
}

// numbered lists etcd's files with a suffix. Their names end in a raft index, and sort by it.
func numbered(dir, suffix string) (paths []string, indexes []uint64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name, ours := strings.CutSuffix(entry.Name(), suffix)
		_, digits, _ := strings.Cut(name, "-")
		if index, err := strconv.ParseUint(digits, 16, 64); ours && err == nil {
			paths, indexes = append(paths, filepath.Join(dir, entry.Name())), append(indexes, index)
		}
	}
	return paths, indexes
}

// missedSnapshot reports whether err says that a raft snapshot found no room. That does no harm while the log is whole.
func missedSnapshot(err error) bool {
	failed, ok := errors.AsType[*fs.PathError](err)
	return ok && disk.Exhausted(err) && strings.HasSuffix(failed.Path, ".snap")
}
