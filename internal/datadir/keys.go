package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

// The keys may be on a mount of their own, which is then there before the first start.
const keysFolder, objectsFolder = "pki", "etcd"

func (d *Dir) lacksKeys() bool {
	entries, err := os.ReadDir(d.Path(keysFolder))
	return errors.Is(err, fs.ErrNotExist) || err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "lost+found" })
}

// checkKeys keeps a start from making new keys in place of those whose mount is missing.
func (d *Dir) checkKeys() error {
	if _, err := os.Stat(d.Path(objectsFolder)); err == nil && d.lacksKeys() {
		return fmt.Errorf("%s has no keys, without which no Secret or kubeconfig works; mount it, or copy it whole from a backup", d.Path(keysFolder))
	}
	return nil
}
