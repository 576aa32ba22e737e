package image

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// syncTree makes everything under dir durable. One call for the file system costs far less than
// one for each of a layer's thousands of files.
func syncTree(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(f.Fd())), f.Close())
}
