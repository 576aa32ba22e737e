// Package core does for the embedded API what kube-controller-manager does for a cluster: it
// collects objects whose owners are gone, gives each namespace its default account, and empties those
// that are being deleted. It must not run against a real cluster.
package core

import (
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// settle is the pause between the start of a deletion and a look at what it has left. It lets
// writes that were already under way arrive, and turns a burst of events into one look.
const settle = 100 * time.Millisecond

// Setup adds these controllers to mgr, whose scheme must know core/v1 and the kinds. For those kinds the
// collector shares the manager's typed informers. The kinds of all other CRDs it follows by their metadata alone.
func Setup(mgr manager.Manager, kinds []client.Object) error {
	if err := setupCollector(mgr, kinds); err != nil {
		return fmt.Errorf("setting up garbage collection: %w", err)
	}
	if err := setupNamespaces(mgr); err != nil {
		return fmt.Errorf("setting up namespace cleanup: %w", err)
	}
	return setupAccounts(mgr)
}
