package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"rouse.dev/rouse/internal/apiserver/etcd"
	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/backup/archive"
	"rouse.dev/rouse/internal/datadir"
)

// Restore makes a data folder of an archive, in a folder that is empty or absent. That is a data folder
// only once all is on its disk.
func Restore(ctx context.Context, from *archive.Reader, path string) error {
	switch header := from.Header; {
	case header.DataFormat > datadir.Format:
		return fmt.Errorf("%w (its data has format %d, and this one reads %d)", archive.ErrNewer, header.DataFormat, datadir.Format)
	case header.Root && os.Geteuid() != 0:
		return errors.New("its server ran as root, and only root can give its files their owners: run this command again with sudo")
	}
	return datadir.Fill(path, from.Header.DataFormat, func(dir string) error {
		if err := from.Extract(dir, []string{snapshots, keys, certificates, images, functions, claims}); err != nil {
			return err
		}
		if err := etcd.Restore(ctx, filepath.Join(dir, objectsFile), filepath.Join(dir, "etcd")); err != nil {
			return err
		}
		streams, err := os.ReadDir(filepath.Join(dir, streamsFolder))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		var files []string
		for _, stream := range streams {
			files = append(files, filepath.Join(dir, streamsFolder, stream.Name()))
		}
		if err := embedded.Restore(ctx, files, filepath.Join(dir, "events")); err != nil {
			return fmt.Errorf("restoring the stored events: %w", err)
		}
		return os.RemoveAll(filepath.Join(dir, snapshots))
	})
}
