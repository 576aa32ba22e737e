//go:build !linux

package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func up(*cobra.Command, upFlags) error {
	return errors.New("the server needs Linux: run it there, and give this machine its kubeconfig")
}
