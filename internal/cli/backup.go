package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.dev/rouse/internal/backup"
	"rouse.dev/rouse/internal/backup/archive"
)

func newBackup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a running platform into a file, for `rouse restore`",
		Long: `Copy all that "rouse up" keeps, but for logs and caches, while it goes on serving. The file holds
the platform's keys and Secrets, and is not encrypted. It replaces any file of that name. A FILE of - is standard output.`,
		Example: `  rouse backup rouse.tar.zst
  rouse backup - | age -r "$RECIPIENT" > rouse.tar.zst.age`,
		Args: needArgs(1, 1),
	}
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		if args[0] != "-" {
			err := replaceFile(args[0], func(file io.Writer) error { return c.backUp(ctx, file) })
			if info, statErr := os.Stat(args[0]); err == nil && statErr == nil {
				c.say("Wrote and checked %s, of %.1f MiB. It holds every key.", args[0], float64(info.Size())/(1<<20))
			}
			return err
		}
		if isTerminal(c.stdout) {
			return errors.New("a backup is not for a terminal; name a file, or redirect the output")
		}
		return c.backUp(ctx, c.stdout)
	})
}

// backUp returns nil only if what it has written is a whole archive.
func (c *client) backUp(ctx context.Context, to io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.api.Get().AbsPath(backup.Path).URL().String(), nil)
	if err != nil {
		return err
	}
	c.say("Backing up %s", c.config.Host)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return c.backupRefused(ctx, response)
	}
	copied, err := archive.NewReader(io.TeeReader(response.Body, to))
	if err == nil {
		defer copied.Close()
		err = copied.Verify()
	}
	if failure := response.Trailer.Get(backup.FailureTrailer); failure != "" {
		return errors.New("the server cannot finish the backup: " + failure)
	} else if err != nil {
		return fmt.Errorf("the backup has failed: %w", err)
	}
	for _, warning := range copied.Warnings {
		c.warn(warning)
	}
	return nil
}

func (c *client) backupRefused(ctx context.Context, response *http.Response) error {
	// Of the two, only one machine has a route for images.
	if code := response.StatusCode; code == http.StatusNotFound && !apierrors.IsNotFound(c.api.Get().AbsPath(ownRoutes, "images").Do(ctx).Error()) {
		return fmt.Errorf("the server at %s is too old for a backup; upgrade it, or stop it and copy its data folder", c.config.Host)
	} else if code == http.StatusNotFound {
		return fmt.Errorf("the server at %s is a cluster, and `rouse backup` copies only `rouse up`; use the cluster's own backup, such as Velero, "+
			"for the objects and for the volumes of rouse-store and rouse-events, or the S3 bucket and the NATS that stand in for those", c.config.Host)
	}
	status := metav1.Status{Code: int32(response.StatusCode), Message: "the server has answered " + response.Status}
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	_ = json.Unmarshal(text, &status) // a proxy's answer may be none
	return &apierrors.StatusError{ErrStatus: status}
}

// replaceFile puts a private file in place once write has succeeded and it is on the disk.
func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s exists and is no plain file; name a file, or - for standard output", path)
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return fmt.Errorf("%w; name a file in a folder that exists", err)
	}
	defer func() { _ = folder.Close() }()
	file, err := os.CreateTemp(folder.Name(), filepath.Base(path)+".*.part")
	if err != nil {
		return fmt.Errorf("%w; name a file in a folder that you can write to", err)
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return folder.Sync()
}
