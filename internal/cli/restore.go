package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"rouse.dev/rouse/internal/backup"
	"rouse.dev/rouse/internal/backup/archive"
	"rouse.dev/rouse/internal/datadir"
)

func newRestore() *cobra.Command {
	var data string
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a data folder of a backup, for `rouse up`",
		Long:  `Make a data folder of a file from "rouse backup". The folder must be empty or new. A FILE of - is standard input.`,
		Example: `  sudo rouse restore rouse.tar.zst --data /srv/rouse
  sudo rouse up --data /srv/rouse`,
		Args: needArgs(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			from, source := cmd.InOrStdin(), "standard input"
			if args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return fmt.Errorf("%w; give the path of a file from `rouse backup`", err)
				}
				defer func() { _ = file.Close() }()
				from, source = file, args[0]
			}
			switch err := restore(cmd, from, data); {
			case errors.Is(err, archive.ErrDamaged):
				return fmt.Errorf("cannot restore %s: %w; copy it again, or use another backup", source, err)
			case err != nil:
				return fmt.Errorf("cannot restore %s: %w", source, err)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&data, "data", datadir.Default(), "the empty or new `folder` to restore into")
	return cmd
}

func restore(cmd *cobra.Command, from io.Reader, data string) error {
	ctx := cmd.Context()
	backedUp, err := archive.NewReader(untilDone{ctx, from})
	if err != nil {
		return err
	}
	defer backedUp.Close()
	if err := backup.Restore(ctx, backedUp, data); err != nil {
		return err
	}
	for _, warning := range backedUp.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Kubeconfigs that were revoked after the backup are valid again; `rouse kubeconfig list -A` shows them.")
	fmt.Fprintf(cmd.ErrOrStderr(), "Restored the backup of %s. Start it with `rouse up --data %s` and the flags that it had.\n", backedUp.Header.Taken.Format(time.RFC3339), data)
	return nil
}

type untilDone struct {
	ctx context.Context
	io.Reader
}

func (u untilDone) Read(p []byte) (int, error) {
	if err := context.Cause(u.ctx); err != nil {
		return 0, err
	}
	return u.Reader.Read(p)
}
