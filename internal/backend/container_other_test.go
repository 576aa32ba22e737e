//go:build !linux

package backend_test

import "testing"

func runTests(m *testing.M) int { return m.Run() }

func openContainers(r *rig) (runner, error) {
	r.Skip("containers need Linux")
	return nil, nil
}
