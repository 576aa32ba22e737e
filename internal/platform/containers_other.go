//go:build !linux

package platform

import (
	"errors"

	"rouse.dev/rouse/internal/backend/supervise"
)

// CheckContainers returns why this process cannot run containers, with the remedy.
func CheckContainers() error {
	return errors.New("running containers needs Linux: run the server there, and give this machine its kubeconfig")
}

func (p *Platform) openContainers(supervise.Options) (runner, error) { return nil, CheckContainers() }
