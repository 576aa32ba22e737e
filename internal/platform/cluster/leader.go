package cluster

import (
	"context"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"
)

const (
	leaseName = "rouse-controller"
	// leaderMemory bounds how often callers can have the lease read.
	leaderMemory = 500 * time.Millisecond
)

// A leaderFinder reads the leader's address from its identity in the lease.
type leaderFinder struct {
	leases coordination.LeaseInterface
	self   string

	mu      sync.Mutex
	address string
	read    time.Time
}

// other returns "" unless another replica holds the lease.
func (f *leaderFinder) other() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.read) > leaderMemory {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if lease, err := f.leases.Get(ctx, leaseName, metav1.GetOptions{}); err == nil {
			_, f.address, _ = strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
		}
		f.read = time.Now()
	}
	if f.address == f.self {
		return ""
	}
	return f.address
}
